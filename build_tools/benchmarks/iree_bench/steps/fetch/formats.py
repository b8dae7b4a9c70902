"""Telling what a file is from its first bytes. Names and extensions are too often wrong."""

import re
from pathlib import Path
from typing import Literal

from iree_bench.errors import BenchError
from iree_bench.text import decode, shorten
from iree_bench.urls import redact

Format = Literal["tflite", "onnx", "mlir", "mlirbc", "gzip", "zip", "tar", "other"]
ARCHIVE_FORMATS = ("gzip", "zip", "tar")
MODEL_SUFFIXES = (".tflite", ".onnx", ".mlir", ".mlirbc")

_HEAD_BYTES = 1024
_HTML = re.compile(r"\s*<(!doctype|html|head|body|\?xml|!--|meta|script|title)", re.IGNORECASE)


def format_of_head(head: bytes) -> Format:
    if head[4:8] == b"TFL3":
        return "tflite"
    if head[257:262] == b"ustar":
        return "tar"
    magics: dict[bytes, Format] = {
        b"\x1f\x8b": "gzip",
        b"PK\x03\x04": "zip",
        b"PK\x05\x06": "zip",
        b"ML\xefR": "mlirbc",
        b"\x08": "onnx",  # Protobuf's tag for ir_version, the first field.
    }
    for magic, found in magics.items():
        if head.startswith(magic):
            return found
    return "other" if re.search(r"[\x00-\x08\x0e-\x1a]", decode(head)) else "mlir"


def format_of(path: Path) -> Format:
    return format_of_head(_head(path))


def refuse_stand_ins(path: Path, shown: str) -> None:
    """Raise for the things that commonly arrive in place of a file."""
    text = decode(_head(path))
    if not text.strip() and path.stat().st_size < _HEAD_BYTES:
        raise BenchError(f"{shown} is empty. Get the file again, or check what writes it.")
    if text.startswith("version https://git-lfs"):
        raise BenchError(
            f"{shown} is a Git LFS pointer, not the file itself. In a checkout run `git lfs "
            "pull`; for a URL use the host's download link."
        )
    if re.match(r'\s*\{\s*"', text) and path.stat().st_size < 64 * _HEAD_BYTES:
        raise BenchError(
            f"{shown} is JSON, not a model: perhaps a server's error. It starts: "
            f"{shorten(redact(' '.join(text.split())), 120)}\nCheck the URL and its credentials."
        )
    if _head(path).startswith((b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")):
        raise BenchError(f"{shown} is packed with xz, bzip2, zstd or 7z. Use .gz, .tar.gz or .zip.")
    if _HTML.match(text):
        raise BenchError(
            f"{shown} is an HTML page, not a model: perhaps a login page, or a page about the "
            "file. Use the direct (raw) download link."
        )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
