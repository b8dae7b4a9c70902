"""The cache that several machines share.

entries/NAME is a result's index, and blobs/SHA256 a file that an index lists. The index is written
last and readers check every digest, so writers need no lock, and any object may vanish at any time.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from iree_bench.steps.cache.entries import INDEX_FILE, Entry, Key, parse_index
from iree_bench.steps.console import Console
from iree_bench.steps.remote.objects import MAX_OBJECT_BYTES, Objects, RefusedError
from iree_bench.steps.remote.options import CACHE_VARIABLE
from iree_bench.steps.remote.service import Service, UnavailableError
from iree_bench.urls import redact


class ObjectCache:
    """Implements SharedCache."""

    def __init__(self, location: str, read_only: bool, console: Console) -> None:
        self._shown = redact(location)
        self._service = Service(f"the shared cache {self._shown}", console)
        self._objects = Objects(location, self._service, may_create=not read_only)
        self._console = console
        self._may_write = not read_only

    def get(self, key: Key, target: Path) -> bool:
        with self._tolerating():
            content = self._objects.read(_index_name(key.name))
            if content is None:
                return False
            index = parse_index(content, key)
            if index and all(self._download(d, target / name) for name, d in index.files.items()):
                (target / INDEX_FILE).write_bytes(content)
                return True
            self._warn("has a damaged or incomplete entry. Its work is done again.", "damage")
        return False

    def put(self, entry: Entry) -> None:
        if not self._may_write:
            return
        with self._tolerating():
            try:
                self._write(entry)
            except RefusedError as error:
                self._may_write = False
                remedy = f"If that is meant, set {CACHE_VARIABLE}_READ_ONLY=ON."
                self._warn(
                    f"refused a write. {error} This build only reads it. {remedy}", "refusal"
                )

    def put_if_missing(self, key: Key, entry: Entry) -> None:
        if not self._may_write:
            return
        with self._tolerating():
            if parse_index(self._objects.read(_index_name(key.name)) or b"", key):
                return
        self.put(entry)

    def _write(self, entry: Entry) -> None:
        # Blobs that are there already are written too: one of them may be why we missed.
        for name, digest in entry.index.files.items():
            self._upload(entry.path(name), digest)
        self._objects.write(_index_name(entry.index.name), entry.path(INDEX_FILE).read_bytes())

    def _download(self, digest: str, target: Path) -> bool:
        if not digest.isalnum():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        actual = hashlib.sha256()
        with target.open("wb") as file:
            for name in _part_names(digest):
                part = self._objects.read(name) or b""
                file.write(part)
                actual.update(part)
                if len(part) < MAX_OBJECT_BYTES or actual.hexdigest() == digest:
                    break
        return actual.hexdigest() == digest

    def _upload(self, path: Path, digest: str) -> None:
        with path.open("rb") as file:
            parts = iter(lambda: file.read(MAX_OBJECT_BYTES), b"")
            for name, part in zip(_part_names(digest), parts, strict=False):
                self._objects.write(name, part)

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            # No reason to give up: a bucket that may not be listed says 403 for a plain miss.
            remedy = "Check the credentials. In a bucket, they need the right to list it."
            self._warn(f"refused a read. {error} {remedy}", "refusal")
        except UnavailableError as error:
            self._service.give_up(error)
        except OSError:
            pass  # Our own disk is at fault. The step that runs next reports that.

    def _warn(self, text: str, topic: str) -> None:
        self._console.warn(f"The shared cache {self._shown} {text}", topic=f"shared cache {topic}")


def _index_name(entry_name: str) -> str:
    return f"entries/{entry_name}"


def _part_names(digest: str) -> Iterator[str]:
    return (f"blobs/{digest}.{number}" if number else f"blobs/{digest}" for number in count())
