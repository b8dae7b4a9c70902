"""Running a step only when no place has its result yet."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Protocol

from iree_bench import files
from iree_bench.digests import DigestMemo
from iree_bench.errors import describe_os_error
from iree_bench.steps.cache.entries import INDEX_FILE, Entry, Key, open_entry, parse_index, seal
from iree_bench.steps.cache.local import LocalCache
from iree_bench.steps.console import Console
from iree_bench.steps.long_work import working
from iree_bench.steps.once import Once

Origin = Literal["build directory", "local cache", "shared cache", "made"]
# Writes a step's files into the empty folder that it is given.
Producer = Callable[[Path], None]

# How long to wait for another build that is doing the same step, before doing it too.
_PATIENCE_S = 900


class NotBuiltError(Exception):
    """A frozen store was asked for a result that the build directory does not hold."""


class SharedCache(Protocol):
    """A cache on another machine. Its methods never raise: at worst they warn and miss."""

    def get(self, key: Key, target: Path) -> bool:
        """Put the entry's files, with its index, into the empty folder `target`."""

    def put(self, entry: Entry) -> None: ...

    def put_if_missing(self, key: Key, entry: Entry) -> None: ...


class StepStore:
    """Every result that a build uses lies in its own work folder, safe from eviction."""

    def __init__(
        self,
        work: Path,
        memo: DigestMemo,
        local: LocalCache,
        shared: SharedCache | None,
        console: Console,
    ) -> None:
        self.work = work
        self.origins: dict[str, Origin] = {}
        self.frozen = False
        self._memo = memo
        self._local = local
        self._shared = shared
        self._console = console
        self._once: Once[Entry] = Once()
        self._locks: dict[str, threading.Lock] = {}

    def run(
        self, key: Key, produce: Producer, *, cached: bool = True, wait_s: float = _PATIENCE_S
    ) -> Entry:
        """The step's result. Unless `cached`, it stays within the build directory."""

        def run_alone() -> Entry:
            with self._lock_of(key):
                return self._from_work(key) or self._run(key, produce, cached, wait_s)

        return self._once.get(key.name, run_alone)

    def find(self, key: Key) -> Entry | None:
        """The step's result, if any place has it."""
        with self._lock_of(key):
            return self._from_work(key) or (None if self.frozen else self._from_caches(key))

    def forget(self, entry: Entry) -> None:
        """Let the next build run this step again."""
        self.origins.pop(entry.index.name, None)
        files.remove(entry.path(INDEX_FILE))

    def remove_unused(self) -> None:
        for folder in self.work.iterdir() if self.work.is_dir() else ():
            if folder.name not in self.origins:
                files.remove(folder)

    def _lock_of(self, key: Key) -> threading.Lock:
        """Filling a step's folder starts by removing it, so only one thread may be at it."""
        return self._locks.setdefault(key.name, threading.Lock())

    def _run(self, key: Key, produce: Producer, cached: bool, wait_s: float) -> Entry:
        if self.frozen:
            raise NotBuiltError
        if not cached:
            return self._make(key, produce)
        with ExitStack() as turn:
            wait_s = min(wait_s, _PATIENCE_S)
            limit = f"After {wait_s:g} s, this build does it too."
            with working(f"waiting for another build's {key.kind} action", limit):
                turn.enter_context(self._local.working_on(key, wait_s))
            if entry := self._from_caches(key):
                return entry
            entry = self._make(key, produce)
            self._keep_locally(entry)
        if self._shared:
            with working(f"writing to the shared cache ({key.kind})"):
                self._shared.put(entry)
        return entry

    def _make(self, key: Key, produce: Producer) -> Entry:
        folder = self.work / key.name
        files.remove(folder)
        with working(f"running the {key.kind} action"), files.staged(folder) as temporary:
            temporary.mkdir()
            produce(temporary)
            entry = Entry(folder, seal(temporary, key))
        self.origins[key.name] = "made"
        return entry

    def _from_work(self, key: Key) -> Entry | None:
        entry = open_entry(self.work / key.name, key, self._memo.digest)
        if entry:
            self.origins.setdefault(key.name, "build directory")
        return entry

    def _from_caches(self, key: Key) -> Entry | None:
        if entry := self._take(key, self._local.get, "local cache"):
            # So a warm machine fills a new shared cache, while a no-op build asks it nothing.
            if self._shared:
                with working(f"writing to the shared cache ({key.kind})"):
                    self._shared.put_if_missing(key, entry)
            return entry
        if self._shared and (entry := self._take(key, self._shared.get, "shared cache")):
            self._keep_locally(entry)
        return entry

    def _take(self, key: Key, get: Callable[[Key, Path], bool], origin: Origin) -> Entry | None:
        folder, temporary = self.work / key.name, self.work / files.temporary_name()
        temporary.mkdir(parents=True)
        try:
            with working(f"reading from the {origin} ({key.kind})"):
                is_found = get(key, temporary)
            index = is_found and parse_index((temporary / INDEX_FILE).read_bytes(), key)
            if not index:
                return None
            files.remove(folder)
            temporary.rename(folder)
        finally:
            files.remove(temporary)
        self.origins[key.name] = origin
        return Entry(folder, index)

    def _keep_locally(self, entry: Entry) -> None:
        try:
            self._local.put(entry)
        except OSError as error:
            self._console.warn(
                f"The cache cannot be written, so this build's work is not kept for others. "
                f"{describe_os_error(error)} IREE_BENCHMARK_CACHE_DIR moves the cache.",
                topic="local cache",
            )
