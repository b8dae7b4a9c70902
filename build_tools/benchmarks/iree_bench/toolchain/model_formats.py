"""The formats of models. A new one is a row here, with its workers in workers/."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from iree_bench.files import first_bytes, mapped
from iree_bench.text import decode

HEAD_BYTES = 1024
_MLIR_START = re.compile(r'(?:module|func)\b|"?[a-z_]\w*\.[a-z_]|[#!][\w$.-]+\s*=|%\w|\{-#')


class Package(NamedTuple):
    module: str
    distribution: str
    extra: str = ""  # Of this package, which installs it.


class ModelFormat(NamedTuple):
    title: str
    suffix: str  # The usual one. It only helps to pick a model out of an archive.
    matches: Callable[[bytes, Path], bool]  # Given a file's first bytes, and the file.
    # The worker that writes MLIR, and the packages that decide what it writes. MLIR needs none.
    importer: str = ""
    importer_packages: tuple[Package, ...] = ()
    # Finds, in the importer's MLIR, the names of the operators that it could not convert.
    left_over: bytes = b""
    # The key in ENGINES of its own runtime, which gives the reference and is BASELINES auto.
    engine: str = ""


def _is_text(head: bytes, _: Path) -> bool:
    return not re.search(r"[\x00-\x08\x0e-\x1a]", decode(head))


def starts_like_mlir(path: Path) -> bool:
    head = head_of(path)
    code = re.sub(r"\A(?:\s|//.*)*+", "", decode(head))
    # A long comment may fill the head, or leave only a part of the first word in it.
    is_cut = len(head) == HEAD_BYTES and not re.search(r"\s", code)
    return is_cut or not code or bool(_MLIR_START.match(code))


def top_members(head: bytes, path: Path) -> set[str]:
    """The names in a zip's top folder, which torch calls after the file. Empty for any other."""
    if not head.startswith(b"PK\x03\x04"):
        return set()
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return {name.split("/", 1)[-1] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        return set()


def _is_pt2(head: bytes, path: Path) -> bool:
    # The second is what torch wrote before 2.8.
    return bool({"archive_format", "serialized_exported_program.json"} & top_members(head, path))


def _is_jax_export(head: bytes, path: Path) -> bool:
    """A FlatBuffer without an identifier, which holds StableHLO's bytecode."""
    root = int.from_bytes(head[:4], "little")
    if not 8 < root < 256 or not 0 < int.from_bytes(head[root : root + 4], "little") < root:
        return False
    with mapped(path) as content:
        return re.search(rb"ML\xefR.StableHLO_v", content, re.DOTALL) is not None


_IREE = Package("iree", "iree-base-compiler")

# The first that matches counts, so the surest signs come first.
FORMATS = {
    "tflite": ModelFormat(
        "TFLite",
        ".tflite",
        lambda head, _: head[4:8] == b"TFL3",
        importer="import_tflite",
        importer_packages=(Package("tosa_converter_for_tflite", "tosa-converter-for-tflite"),),
        left_over=rb'(?:"(?=tfl\.\w+"\()|operator_name = ")([^"]+)"',
        engine="litert",
    ),
    "mlirbc": ModelFormat("MLIR", ".mlirbc", lambda head, _: head.startswith(b"ML\xefR")),
    "pt2": ModelFormat(
        "PyTorch (.pt2)",
        ".pt2",
        _is_pt2,
        importer="import_pt2",
        importer_packages=(Package("torch", "torch", "torch"), _IREE),
        left_over=rb'torch\.operator "(?:torch\.)?([^"]+)"',
        engine="pytorch",
    ),
    "jax": ModelFormat(
        "JAX",
        ".jax",
        _is_jax_export,
        importer="import_jax",
        importer_packages=(Package("jax", "jax", "jax"), _IREE),
        left_over=rb"stablehlo\.custom_call @([\w.]+)",
        engine="jax",
    ),
    "onnx": ModelFormat(
        "ONNX",
        ".onnx",
        lambda head, _: head.startswith(b"\x08"),  # Protobuf's tag for ir_version.
        importer="import_onnx",
        importer_packages=(Package("onnx", "onnx", "onnx"), _IREE),
        engine="onnxruntime",
    ),
    "mlir": ModelFormat("MLIR", ".mlir", _is_text),
}
MODEL_SUFFIXES = tuple(row.suffix for row in FORMATS.values())


def head_of(path: Path) -> bytes:
    return first_bytes(path, HEAD_BYTES)


def model_format_of(path: Path) -> str | None:
    """A file's key in FORMATS, told from its bytes. Names and extensions are too often wrong."""
    head = head_of(path)
    return next((name for name, row in FORMATS.items() if row.matches(head, path)), None)
