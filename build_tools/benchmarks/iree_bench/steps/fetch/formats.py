"""Telling what a file is from its first bytes. Names and extensions are too often wrong."""

import re
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.text import decode, shorten
from iree_bench.toolchain.model_formats import HEAD_BYTES, head_of, model_format_of
from iree_bench.toolchain.model_formats import MODEL_SUFFIXES as MODEL_SUFFIXES
from iree_bench.urls import redact

Format = str  # A key of FORMATS, one of ARCHIVE_FORMATS, or "other".
ARCHIVE_FORMATS = ("gzip", "zip", "tar")

_HTML = re.compile(r"\s*<(!doctype|html|head|body|\?xml|!--|meta|script|title)", re.IGNORECASE)


def format_of_head(head: bytes) -> Format:
    """How a file that starts with these bytes is packed, or "other"."""
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "gzip" if head.startswith(b"\x1f\x8b") else "other"


def format_of(path: Path) -> Format:
    packing = format_of_head(head_of(path))
    # A tar starts with a name, which can look like anything. A zip can be a model.
    return packing if packing == "tar" else model_format_of(path) or packing


def split_if_pt2(path: Path, shown: str) -> None:
    """Leave a .pt2's large weights in WEIGHTS_FILE, beside what remains of it."""
    if format_of(path) == "pt2":
        from iree_bench.workers.pt2_weights import move_weights_out

        move_weights_out(path, shown)


def refuse_stand_ins(path: Path, shown: str) -> None:
    """Raise for the things that commonly arrive in place of a file."""
    text = decode(head_of(path))
    if not text.strip() and path.stat().st_size < HEAD_BYTES:
        raise InputError(f"{shown} is empty. Get the file again, or check what writes it.")
    if text.startswith("version https://git-lfs"):
        raise InputError(
            f"{shown} is a Git LFS pointer, not the file itself. In a checkout run `git lfs "
            "pull`; for a URL use the host's download link."
        )
    if re.match(r'\s*\{\s*"', text) and path.stat().st_size < 64 * HEAD_BYTES:
        raise InputError(
            f"{shown} is JSON, not a model: perhaps a server's error. It starts: "
            f"{shorten(redact(' '.join(text.split())), 120)}\nCheck the URL and its credentials. "
            "To show a file that iree-bench wrote, use `report`."
        )
    if head_of(path).startswith((b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")):
        raise InputError(f"{shown} is packed with xz, bzip2, zstd or 7z. Use .gz, .tar.gz or .zip.")
    if _HTML.match(text):
        raise InputError(
            f"{shown} is an HTML page, not a model: perhaps a login page, or a page about the "
            "file. Use the direct (raw) download link."
        )
