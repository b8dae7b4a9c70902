"""From built modules to the contents of a tree."""

from pathlib import Path
from typing import NamedTuple

from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.compiling import Compiled
from iree_bench.steps.context import Context
from iree_bench.steps.data import Reference
from iree_bench.steps.entry_point import Value
from iree_bench.steps.prepare import Prepared
from iree_bench.steps.user_files import snapshot
from iree_bench.suite.plan import Model, Module, Suite
from iree_bench.tree import manifest
from iree_bench.tree.flagfile import file_named_by, render_flagfile
from iree_bench.tree.manifest import CaseRecord, CaseState, Expectation, ModuleRecord
from iree_bench.tree.writer import CaseFiles, Payload, TreeContents

_ARCHIVE_SUFFIXES = {b"IRPA": ".irpa", b"GGUF": ".gguf"}


class Runnable(NamedTuple):
    """A module with all that its cases need."""

    model: Model
    module: Module
    prepared: Prepared
    compiled: Compiled
    function: str
    inputs: list[Value]
    reference: Reference | None
    results: list[str] | None = None  # Their types, if they are known.


class TreeAssembler:
    def __init__(self, context: Context, build_dir: Path) -> None:
        self.contents = TreeContents()
        self._context = context
        self._build_dir = build_dir
        # Models that come to the same bytes share one file, named after the first of them.
        self._module_paths: dict[tuple[str, str], str] = {}
        self._compiles: dict[str, dict[tuple[str, ...], tuple[str, ModuleRecord]]] = {}
        self._rendered: dict[tuple[object, ...], tuple[CaseFiles, Expectation | None]] = {}

    def add(self, suite: Suite, runnable: Runnable) -> None:
        module, twin = self._add_module(suite, runnable)
        key = (suite.module, module, suite.device, suite.tool, suite.runtime_flags)
        if key not in self._rendered:
            self._rendered[key] = self._render(suite, runnable, module)
        files, expectation = self._rendered[key]
        for case_id in suite.case_ids:
            self.contents.case_files[case_id] = files
            self.contents.cases.append(
                CaseRecord(case_id, "built", module, suite.group, expectation, twin=twin)
            )

    def add_unbuilt(self, suite: Suite, state: CaseState, reason: str) -> None:
        self.contents.cases += [
            CaseRecord(case_id, state, group=suite.group, reason=reason)
            for case_id in suite.case_ids
        ]

    def _add_module(self, suite: Suite, runnable: Runnable) -> tuple[str, str]:
        """The module's path, and the key of its record if that is a twin."""
        compiled, model = runnable.compiled, runnable.model
        key = (suite.category, compiled.info.sha1)
        if key not in self._module_paths:
            # The runtime cuts a module's path at an @.
            name = suite.name.replace("@", "_").encode()[:200].decode(errors="ignore")
            path = f"{suite.category}/{manifest.MODULE_FOLDER}/{name}-{compiled.info.sha1}.vmfb"
            self._module_paths[key] = path
            self.contents.payloads[path] = Payload(*compiled.file)
        path = self._module_paths[key]
        compiles = self._compiles.setdefault(path, {})
        identity = (compiled.step, model.shown_source, *compiled.flags)
        if identity not in compiles:
            twin = f"{path}#{len(compiles) + 1}" if compiles else ""
            records = self.contents.twins if twin else self.contents.modules
            records[twin or path] = self._record(runnable)
            compiles[identity] = (twin, records[twin or path])
            self.contents.compile_cpu_s[twin or path] = compiled.info.cpu_s
        twin, record = compiles[identity]
        if runnable.results is not None:
            record.results[runnable.function] = runnable.results
        return path, twin

    def _record(self, runnable: Runnable) -> ModuleRecord:
        compiled, mlir = runnable.compiled, runnable.prepared.imported.mlir
        return ModuleRecord(
            source=runnable.model.shown_source,
            source_sha256=runnable.prepared.original.file.sha256,
            backend=runnable.module.backend,
            flags=compiled.flags,
            compiler_version=self._context.compiler.version,
            work_folder=str(mlir.path.parent.relative_to(self._build_dir)),
            input=mlir.path.name,
            sizes=compiled.info.contents.sizes,
            dispatch_count=compiled.info.dispatch_count,
            transient_bytes=compiled.info.transient_bytes,
        )

    def _render(
        self, suite: Suite, runnable: Runnable, module: str
    ) -> tuple[CaseFiles, Expectation | None]:
        def data(file: HeldFile, suffix: str) -> str:
            path = f"{suite.category}/{manifest.DATA_FOLDER}/{file.sha256[:40]}{suffix}"
            self.contents.payloads[path] = Payload(*file)
            return path

        def from_case(path: str) -> str:
            return "../../" + path.partition("/")[2]

        inputs = [
            "@" + from_case(data(value.file, ".npy")) if value.file else str(value.tensor or value)
            for value in runnable.inputs
        ]
        flags = []
        for scope, archive in runnable.prepared.parameters + runnable.compiled.parameters:
            path = from_case(data(archive, _archive_suffix(archive.path)))
            flags.append(f"--parameters={scope}={path}" if scope else f"--parameters={path}")
        for flag in suite.runtime_flags:
            if name := file_named_by(flag):
                file = snapshot(self._context, Path(name))
                flag = flag.removesuffix(name) + from_case(data(file, file.path.suffix.lower()))
            flags.append(flag)
        flagfile = render_flagfile(
            from_case(module), suite.device, runnable.function, inputs, flags
        )

        expectation = None
        if reference := runnable.reference:
            outputs = [data(file, ".npy") for file in reference.outputs]
            expectation = Expectation(outputs, runnable.model.tolerance, reference.origin)
        return CaseFiles(flagfile.encode(), f"{suite.tool}\n".encode()), expectation


def _archive_suffix(path: Path) -> str:
    """The runtime picks its reader by the suffix. Of its formats, one has no magic number."""
    with path.open("rb") as file:
        return _ARCHIVE_SUFFIXES.get(file.read(4), ".safetensors")
