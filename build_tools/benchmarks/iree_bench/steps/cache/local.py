"""The cache that the build directories of one machine share.

An entry appears by one rename and leaves by one, and readers check their own copy of it. So no
lock is needed for safety; the locks only keep two builds from doing the same work.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from iree_bench import files
from iree_bench.steps.cache.entries import INDEX_FILE, Entry, Key, open_entry, parse_index
from iree_bench.suite.settings import CACHE_DIR_VARIABLE, CACHE_SIZE_VARIABLE, size_in_bytes

DEFAULT_SIZE = "20GB"
# Evicting a little more than needed keeps the next builds from having to scan again.
_EVICT_DOWN_TO = 0.9
_ABANDONED_AFTER_S = 3600


class StoredEntry(NamedTuple):
    folder: Path
    kind: str
    size: int
    used_at: float


class LocalCache:
    def __init__(self, folder: str, size: str) -> None:
        self.root = files.with_home(folder).absolute() if folder else _default_folder()
        self.limit = size_in_bytes(CACHE_SIZE_VARIABLE, size or DEFAULT_SIZE)
        self._entries = self.root / "entries"
        self._locks = self.root / "locks"
        self._in_use = self.root / "in-use"  # The locks of working folders, held for long.
        # One line for each entry stored: its sum says, without a scan, when to evict.
        self._ledger = self.root / "ledger"

    @classmethod
    def from_environment(cls) -> "LocalCache":
        return cls(os.environ.get(CACHE_DIR_VARIABLE, ""), os.environ.get(CACHE_SIZE_VARIABLE, ""))

    @contextmanager
    def working_folder(self, kind: str, purpose: object) -> Iterator[Path]:
        """One for each `purpose`, and for one process at a time. It is evicted like any entry."""
        name = f"{kind}-{files.bytes_digest(repr(purpose).encode())[:16]}"
        folder = self._entries / name
        self._entries.mkdir(parents=True, exist_ok=True)
        with files.locked(self._in_use / name, math.inf):
            folder.mkdir(exist_ok=True)
            before = _size_of(folder)
            try:
                yield folder
            finally:
                os.utime(folder)
                with self._ledger.open("a") as ledger:
                    ledger.write(f"{max(0, _size_of(folder) - before)}\n")

    def get(self, key: Key, target: Path) -> bool:
        """Put the entry's files into the empty folder `target`, if it is here and whole."""
        folder = self._entries / key.name
        try:
            index = parse_index((folder / INDEX_FILE).read_bytes(), key)
            if index:
                _link_files(folder, target, [*index.files, INDEX_FILE])
        except OSError:
            if not folder.exists():
                return False
        if open_entry(target, key) is None:
            self._discard(folder)
            return False
        with suppress(OSError):
            os.utime(folder)
        return True

    def put(self, entry: Entry) -> None:
        folder = self._entries / entry.index.name
        try:
            with files.replaced(folder) as temporary:
                temporary.mkdir()
                _link_files(entry.folder, temporary, [*entry.index.files, INDEX_FILE])
        except OSError:
            if not folder.is_dir():  # Otherwise another build was quicker.
                raise
        with self._ledger.open("a") as ledger:
            ledger.write(f"{_size_of(entry.folder)}\n")

    def working_on(self, key: Key, patience_s: float) -> AbstractContextManager[bool]:
        return files.locked(self._locks / key.name, patience_s)

    def stored_entries(self) -> list[StoredEntry]:
        """All entries, the least recently used first."""
        found = []
        for folder in self._entries.glob("*"):
            with suppress(OSError):
                if not folder.name.startswith(files.TEMPORARY_PREFIX):
                    kind = folder.name.rpartition("-")[0]
                    found.append(
                        StoredEntry(folder, kind, _size_of(folder), folder.stat().st_mtime)
                    )
        return sorted(found, key=lambda entry: entry.used_at)

    def keep_within_limit(self) -> None:
        with suppress(OSError):
            lines = self._ledger.read_bytes().split()
            if sum(int(line) for line in lines if line.isdigit()) > self.limit:
                self.prune(int(self.limit * _EVICT_DOWN_TO))

    def prune(self, size: int) -> list[StoredEntry]:
        """Evict the least recently used entries until at most `size` bytes are left."""
        entries = self.stored_entries()
        total = sum(entry.size for entry in entries)
        evicted = []
        for entry in entries:
            if total > size and self._evict(entry.folder):
                total -= entry.size
                evicted.append(entry)
        partial = self._entries.glob(files.TEMPORARY_PREFIX + "*")
        for path in [*partial, *self._locks.glob("*")]:
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                    files.remove(path)
        if self.root.is_dir():
            files.write_atomically(self._ledger, f"{total}\n")
        return evicted

    def _evict(self, folder: Path) -> bool:
        if not (self._in_use / folder.name).exists():
            return self._discard(folder)
        with files.locked(self._in_use / folder.name, 0) as is_free:
            return is_free and self._discard(folder)

    def _discard(self, folder: Path) -> bool:
        doomed = folder.with_name(files.temporary_name())
        try:
            folder.rename(doomed)
        except OSError:
            return False
        files.remove(doomed)
        return True


def _default_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("iree-bench")


def _link_files(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        files.link_or_copy(source / name, target / name)


def _size_of(folder: Path) -> int:
    """A file with several hard links in the folder counts once."""
    stats = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())
