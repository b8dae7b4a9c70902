"""File digests that are remembered for as long as the file is untouched."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from iree_bench.files import file_digest, write_if_changed
from iree_bench.stored import read_optional

# A file changed twice within one tick of a coarse file system clock keeps its timestamps.
_SETTLED_NS = 2_000_000_000
# Reading a file this small costs no more than remembering it.
_SMALL_BYTES = 64 * 1024


def stamp_of(path: Path) -> str:
    """A value that changes with every write: unlike the date, nobody can set ctime back."""
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def current_digest(path: Path) -> str:
    """A file's SHA-256. Within this process it is read again only after a change."""
    return _digest_at(path, stamp_of(path))


@cache
def _digest_at(path: Path, _stamp: str) -> str:
    return file_digest(path)


class DigestMemo:
    """SHA-256 digests by path, kept between builds. Losing the memo's file only costs time."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._known = read_optional(file, dict[str, tuple[str, str]]) or {}
        self._used: dict[str, tuple[str, str]] = {}

    def digest(self, path: Path) -> str:
        status = path.stat()
        if status.st_size <= _SMALL_BYTES or time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
            return file_digest(path)
        stamp = stamp_of(path)
        known_stamp, digest = self._known.get(str(path), ("", ""))
        if known_stamp != stamp:
            digest = file_digest(path)
        self._known[str(path)] = self._used[str(path)] = (stamp, digest)
        return digest

    def save(self) -> None:
        with suppress(OSError):
            write_if_changed(self._file, msgspec.json.encode(self._used, order="sorted"))
