"""The spellings of 2021 and 2022, translated at the door. Nothing behind it knows them."""

from iree_bench.errors import InputError
from iree_bench.suite.arguments import Fields
from iree_bench.toolchain.compiler import Compiler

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
_RENAMED_FLAGS = {"iree-flow-demote-f32-to-f16": "iree-input-demote-f32-to-f16"}
_DROPPED_FLAGS = (
    "iree-enable-fusion-with-reduction-ops",
    "iree-flow-dispatch-formation-enable-operand-fusion",
    "iree-mlir-to-vm-bytecode-module",
)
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


class Translator:
    """Translates names and flags, and keeps one note of each change for the user."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self.notes: dict[str, None] = {}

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
        return [new for flag in flags if (new := self._compile_flag(flag))]

    def _compile_flag(self, flag: str) -> str:
        name, equals, value = flag.lstrip("-").partition("=")
        if name == "iree-hal-target-backends" and value in _BACKENDS:
            return f"--{name}={self.backend(value)}"
        if name == "iree-input-type" and value in ("mhlo", "xla"):
            return self._noted(flag, "")  # The compiler now tells the dialect by itself.
        if name in _DROPPED_FLAGS:
            new = ""
        elif name in _RENAMED_FLAGS:
            new = f"--{_RENAMED_FLAGS[name]}{equals}{value}"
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
