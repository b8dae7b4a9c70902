"""The timer: it launches two or more cases so that they meet the same noise."""

import dataclasses
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from iree_bench.devices.base import Launch, Launched
from iree_bench.timing.cases import CaseError
from iree_bench.timing.staged import REPORT, Sample, Schedule, StagedCase, schedule_for

TimerMethod = Literal["shared core", "taking turns", "alternating"]

# Short launches give many samples, each with a new memory layout.
_LAUNCH_S: dict[TimerMethod, float] = {
    "shared core": 0.09,
    "taking turns": 0.2,
    "alternating": 0.03,
}
_MAX_LAUNCH_S = 0.5
# A launch times itself in parts of about this length. Most of a turn's parts must fit inside it.
_PART_MS: dict[TimerMethod, float] = {"shared core": 4.0, "taking turns": 1.0, "alternating": 5.0}
_MIN_TURN_S = 0.012
_MAX_TURN_S = 0.3
_CALLS_IN_A_TURN = 4
_MIN_TURNS = 3
# Beside a baseline, a third turn made the ratio of slow calls no sharper, and the wait longer.
_MIN_BASELINE_TURNS = 2
# A fast case runs for as long as a slow one, unless that takes this many times as long.
_MOST_STRETCH = 4
# One side waits for more than a third of its time, relative to the other.
_UNLIKE_UTILISATION = 1.5
_UTILISATION_TRIES = 4


class EntrantError(CaseError):
    """One of the timer's cases failed. `position` says which."""

    def __init__(self, position: int, error: CaseError) -> None:
        super().__init__(str(error), error.status)
        self.position = position


@contextmanager
def blaming(position: int) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        raise EntrantError(position, error) from error


class Timer:
    """`calls` are the cases' first figures, each from a warm launch by itself."""

    def __init__(self, staged: Sequence[StagedCase], calls: Sequence[Sample]) -> None:
        self._staged = staged
        self._calls = calls
        self._device = staged[0].station.device
        self._start_up_s: float | None = None
        self.times: list[list[float]] = [[] for _ in staged]
        self._typical_ms = [[call.wall_ms] for call in calls]  # To plan launches by.
        is_one_thread = all(s.times_itself and s.case.threads == 1 and s.cores for s in staged)
        # Other programs interrupt a long call more surely than a short one. CPU time is fair.
        self._by_cpu_time = is_one_thread and self._wait_alike()
        self.method = self._choose_method(is_one_thread=is_one_thread)

    def round(self) -> list[float]:
        """Launch each case once, in random order. Return each one's milliseconds for a call."""
        started, schedules, cores = time.monotonic(), self._schedules(), self._random_core()
        order = random.sample(range(len(self._staged)), len(self._staged))
        launches = [self._staged[position].launch(schedules[position]) for position in order]
        launches = [dataclasses.replace(each, cores=cores or each.cores) for each in launches]
        samples = {}
        for position, launched in zip(order, self._run(launches), strict=True):
            with blaming(position):
                samples[position] = self._staged[position].read(launched)
        for position, sample in samples.items():
            is_shared = self.method == "shared core"
            self.times[position].append(sample.cpu_ms if self._by_cpu_time else sample.best_ms)
            self._typical_ms[position].append(sample.cpu_ms if is_shared else sample.wall_ms)
        calls_s = sum(map(_seconds_of, schedules, self._call_ms()))
        start_up_s = (time.monotonic() - started - calls_s) / len(launches)
        self._start_up_s = min(self._start_up_s or _MAX_LAUNCH_S, start_up_s)
        return [times[-1] for times in self.times]

    def alone_ms(self, position: int) -> float:
        """A call's time. Sharing a core's caches adds to it, and so does a busy machine."""
        typical_ms = statistics.median(self.times[position])
        if self.method == "shared core":
            return min(typical_ms, self._calls[position].best_ms)
        return typical_ms

    def _choose_method(self, *, is_one_thread: bool) -> TimerMethod:
        if not all(staged.times_itself for staged in self._staged):
            return "alternating"
        # Another tool starts at another pace, and the two would not be timed together.
        is_one_tool = len({staged.case.tool for staged in self._staged}) == 1
        if is_one_tool and is_one_thread:
            return "shared core" if self._by_cpu_time else "alternating"
        return "taking turns" if self._turn_s() <= _MAX_TURN_S else "alternating"

    def _wait_alike(self) -> bool:
        """CPU time misses waiting. A case that only lost its core will not do so every time."""
        busiest = [call.utilisation for call in self._calls]
        for _ in range(_UTILISATION_TRIES):
            if min(busiest) * _UNLIKE_UTILISATION > max(busiest):
                return True
            idler = busiest.index(min(busiest))
            schedule = schedule_for(self._calls[idler].wall_ms, _LAUNCH_S["alternating"])
            with blaming(idler):
                again = self._staged[idler].sample(schedule)
            busiest[idler] = max(busiest[idler], again.utilisation)
        return False

    def _run(self, launches: list[Launch]) -> list[Launched]:
        if self.method == "alternating":
            return [self._device.run([launch])[0] for launch in launches]
        # Each gets only its share of the time.
        launches = [
            dataclasses.replace(launch, timeout_s=launch.timeout_s * len(launches))
            for launch in launches
        ]
        if self.method == "shared core":
            return self._device.run(launches)
        # The tool begins its report once the module is loaded, just before the first call.
        return self._device.take_turns(launches, REPORT, self._turn_s())

    def _call_ms(self) -> list[float]:
        return [statistics.median_low(times[-5:]) for times in self._typical_ms]

    def _turn_s(self) -> float:
        return max(_MIN_TURN_S, _CALLS_IN_A_TURN * max(self._call_ms()) / 1000)

    def _schedules(self) -> list[Schedule]:
        """Where a launch is slow to start, as on a GPU or a phone, let it run for as long."""
        calls_ms, part_ms = self._call_ms(), _PART_MS[self.method]
        # A baseline's slow start is that of Python, and says nothing of the device.
        has_baseline = any(staged.case.is_baseline for staged in self._staged)
        seconds = max(_LAUNCH_S[self.method], 0 if has_baseline else self._start_up_s or 0)
        if self.method == "taking turns":
            turns = _MIN_BASELINE_TURNS if has_baseline else _MIN_TURNS
            seconds = max(seconds, turns * self._turn_s())
        own = [schedule_for(ms, seconds, part_ms) for ms in calls_ms]
        if self.method == "alternating":
            return own
        own_s = list(map(_seconds_of, own, calls_ms))
        return [
            schedule_for(ms, min(max(own_s), _MOST_STRETCH * length_s), part_ms)
            for ms, length_s in zip(calls_ms, own_s, strict=True)
        ]

    def _random_core(self) -> list[int]:
        """Cores that look alike can differ, so one thread does not stay on one of them."""
        cores = self._staged[0].cores
        if len(cores) != 1 or any(staged.cores != cores for staged in self._staged):
            return []
        cluster = next(c for c in self._device.machine.clusters if cores[0] in c)
        return [random.choice(cluster)]


def _seconds_of(schedule: Schedule, call_ms: float) -> float:
    return schedule.iterations * schedule.parts * call_ms / 1000
