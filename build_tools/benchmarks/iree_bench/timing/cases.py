"""A case as its folder defines it. The flagfile decides, even where a user has edited it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from iree_bench.digests import current_digest, stamp_of
from iree_bench.errors import BenchError
from iree_bench.files import bytes_digest, file_digest
from iree_bench.results.runs import Fingerprint, StaticFigures, Status, Verification
from iree_bench.text import decode
from iree_bench.toolchain.backends import CPU_DRIVERS, driver_of
from iree_bench.toolchain.engines import ENGINES
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.vmfb import ModuleContents, Sizes, inspect_module
from iree_bench.tree.flagfile import (
    FLAGFILE,
    TOOL_FILE,
    cores_named_by,
    file_named_by,
    flag_values,
    parse_flagfile,
    threads_of,
)
from iree_bench.tree.manifest import IREE, BuildTools, CaseRecord, Expectation, ModuleRecord
from iree_bench.tree.names import CaseName, check_name, parse_case_id
from iree_bench.tree.reader import Tree
from iree_bench.tree.signatures import declared_function

# The flags that name a case's data, and the part of its fingerprint that each counts in.
DATA_FLAGS = {"--module": "module", "--input": "inputs", "--parameters": "inputs"}
EXPECTED_FAILURE = "it is expected not to compile (XFAIL): "
_INPUT = "--input="
# These hold for a case's own inputs, or would take its outputs away.
_OF_ITS_OWN_INPUTS = (_INPUT, "--expected_output=", "--output=")
_HAND_MADE_REMEDY = "The case was made by hand, so no build brings it back: add it."
_NO_CONTENTS = ModuleContents([], Sizes(0, 0, 0, 0), [])
_HASHED_NAME = re.compile(r".*-([0-9a-f]{40})\.vmfb")


class CaseError(BenchError):
    """One case cannot be run. The others go on."""

    def __init__(
        self, reason: str, status: Status = "failed", verification: Verification | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.verification = verification

    @property
    def code(self) -> Literal["unfit-device", "wrong-answer", "timeout", "run-failed"]:
        if self.status == "failed":
            return "wrong-answer" if self.verification else "run-failed"
        return "timeout" if self.status == "timeout" else "unfit-device"


@dataclass(frozen=True)
class Case:
    id: str
    name: CaseName
    tool: str
    flags: list[str]
    files: dict[str, Path]  # By the flag that names each.
    module: Path
    contents: ModuleContents
    expectation: Expectation | None
    root: Path
    record: ModuleRecord | None = None
    engine: str = IREE
    unchecked: str = ""  # Why it has no `expectation`, though its suite asked for one.
    tools: BuildTools | None = None  # While its tree lies in its build directory.
    unlike_baselines: tuple[str, ...] = ()

    @property
    def is_baseline(self) -> bool:
        """Its `module` is then the model in its own format."""
        return self.engine != IREE

    @property
    def function(self) -> str:
        return ["", *flag_values(self.flags, "function")][-1]

    @property
    def result_types(self) -> list[str] | None:
        """Such as "2x?xf32", if the module or the manifest says."""
        if declared := declared_function(self.contents.declarations, self.function):
            return list(map(str, declared.results))
        return self.record.results.get(self.function) if self.record else None

    @property
    def device(self) -> str:
        return next(iter(flag_values(self.flags, "device")), "local-task")

    @property
    def is_on_gpu(self) -> bool:
        return driver_of(self.device) not in CPU_DRIVERS

    @property
    def own_cores(self) -> list[int]:
        return cores_named_by(self.flags)

    @property
    def threads(self) -> int | None:
        """How many CPU threads do the work, if the case says."""
        given = flag_values(self.flags, "threads") if self.is_baseline else []
        return len(self.own_cores) or threads_of(
            self.device, [*self.name.modes, *(f"{n}-thread" for n in given)], self.flags
        )

    @property
    def settings(self) -> str:
        """Of a baseline: its version, and how it is set up."""
        if not self.is_baseline:
            return ""
        return ENGINES[self.engine].described(on_gpu=self.is_on_gpu, tf32="--tf32" in self.flags)

    def with_inputs(self, values: Sequence[str], more_files: Mapping[str, Path] = {}) -> "Case":
        """The case with other values of --input. `more_files` are those outside the tree."""
        inputs = [_INPUT + value for value in values]
        flags = [flag for flag in self.flags if not flag.startswith(_OF_ITS_OWN_INPUTS)] + inputs
        files = _files_named_by(flags, self.root / self.id)
        files |= {_INPUT + value: file for value, file in more_files.items()}
        return replace(self, flags=flags, files=files)

    def fingerprint(self, runtime: Runtime) -> Fingerprint:
        """Files count by their bytes and not by their paths."""
        parts: dict[str, list[str]] = {"module": [], "flags": [self.tool], "inputs": []}
        for flag in self.flags:
            part = DATA_FLAGS.get(flag.partition("=")[0])
            if path := self.files.get(flag):
                flag = flag.removesuffix(file_named_by(flag) or "") + current_digest(path)
            parts[part or "flags"].append(flag)
        if self.expectation:
            outputs = (self.root / name for name in self.expectation.outputs)
            parts["inputs"] += [current_digest(path) for path in outputs]
            parts["inputs"].append(repr(self.expectation.tolerance))
            parts["inputs"] += map(repr, self.expectation.checks)
        digests = {part: bytes_digest("\n".join(lines).encode()) for part, lines in parts.items()}
        if not self.is_baseline:
            return Fingerprint(**digests, runtime=runtime.identity(self.tool))
        version = f"{self.engine} {ENGINES[self.engine].installed_version()}"
        return Fingerprint(**digests, runtime=bytes_digest(version.encode()))


def load_case(tree: Tree, record: CaseRecord) -> Case:
    if record.state == "expected-failure":
        raise CaseError(EXPECTED_FAILURE + record.reason, "skipped")
    if record.state == "failed":
        raise CaseError(f"It did not build: {record.reason}")
    folder, engine = tree.root / record.id, record.engine
    if engine != IREE and engine not in ENGINES:
        raise CaseError(f"{engine} is unknown to this iree-bench. Upgrade it.", "skipped")
    try:
        flags = parse_flagfile((folder / FLAGFILE).read_bytes())
        tool = check_name("The tool", decode((folder / TOOL_FILE).read_bytes()).strip())
        files = _files_named_by(flags, folder)
        outputs = record.expectation.files if record.expectation else []
        others = record.expectation.others if record.expectation else []
        inputs = _files_named_by((_INPUT + text for o in others for text in o.inputs), folder)
        for path in (*files.values(), *inputs.values(), *(tree.root / name for name in outputs)):
            path.stat()
        modules = [path for flag, path in files.items() if flag.startswith("--module=")]
        if not modules:
            raise CaseError(f"{folder / FLAGFILE} has no --module. Build the tree again.")
        module = modules[-1]
        contents = _checked_contents(module, stamp_of(module)) if engine == IREE else _NO_CONTENTS
    except FileNotFoundError as error:
        is_built = record.module or record.facts
        remedy = "Build the tree, or copy it, again." if is_built else _HAND_MADE_REMEDY
        raise CaseError(f"{error.filename} is missing. {remedy}") from error
    except (BenchError, OSError) as error:
        raise CaseError(str(error)) from error
    name = parse_case_id(record.id)
    if record.facts:
        name = name._replace(architecture=record.facts.target, modes=record.facts.mode.split(","))
    return Case(
        record.id,
        name,
        tool,
        flags,
        files,
        module,
        contents,
        record.expectation,
        tree.root,
        tree.module_of(record),
        engine,
        record.unchecked,
        tree.tools,
        record.facts.unlike_baselines if record.facts else (),
    )


def _files_named_by(flags: Iterable[str], folder: Path) -> dict[str, Path]:
    named = {flag: file_named_by(flag) for flag in flags}
    return {flag: Path(os.path.normpath(folder / name)) for flag, name in named.items() if name}


def static_figures(tree: Tree, record: CaseRecord) -> StaticFigures | None:
    module = tree.module_of(record)
    if module is None:
        return None
    compile_cpu_s = tree.compile_cpu_s.get(record.compile_key)
    return StaticFigures(module.sizes, module.dispatch_count, module.transient_bytes, compile_cpu_s)


# Many cases share each module. The stamp is an argument so that a changed file is read again.
@cache
def _checked_contents(module: Path, _stamp: str) -> ModuleContents:
    name = _HASHED_NAME.fullmatch(module.name)
    if name and file_digest(module, "sha1") != name[1]:
        raise CaseError(
            f"{module} is damaged: its bytes do not have the SHA-1 in its name. Build the tree, "
            "or copy it, again."
        )
    return inspect_module(module)
