"""Running a build's steps side by side, within the machine's cores and memory."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from iree_bench import processes
from iree_bench.errors import BenchError, describe_os_error
from iree_bench.steps import cgroups
from iree_bench.tree.failures import StepError

T = TypeVar("T")

_BUILD_TOOLS = ("ninja", "ninja-build", "make", "gmake")
_USABLE_MEMORY = 0.8


def job_count() -> int:
    """The -j of the Ninja or Make that started us, or of MAKEFLAGS, or else the usable cores."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            if parent.name() in _BUILD_TOOLS and (jobs := jobs_in(parent.cmdline())):
                return jobs
    # In MAKEFLAGS, the first word needs no dash, and variables follow " -- ".
    make_flags = os.environ.get("MAKEFLAGS", "").partition(" -- ")[0]
    return jobs_in(["make", re.sub(r"^(?=\w)", "-", make_flags)]) or core_count()


def jobs_in(command: list[str]) -> int:
    found = re.findall(r" (?:-[BdeikLnpqrRsStvw]*j|--jobs)[ =]?(\d+)", " ".join(command))
    return int(found[-1]) if found else 0


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cgroups.core_limits()])


def usable_memory() -> int:
    return int(min([psutil.virtual_memory().available, *cgroups.memory_limits()]) * _USABLE_MEMORY)


class Slots:
    """Admits compiles in the order in which they ask. One is admitted whatever it needs."""

    def __init__(self, jobs: int, memory: int) -> None:
        self.jobs = jobs
        self._memory = memory
        self._cores = core_count()
        self._running: list[int] = []
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @property
    def fill_the_cores(self) -> bool:
        return len(self._running) >= self._cores

    @contextmanager
    def taken(self, memory: int) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._waiting[0] is ticket and self._fits(memory))
            self._waiting.popleft()
            self._running.append(memory)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(memory)
                self._changed.notify_all()

    def _fits(self, memory: int) -> bool:
        has_room = len(self._running) < self.jobs and sum(self._running) + memory <= self._memory
        return has_room or not self._running


def attempt(task: Callable[[], T]) -> T | BenchError:
    """A task's result or its failure: one bad model does not keep the others from building."""
    try:
        return task()
    except BenchError as error:
        return error
    except OSError as error:
        return StepError(describe_os_error(error), "machine")


def run_all(tasks: Sequence[Callable[[], T]], threads: int) -> list[T | BenchError]:
    """Start the tasks in order, and return what each gave."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(attempt, tasks))
        except BaseException:
            processes.stop_all()
            pool.shutdown(cancel_futures=True)
            processes.allow_children()
            raise
