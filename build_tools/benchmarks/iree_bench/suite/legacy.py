"""The spellings of 2021 and 2022, translated at the door. Nothing behind it knows them."""

import re
from collections.abc import Sequence
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.suite.arguments import Fields
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import expand_response_files, name_and_value, normalize

_BACKENDS = {"dylib-llvm-aot": "llvm-cpu", "dylib": "llvm-cpu"}
_DRIVERS = {
    "dylib": "local-task",
    "vmvx": "local-task",
    "dylib-sync": "local-sync",
    "vmvx-sync": "local-sync",
}
_RUNTIME_FLAGS = {
    "--driver": "--device",
    "--module_file": "--module",
    "--entry_function": "--function",
    "--function_input": "--input",
}
_FUSE_PADDING = "iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops"
_DATA_TILING = "iree-opt-data-tiling"
_RENAMED_FLAGS = {
    "iree-flow-demote-f32-to-f16": "iree-input-demote-f32-to-f16",
    "iree-flow-demote-f64-to-f32": "iree-input-demote-f64-to-f32",
    "iree-flow-demote-i64-to-i32": "iree-input-demote-i64-to-i32",
    "iree-flow-enable-aggressive-fusion": "iree-dispatch-creation-enable-aggressive-fusion",
    "iree-flow-enable-data-tiling": _DATA_TILING,
    "iree-flow-enable-fuse-padding-into-consumer-ops": _FUSE_PADDING,
    "iree-flow-enable-fuse-padding-into-linalg-consumer-ops": _FUSE_PADDING,
    "iree-hal-cuda-llvm-target-arch": "iree-cuda-target",
    "iree-hip-target": "iree-rocm-target",
}
_DROPPED_FLAGS = (
    "iree-enable-fusion-with-reduction-ops",
    "iree-flow-dispatch-formation-enable-operand-fusion",
    "iree-llvm-enable-pad-consumer-fusion",
    "iree-llvmcpu-enable-pad-consumer-fusion",
    "iree-mlir-to-vm-bytecode-module",
    "riscv-v-fixed-length-vector-lmul-max",
)
# The value of these is a command line, whose own flags are not the compiler's.
_HOLDS_FLAGS = re.compile(r"--?[\w-]+-(with|params)[= ]")
_VULKAN_TRIPLE = "iree-vulkan-target-triple"
_VULKAN_TARGETS = {"valhall": "valhall4"}
# The parallel lists of 2021, and the field of a record that each one became.
_LISTS = {
    "MODULE_NAMES": "NAME",
    "MODULE_TAGS": "TAGS",
    "MODULE_SOURCES": "CATEGORY",
    "MLIR_SOURCES": "SOURCE",
    "ENTRY_FUNCTIONS": "ENTRY_FUNCTION",
    "FUNCTION_INPUTS": "FUNCTION_INPUTS",
}


def current_driver(name: str) -> str:
    return _DRIVERS.get(name, name)


def current_runtime_flag(flag: str) -> str:
    name, equals, value = flag.partition("=")
    if name == "--driver":
        value = current_driver(value)
    return _RUNTIME_FLAGS.get(name, name) + equals + value


def records_from_lists(fields: Fields) -> list[Fields]:
    """The models of a call in the 2021 form."""
    lists = {keyword: fields[keyword] for keyword in _LISTS if keyword in fields}
    if not lists:
        return []
    if "MLIR_SOURCES" not in lists:
        if list(lists) == ["FUNCTION_INPUTS"]:
            raise InputError("FUNCTION_INPUTS is a field of a model. Move it into its record.")
        raise InputError(f"{next(iter(lists))} needs MLIR_SOURCES, with one entry for each model.")
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{keyword} has {len(values)}" for keyword, values in lists.items())
        raise InputError(f"Each list needs one entry for each model, but {lengths}.")
    return [
        {_LISTS[keyword]: [value] for keyword, value in zip(lists, row, strict=True) if value}
        for row in zip(*lists.values(), strict=True)
    ]


def _words_of(text: str) -> list[str]:
    """Split "--a=1 --b 2", which CMake hands over as one argument if it is in quotes."""
    pieces = [text] if _HOLDS_FLAGS.match(text) else re.split(r" +(?=--[a-z]|-iree-)", text)
    spaced = (re.fullmatch(r"(--?[\w-]+) +(.+)", piece) or piece for piece in pieces)
    return [word for p in spaced for word in ([p] if isinstance(p, str) else p.groups())]


class Translator:
    """Translates names and flags, and keeps one note of each change for the user."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self.notes: dict[str, None] = {}
        self.response_files: set[Path] = set()

    def backend(self, name: str) -> str:
        if name in _BACKENDS and name not in self._compiler.backends:
            return self._noted(f"backend {name}", _BACKENDS[name])
        return name

    def driver(self, name: str) -> str:
        return self._noted(f"driver {name}", _DRIVERS[name]) if name in _DRIVERS else name

    def runtime_flags(self, flags: list[str]) -> list[str]:
        pairs = ((flag, current_runtime_flag(flag)) for flag in flags)
        return [new if new == old else self._noted(old, new) for old, new in pairs]

    def compile_flags(self, flags: list[str]) -> list[str]:
        """Flags as typed, in the normal form. Response files stay, for each build to read."""
        return self._translated([word for text in flags for word in _words_of(text)])

    def expand_response_files(self, flags: list[str], folder: Path) -> list[str]:
        """As `read_flags`, but without the files that the build has yet to generate."""
        present = [f for f in flags if not f.startswith("@") or (folder / f[1:]).exists()]
        return self.read_flags(present, folder)

    def read_flags(self, flags: Sequence[str], folder: Path) -> list[str]:
        """The result of `compile_flags`, with the flags of each response file in its place."""
        if not any(flag.startswith("@") for flag in flags):
            return list(flags)
        return self._translated(expand_response_files(flags, folder, self.response_files))

    def _translated(self, words: list[str]) -> list[str]:
        flags = normalize(words, lambda name: self._compiler.takes_value(name))
        return [new for flag in flags if (new := self._compile_flag(flag))]

    def _compile_flag(self, flag: str) -> str:
        name, value = name_and_value(flag)
        equals = "=" if value else ""
        if name == "iree-hal-target-backends" and value in _BACKENDS:
            return f"--{name}={self.backend(value)}"
        if name == "iree-input-type" and value in ("mhlo", "xla"):
            return self._noted(flag, "")  # The compiler now tells the dialect by itself.
        if name in _DROPPED_FLAGS:
            new = ""
        elif name in _RENAMED_FLAGS:
            new = f"--{_RENAMED_FLAGS[name]}{equals}{value}"
        elif name == "iree-flow-mmt4d-target-options":
            new = f"--{_DATA_TILING}"  # It takes the CPU's features from the target.
        elif name.startswith("iree-llvm-"):
            new = f"--iree-llvmcpu-{name.removeprefix('iree-llvm-')}{equals}{value}"
        elif name == _VULKAN_TRIPLE:
            gpu = value.partition("-")[0]
            new = f"--iree-vulkan-target={_VULKAN_TARGETS.get(gpu, gpu)}"
        else:
            return flag
        return flag if name in self._compiler.flags else self._noted(flag, new)

    def _noted(self, old: str, new: str) -> str:
        self.notes[f"{old} is now {new}" if new else f"{old} is gone, and was dropped"] = None
        return new
