"""Looking into a compiled module without any IREE tool."""

import re
import zipfile
from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.files import first_bytes

_FLATBUFFER = "module.fb"
_IDENTIFIER = b"IREE"
# The compiler words its "device not found" message in advance, with the whole target in it.
_DEVICE_MESSAGE = re.compile(rb"not found or unavailable: (#hal\.device\.[ -~]+)")
_EXECUTABLE_TARGET = re.compile(r'#hal\.executable\.target<"([^"]+)", "([^"]+)"')
# Where that message was stripped, the query that the module makes still names the format.
_FORMAT_QUERY = re.compile(rb"hal\.executable\.format[^a-z]+([a-z]+-[\w-]+)")
_DECLARATION = re.compile(rb"\bsync func @[ -~]+")
_BACKEND_OF_FORMAT = {
    "embedded": "llvm-cpu",
    "system": "llvm-cpu",
    "vmvx": "vmvx",
    "cuda": "cuda",
    "rocm": "rocm",
    "vulkan": "vulkan-spirv",
    "metal": "metal-spirv",
}


class ExecutableTarget(msgspec.Struct, frozen=True):
    """One kind of code in a module. A module runs where any of its targets does."""

    backend: str
    format: str
    chip: str = ""
    cpu_features: list[str] = []


class Sizes(msgspec.Struct, frozen=True):
    """Bytes by component. What the three leave of `total` is headers and padding."""

    total: int
    host_code: int
    device_code: int
    constants: int


class ModuleContents(msgspec.Struct, frozen=True):
    targets: list[ExecutableTarget]
    sizes: Sizes
    # Such as "sync func @main(%input0: tensor<4xf32>) -> ...". Modules from ONNX have none.
    declarations: list[str]


def inspect_module(path: Path) -> ModuleContents:
    """Describe a module, after checking the checksums that the compiler put into it."""
    flatbuffer, sizes = _open(path)
    declarations = [match.decode() for match in _DECLARATION.findall(flatbuffer)]
    return ModuleContents(_targets(flatbuffer), sizes, declarations)


def _open(path: Path) -> tuple[bytes, Sizes]:
    total = path.stat().st_size
    head = first_bytes(path, 12)
    if _IDENTIFIER in (head[4:8], head[8:12]):  # Compiled without the zip wrapper.
        return path.read_bytes(), Sizes(total, total, 0, 0)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            flatbuffer = b"" if archive.testzip() else archive.read(_FLATBUFFER)
    except (zipfile.BadZipFile, KeyError, OSError, EOFError, RuntimeError, ValueError):
        flatbuffer = b""
    if _IDENTIFIER not in flatbuffer[:1024]:
        if head.startswith(b"PK") or not head:
            raise InputError(f"{path} is cut off or damaged. Build it or copy it again.")
        raise InputError(f"{path} is not a vmfb. Give a module that iree-compile wrote.")
    constants = sum(size for name, size in sizes.items() if name.endswith(".bin"))
    host_code = sizes[_FLATBUFFER]
    device_code = sum(sizes.values()) - host_code - constants
    return flatbuffer, Sizes(total, host_code, device_code, constants)


def _targets(flatbuffer: bytes) -> list[ExecutableTarget]:
    targets = []
    for message in _DEVICE_MESSAGE.findall(flatbuffer):
        _, *pieces = _EXECUTABLE_TARGET.split(message.decode())
        for backend, code_format, attributes in zip(*[iter(pieces)] * 3, strict=True):
            chip = re.search(r'\b(?:cpu|arch) = "([^"]*)"', attributes)
            features = re.search(r'cpu_features = "([^"]*)"', attributes)
            # The list names a feature more than once, and the last mention decides.
            signs = {f[1:]: f[0] for f in (features[1] if features else "").split(",") if f}
            enabled = sorted(name for name, sign in signs.items() if sign == "+")
            targets.append(ExecutableTarget(backend, code_format, chip[1] if chip else "", enabled))
    if not targets and (query := _FORMAT_QUERY.search(flatbuffer)):
        code_format = query[1].decode()
        if backend := _BACKEND_OF_FORMAT.get(code_format.partition("-")[0], ""):
            targets.append(ExecutableTarget(backend, code_format))
    return targets
