"""Processes of this machine that load a model once, and then serve launch after launch."""

import os
import select
import signal
import tempfile
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from iree_bench.baselines.serving import SERVE, request_line
from iree_bench.devices.base import Launch, Resident
from iree_bench.devices.watching import peak_bytes_in
from iree_bench.processes import Child, Finished, signal_group
from iree_bench.steps.cgroups import memory_limits

# Each launch has its own time limit. This one is for the process, with its waits between them.
_LIFETIME_S = 7 * 86400.0
_END_POLL_S = 0.05


class ResidentProcess:
    """It stands in for a `Child` during each launch, and is stopped between them.

    So no pool of threads can spin while another case is timed.
    """

    def __init__(self, resident: Resident, env: Mapping[str, str | None]) -> None:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="iree-bench-")))
            self._requests, self._replies = (_pipe(folder / name, stack) for name in ("in", "out"))
            self._started = time.monotonic()
            child = Child(
                [*resident.tool, f"{SERVE}{folder / 'out'}"],
                timeout_s=_LIFETIME_S,
                cwd=folder,
                env=env,
                stdin=folder / "in",
                own_group=True,
            )
            self._child = stack.enter_context(child)
            self._resources = stack.pop_all()
        self.pid = child.pid
        self.peak_bytes = 0
        self.is_alive = True
        self._is_idle = self._timed_out = False
        self._deadline = 0.0

    def serving(self, launch: Launch, arguments: list[str], folder: Path) -> Self:
        if self._is_idle:  # Otherwise it is new, and its start counts.
            self._is_idle, self._started = False, time.monotonic()
        self._deadline = self._started + launch.timeout_s
        os.write(self._requests, request_line(folder, arguments))
        signal_group(self.pid, signal.SIGCONT)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """It stays, unless its launch failed or was interrupted."""
        if not self._is_idle:
            self.close()

    def has_ended(self, within_s: float = 0.0) -> bool:
        """Whether its launch has."""
        if self._has_replied(within_s) or self._child.has_ended():
            return True
        if time.monotonic() > self._deadline:
            self._timed_out = True
            self.kill()
        return False

    def wait(self) -> Finished:
        while not self.has_ended(_END_POLL_S):
            pass
        wall_s = time.monotonic() - self._started
        if self._timed_out or not self._has_replied(0):
            return self._child.wait()._replace(timed_out=self._timed_out, wall_s=wall_s)
        os.read(self._replies, 1)
        signal_group(self.pid, signal.SIGSTOP)
        self._is_idle = True
        with suppress(OSError):
            self.peak_bytes = peak_bytes_in(Path(f"/proc/{self.pid}/status").read_text())
        return Finished(0, "", "", wall_s=wall_s, peak_bytes=self.peak_bytes)

    def kill(self) -> None:
        self._child.kill()

    def close(self) -> None:
        self.is_alive = False
        self._resources.close()

    def _has_replied(self, within_s: float) -> bool:
        poll = select.poll()
        poll.register(self._replies, select.POLLIN)
        return bool(poll.poll(within_s * 1000))


class Residents:
    def __init__(self) -> None:
        self._processes: dict[str, ResidentProcess] = {}  # The longest unused comes first.

    def serving(
        self, launch: Launch, folder: Path, env: Mapping[str, str | None]
    ) -> ResidentProcess:
        """The launch's resident, at work on it."""
        resident = launch.resident
        assert resident
        process = self._processes.pop(resident.name, None)
        if process is None or not process.is_alive:
            process = ResidentProcess(resident, env)
        self._processes[resident.name] = process
        return process.serving(launch, list(launch.command[len(resident.tool) :]), folder)

    def make_room(self, wanted: Collection[str]) -> None:
        """Where memory is short, end the others. To load a large model again beats swapping."""
        for name in [name for name in self._processes if name not in wanted]:
            if self._is_memory_short():
                self._processes.pop(name).close()

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close()

    def _is_memory_short(self) -> bool:
        """What starts next may be as large as the largest, and run beside IREE's case."""
        import psutil

        peaks = [each.peak_bytes for each in self._processes.values() if each.is_alive]
        limits = (limit - sum(peaks) for limit in memory_limits())
        return min([psutil.virtual_memory().available, *limits]) < 2 * max(peaks, default=0)


def _pipe(path: Path, stack: ExitStack) -> int:
    """Opened for both, so that neither end waits for the other."""
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)
    stack.callback(os.close, descriptor)
    return descriptor
