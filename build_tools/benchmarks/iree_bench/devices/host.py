"""This machine, perhaps behind an emulator."""

import itertools
import math
import os
import platform
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from iree_bench.devices.base import Device, Launch, Launched
from iree_bench.devices.machine import FACT_FILES, describe_machine
from iree_bench.devices.residents import Residents
from iree_bench.devices.turns import Started, rotate
from iree_bench.devices.watching import launched_with, others_runnable
from iree_bench.errors import UnreachableError
from iree_bench.processes import Child

_CAN_PIN = hasattr(os, "sched_setaffinity")
_POLL_S = 0.005
# A launch that goes unseen for this long at its end, and for this share of it, has no known peak.
_PAUSE_S = 0.03
_PAUSE_SHARE = 0.05
_LOAD_READINGS = 4
_CLOCK_READINGS = 24


class HostDevice(Device):
    def __init__(self, launcher: Sequence[str] = (), emulated_architecture: str | None = None):
        """`launcher` goes before every command. It may emulate the CPU that the tools are for."""
        if launcher and not shutil.which(launcher[0]):
            raise UnreachableError(f"The launcher {launcher[0]} was not found. Install it.")
        system = f"{platform.system()} {platform.release()}"
        machine = describe_machine(
            _read_facts(), usable_cores(), architecture=platform.machine(), system=system
        )
        if launcher:
            machine = msgspec.structs.replace(
                machine,
                launcher=list(launcher),
                architecture=emulated_architecture or machine.architecture,
                cpu_features=[],
            )
        self.machine = machine
        self.runs_our_python = not launcher
        self._running: list[Started] = []
        self._residents = Residents()
        self._claims = ExitStack()
        self._claimed: dict[int, bool] = {}
        self.note_clock_step(_cpu_clock_step_ms())  # Our children inherit what makes it coarse.
        # Each launch has a folder of its own, where a relative path would mean something else.
        self._launcher = [
            str(Path(word).absolute()) if "/" in word and Path(word).exists() else word
            for word in launcher
        ]

    def place(self, files: Sequence[Path]) -> list[str]:
        return [str(file.absolute()) for file in files]

    def place_tool(self, tool: Path) -> str:
        return str(tool)

    def run(self, launches: Sequence[Launch]) -> list[Launched]:
        with self._started(launches, own_group=False) as started:
            return [_finish(*process) for process in started]

    def take_turns(self, launches: Sequence[Launch], ready: str, turn_s: float) -> list[Launched]:
        with self._started(launches, own_group=True) as started:
            rotate({child: folder / ready for _, child, folder in started}, turn_s)
            return [_finish(*process) for process in started]

    def choose_cores(self, cores: tuple[int, ...], count: int) -> list[int]:
        """Those that no other run of ours has chosen, as far as there are any."""
        free = list(itertools.islice(filter(self._claim, reversed(cores)), count))
        return [*free, *(core for core in reversed(cores) if core not in free)][:count]

    def spare_cores(self) -> int:
        readings = ""
        for _ in range(_LOAD_READINGS):
            time.sleep(_POLL_S)
            readings += _read([Path("/proc/loadavg")])
        # The count is of the whole machine, also where we may use only a part of it.
        return (os.cpu_count() or 1) - others_runnable(readings)

    def stolen_s(self, cores: set[int]) -> float:
        import psutil

        times = (each for core, each in enumerate(psutil.cpu_times(percpu=True)) if core in cores)
        return math.fsum(getattr(each, "steal", 0) for each in times) / len(cores)  # Only on Linux.

    def stop(self) -> None:
        for child in list(self._running):
            child.kill()

    def end_residents(self) -> None:
        self._residents.close()

    def close(self) -> None:
        self._residents.close()
        self._claims.close()

    def _claim(self, core: int) -> bool:
        """By a name that only one process can hold, and that Linux frees when it ends."""
        if core not in self._claimed:
            self._claimed[core] = False
            with suppress(OSError):
                name = self._claims.enter_context(socket.socket(socket.AF_UNIX))
                name.bind(f"\0iree-bench-core-{core}")
                self._claimed[core] = True
        return self._claimed[core]

    @contextmanager
    def _started(
        self, launches: Sequence[Launch], *, own_group: bool
    ) -> Iterator[list[tuple[Launch, Started, Path]]]:
        self._residents.make_room({each.resident.name for each in launches if each.resident})
        with ExitStack() as stack:
            stack.callback(self._running.clear)
            folders = [stack.enter_context(_folder_for(launch)) for launch in launches]
            for launch, folder in zip(launches, folders, strict=True):
                with pinned_to(launch.cores):
                    child = self._start(launch, folder, own_group=own_group)
                    stack.push(child.__exit__)
                    self._running.append(child)
            yield list(zip(launches, self._running[-len(launches) :], folders, strict=True))

    def _start(self, launch: Launch, folder: Path, *, own_group: bool) -> Started:
        unset = {name: None for name in os.environ if name.startswith("BENCHMARK_")}
        env = {**unset, **launch.env}
        if launch.resident:
            return self._residents.serving(launch, folder, env)
        command = [*self._launcher, *launch.command]
        return Child(command, timeout_s=launch.timeout_s, cwd=folder, env=env, own_group=own_group)


@contextmanager
def _folder_for(launch: Launch) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        for name, text in launch.texts.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        for name, target in launch.links.items():
            Path(folder, name).symlink_to(target)
        yield Path(folder)


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if _CAN_PIN else range(os.cpu_count() or 1))


def _cpu_clock_step_ms() -> float:
    """By watching it tick, since clock_getres says 1 ns even where it is 10 ms.

    A coarse clock also moves whenever another program takes the core, so on a busy machine most
    steps are short. The longest one is left out: on a fine clock, an interrupt may have made it.
    """
    ticks = itertools.groupby(iter(time.process_time, None))
    times = [seconds for seconds, _ in itertools.islice(ticks, _CLOCK_READINGS)]
    return sorted(b - a for a, b in itertools.pairwise(times))[-2] * 1000


def _read_facts() -> dict[str, str]:
    paths = (path for pattern in FACT_FILES for path in Path("/").glob(pattern[1:]))
    return {str(path): text for path in paths if (text := _read([path]))}


@contextmanager
def pinned_to(cores: Sequence[int]) -> Iterator[None]:
    """A child inherits the affinity of the thread that starts it."""
    if not cores or not _CAN_PIN:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _finish(launch: Launch, child: Started, folder: Path) -> Launched:
    # The kernel's own peak for a child starts at the size of its parent, which is us.
    readings: set[str] = set()
    done = threading.Event()
    watcher = threading.Thread(target=lambda: readings.update(_watch(child.pid, done)), daemon=True)
    if launch.watch_memory:
        watcher.start()
    try:
        finished = child.wait()
    finally:
        done.set()
    if launch.watch_memory:
        watcher.join()
    paths = (folder / name for name in launch.collect)
    files = {path.name: path.read_bytes() for path in paths if path.is_file()}
    if launch.resident:  # It is still there, so its peak was read after the launch.
        return Launched(finished, files)
    return launched_with(finished, files, "".join(readings))


def _watch(pid: int, done: threading.Event) -> set[str]:
    """What /proc says of a process until it ends. Nothing if we were paused as it ended."""
    process, readings = Path(f"/proc/{pid}"), set[str]()
    started = last_seen = time.monotonic()
    while not done.wait(_POLL_S):
        asked = time.monotonic()
        with suppress(OSError):  # One of its threads has just ended.
            reading = _read([process / "status", *process.glob("task/*/comm")])
            if "VmHWM" not in reading:
                break
            readings.add(reading)
            last_seen = asked
    # A garbage collection can hold this thread for longer than a whole launch.
    unseen_s = time.monotonic() - last_seen
    return readings if unseen_s < max(_PAUSE_S, _PAUSE_SHARE * (last_seen - started)) else set()


def _read(paths: Sequence[Path]) -> str:
    """As many of these files of /proc as are there."""
    text = ""
    for path in paths:
        with suppress(OSError):
            text += path.read_text(encoding="utf-8", errors="replace")
    return text
