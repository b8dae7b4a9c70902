"""What a compile reads beside its model: the bytes belong in the key, and the paths do not."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.compile.named_paths import WRITES, digest_in_place, find_paths, is_program
from iree_bench.steps.context import Context
from iree_bench.steps.user_files import snapshot
from iree_bench.suite.legacy import Translator
from iree_bench.toolchain.cpu import host_cpu_identity
from iree_bench.toolchain.flags import name_and_value, switch

EXPORT_FLAG = re.compile(r"(--iree-(?:parameter-export|opt-export-parameters)=(?:([^=/]*)=)?).+")
_VARIABLE_PREFIX = "env:"
# The compiler reads these, and each names files. Its other variables leave the module as it is.
_VARIABLES = (
    "IREE_LLVM_EMBEDDED_LINKER_PATH",
    "IREE_LLVM_SYSTEM_LINKER_PATH",
    "IREE_LLVM_WASM_LINKER_PATH",
    "IREE_LOAD_PLUGINS",
)
_SYSTEM_LINKERS = ("ld.lld", "ld")
_SYSTEM_LINKER_VARIABLES = ("ANDROID_NDK", "LD_RUN_PATH", "LDEMULATION", "GNUTARGET")
# The value of these starts with a program, which may be one on PATH.
_COMMAND = re.compile(r"(linker.path|-with|ptxas-from)$", re.IGNORECASE)
_HOST_VALUE = re.compile(r"(^|=)(host|native)\b")


class ResolvedFlags(NamedTuple):
    """Flags that are right for a compile which runs in a folder directly below the work folder."""

    flags: list[str]
    facts: dict[str, str]
    held_files: list[HeldFile]  # Named by the flags, relative to that folder.
    # Whether they name the CPU, a program or a folder of this machine.
    needs_this_machine: bool
    environment: dict[str, str] = {}  # noqa: RUF012 - never changed


def resolve_flags(
    context: Context, flags: tuple[str, ...], folder: Path, dependencies: tuple[str, ...] = ()
) -> ResolvedFlags:
    """`dependencies` are the suite's COMPILE_DEPENDS."""
    # A file that reads its neighbours would not find them beside a copy.
    inputs = _Inputs(context, may_copy=not dependencies)
    real_flags, key_flags = [], []
    translator = Translator(context.compiler)
    for flag in translator.read_flags(flags, folder):
        name, value = name_and_value(flag)
        real, in_key = inputs.resolve(name, value, folder)
        real_flags.append(flag.removesuffix(value) + real)
        key_flags.append(flag.removesuffix(value) + in_key)
        # What it writes is wanted here. Only exported parameters come back from a cluster.
        inputs.is_bound |= bool(WRITES.search(name)) and not EXPORT_FLAG.fullmatch(flag)
    inputs.facts["flags"] = shlex.join(key_flags)
    context.user_files.update(translator.response_files)

    if any(map(_HOST_VALUE.search, dict(map(name_and_value, key_flags)).values())):
        inputs.add("host CPU", host_cpu_identity())
    for variable in _VARIABLES:
        inputs.add_variable(variable, names_files=True)
    _add_system_tools(inputs, real_flags)
    for dependency in dependencies:
        inputs.add_declared(dependency, folder)
    return ResolvedFlags(
        real_flags, inputs.facts, inputs.held_files, inputs.is_bound, inputs.environment
    )


def exporting_beside(output: Path, flags: Iterable[str]) -> list[str]:
    """For compiling a module again: its parameters must not replace those of the build."""
    return [
        f"{export[1]}{output}.irpa" if (export := EXPORT_FLAG.fullmatch(flag)) else flag
        for flag in flags
    ]


class _Inputs:
    def __init__(self, context: Context, *, may_copy: bool) -> None:
        self.facts: dict[str, str] = {}
        self.held_files: list[HeldFile] = []
        self.environment: dict[str, str] = {}
        self.is_bound = not may_copy
        self._context = context
        self._may_copy = may_copy

    def add(self, label: str, fact: str) -> None:
        """Count something that only this machine has."""
        self.facts[label] = fact
        self.is_bound = True

    def add_in_place(self, path: Path) -> None:
        self.add(self._label(path), digest_in_place(self._context, path))

    def add_program(self, name: str) -> None:
        if found := shutil.which(name):
            self.add_in_place(Path(found))

    def add_variable(self, name: str, *, names_files: bool = False) -> None:
        if value := os.environ.get(name):
            real, in_key = self.resolve(name, value, Path.cwd()) if names_files else (value, value)
            self.environment[name] = real
            self.add(f"the variable {name}", in_key)

    def add_declared(self, dependency: str, folder: Path) -> None:
        if dependency.startswith(_VARIABLE_PREFIX):
            self.add_variable(dependency.removeprefix(_VARIABLE_PREFIX))
        elif (path := folder / dependency).is_file() or path.is_dir():
            self.add_in_place(path)
        else:
            raise BenchError(f"COMPILE_DEPENDS names {path}, which does not exist. Correct it.")

    def resolve(self, name: str, value: str, folder: Path) -> tuple[str, str]:
        """A value as the compiler gets it, and as the key holds it."""
        spans = list(find_paths(name, value, folder))
        if _COMMAND.search(name) and value.strip() and not (spans and spans[0].start == 0):
            self.is_bound = True
            self.add_program(value.split()[0])
        real, in_key, done = "", "", 0
        for span in spans:
            path, before = folder / value[span], value[done : span.start]
            word = self._take(path)
            is_open = "{" in value[: span.start] or bool(_COMMAND.search(name))
            if is_open and " " in word and " " not in value[span] and before[-1:] not in ("'", '"'):
                word = f'"{word}"'  # The space came with the folder, and would end the path.
            real, in_key = real + before + word, f"{in_key}{before}<{path.name}>"
            done = span.stop
        return real + value[done:], in_key + value[done:]

    def _take(self, path: Path) -> str:
        if not self._may_copy or path.is_dir() or is_program(path):
            self.add_in_place(path)
            return str(path)
        file = snapshot(self._context, path)
        self.held_files.append(file)
        self.facts[self._label(path)] = file.sha256
        return f"../{file.path.relative_to(self._context.store.work)}"

    def _label(self, path: Path) -> str:
        return f"file {sum(label.startswith('file ') for label in self.facts) + 1}, {path.name}"


def _add_system_tools(inputs: _Inputs, flags: list[str]) -> None:
    """The programs that some flags make the compiler look for by itself."""
    if switch(flags, "iree-cuda-use-ptxas"):
        inputs.is_bound = True
        inputs.add_program("ptxas")
    if switch(flags, "iree-llvmcpu-link-embedded") is False:
        inputs.is_bound = True
        for linker in _SYSTEM_LINKERS:
            inputs.add_program(linker)
        for variable in _SYSTEM_LINKER_VARIABLES:
            inputs.add_variable(variable)
        ndk = os.environ.get("ANDROID_NDK")
        if ndk and (release := Path(ndk, "source.properties")).is_file():
            inputs.add_in_place(release)
