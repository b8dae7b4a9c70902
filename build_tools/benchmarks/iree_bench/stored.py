"""The JSON files that users keep: each says what it is and which format it has."""

from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from iree_bench.errors import InputError
from iree_bench.text import decode, format_bytes

MAX_FILE_BYTES = 1_000_000_000

T = TypeVar("T")


def encode(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def read_optional(path: Path, kind: type[T]) -> T | None:
    """A file of our own that may be missing or damaged."""
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def read_json(path: Path, what: str) -> dict[str, Any]:
    """Read a JSON object, however it was saved. `what` is such as "a results file"."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of {what}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {format_bytes(MAX_FILE_BYTES)}, the limit for {what}.")
    try:
        document = msgspec.json.decode(decode(path.read_bytes()))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not {what}: it is cut off, or not JSON ({error}). "
            "Copy it again, or make it again."
        ) from error
    if not isinstance(document, dict):
        raise InputError(f"{path} is JSON, but not {what}. Check the path.")
    return document


def convert(path: Path, document: dict[str, Any], kind: type[T], what: str, newest: int) -> T:
    """Give a document its type, after checking that this release knows its format."""
    version = document.get("format")
    if not isinstance(version, int) or version < 1:
        raise InputError(f'{path} is JSON, but not {what}: its "format" is no whole number.')
    if version > newest:
        raise InputError(
            f"{path} has format {version}, and this release reads up to format {newest}. "
            "Upgrade iree-benchmark-suites."
        )
    try:
        return msgspec.convert(document, kind, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not {what}: {error}. Check the path.") from error
