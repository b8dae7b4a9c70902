"""The interface between the runner and a device."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from iree_bench.processes import Finished
from iree_bench.results.machine import Machine

_FINE_CLOCK_MS, _COARSEST_CLOCK_MS = 0.5, 10.0


class Resident(NamedTuple):
    """A process that serves launch after launch, as baselines/serving.py describes."""

    name: str
    tool: Sequence[str]  # How the command of each of its launches starts.


@dataclass(frozen=True)
class Launch:
    """One process. It starts in a new folder of its own, which is removed afterwards.

    It inherits no BENCHMARK_* variable: Google Benchmark would take those for its flags.
    """

    command: Sequence[str]  # With the paths that `Device.place` gave.
    timeout_s: float
    cores: Sequence[int] = ()  # Where to pin it; nowhere if empty.
    env: Mapping[str, str] = field(default_factory=dict)
    collect: Sequence[str] = ()  # The files to bring back from its folder.
    watch_memory: bool = False  # This disturbs the timing.
    # What its folder holds at the start, by name: text files, and links to placed files.
    texts: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    # It may serve the launch, in place of a new process. It keeps its first launch's cores and env.
    resident: Resident | None = None


class Launched(NamedTuple):
    """`finished.wall_s` is the process's own time. `peak_bytes` is 0 unless it was seen."""

    finished: Finished
    files: dict[str, bytes]  # Those of `collect` that it wrote.


class Watched(Launched):
    """What a launch with `watch_memory` gives. It still unpacks into the two fields above."""

    workers = 0  # The threads of IREE's pool.


class Tunnel(NamedTuple):
    """Two loopback ports: the one here leads to the one on the device."""

    local_port: int
    device_port: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Device(ABC):
    """Use it in a `with` block. Any method raises DeviceLostError once the device is gone."""

    machine: Machine
    runs_our_python = False  # Which baselines need.
    cpu_clock_step_ms = 0.0  # Unless that clock is fine. `ulimit -t` and gVisor make it coarse.

    @abstractmethod
    def place(self, files: Sequence[Path]) -> list[str]:
        """Make files of this machine readable on the device. Return their paths there."""

    @abstractmethod
    def place_tool(self, tool: Path) -> str:
        """Make a program of this machine runnable on the device. Return its path there."""

    @abstractmethod
    def run(self, launches: Sequence[Launch]) -> list[Launched]:
        """Start the processes together, and wait for them all."""

    def take_turns(self, launches: Sequence[Launch], ready: str, turn_s: float) -> list[Launched]:
        """Run one process at a time, for `turn_s` each, once all have written into `ready`.

        A device that cannot hold a process gives each a single turn.
        """
        return [self.run([launch])[0] for launch in launches]

    def choose_cores(self, cores: tuple[int, ...], count: int) -> list[int]:
        """The later are the better. The same question always gets the same answer."""
        return list(cores[-count:])

    def note_clock_step(self, seen_ms: float) -> None:
        if seen_ms > _FINE_CLOCK_MS:
            self.cpu_clock_step_ms = max(self.cpu_clock_step_ms, min(seen_ms, _COARSEST_CLOCK_MS))

    def spare_cores(self) -> int:
        """How many cores no other program wants just now. It is negative if they queue."""
        return len(self.machine.cores)

    def stolen_s(self, cores: set[int]) -> float:
        """The time so far that a virtual machine's host took from these cores, on average."""
        return 0.0

    def end_residents(self) -> None:  # noqa: B027 - only this machine keeps any
        """Free their memory. A later launch starts its resident anew."""

    def stop(self) -> None:  # noqa: B027 - without it, their time limits end them
        """Kill the processes that `run` is waiting for in another thread."""

    @contextmanager
    def tunnel(self) -> Iterator[Tunnel]:
        """Reach a server that a launch will start."""
        port = free_port()
        yield Tunnel(port, port)

    def settle(self) -> dict[str, float]:
        """Wait until the device is fit to be timed. Return readings, such as its temperature."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Undo what was done to the device."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
