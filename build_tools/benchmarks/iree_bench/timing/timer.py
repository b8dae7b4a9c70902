"""The reader of latency: it launches cases so that they meet the same noise."""

import dataclasses
import math
import random
import statistics
import time
from collections.abc import Sequence

from iree_bench.devices.base import Launch, Launched
from iree_bench.timing.admission import Entrant
from iree_bench.timing.readers import Reader, TimerMethod, blaming
from iree_bench.timing.schedules import Schedule, schedule_for
from iree_bench.timing.staged import REPORT

# Short launches give many samples, each with a new memory layout.
_LAUNCH_S: dict[TimerMethod, float] = {
    "shared core": 0.09,
    "taking turns": 0.2,
    "alternating": 0.03,
}
_MAX_LAUNCH_S = 0.5
# A launch times itself in parts of about this length. Most of a turn's parts must fit inside it.
_PART_MS: dict[TimerMethod, float] = {"shared core": 4.0, "taking turns": 1.0, "alternating": 5.0}
# In steps of a coarse CPU clock. Rounding then moves a launch's reading by about 0.7%.
_STEPS_IN_A_PART, _STEPS_IN_A_LAUNCH = 8, 64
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
_UTILISATION_TRIES = 8


class Timer(Reader):
    """A case's time is the median, over its launches, of a launch's typical call.

    A round gives the readings that make the sharpest ratio. With `launch_s`, it gives the times
    themselves, from launches of that length, and the cases never share a core's caches.
    """

    def __init__(self, entrants: Sequence[Entrant], launch_s: float | None = None) -> None:
        self._entrants = entrants
        self._launch_s = launch_s
        self._device = entrants[0].station.device
        self._start_up_s: float | None = None
        self._times: list[list[float]] = [[] for _ in entrants]
        staged = [each.staged for each in entrants]
        is_one_thread = all(s.times_itself and s.case.threads == 1 and s.cores for s in staged)
        # Another tool starts at another pace, and the two would not be timed together.
        can_share = is_one_thread and len({each.case.tool for each in entrants}) == 1
        # Other programs interrupt a long call more surely than a short one. CPU time is fair.
        self._by_cpu_time = is_one_thread and len(entrants) > 1 and self._wait_alike()
        self.method = self._choose_method(can_share=can_share and not launch_s)
        # What a shared machine can tell apart. A busy moment must not loosen a gate.
        self.threshold, self.budget_s = (0.01, 10.0) if can_share else (0.05, 30.0)
        if self._device.cpu_clock_step_ms:  # Its launches are three times as long.
            self.budget_s = 30.0

    def round(self) -> list[float]:
        """Launch each case once, in random order. Return each one's milliseconds for a call."""
        started, schedules = time.monotonic(), self.schedules()
        order = random.sample(range(len(self._entrants)), len(self._entrants))
        resident = len(self._times[0]) if self.may_reuse_processes else None
        launches = [
            self._entrants[at].staged.launch(schedules[at], resident=resident) for at in order
        ]
        readings = [0.0] * len(order)
        turn_ms = self._turn_s() * 1000 if self.method == "taking turns" else math.inf
        for position, launched in zip(order, self._run(launches), strict=True):
            with blaming(position):
                sample = self._entrants[position].staged.read(launched, turn_ms)
            # A coarse clock gives no CPU time at all to a launch that fell between two ticks.
            typical = sample.cpu_ms if self._by_cpu_time and sample.cpu_ms else sample.wall_ms
            self._times[position].append(typical)
            readings[position] = typical if self._by_cpu_time or self._launch_s else sample.best_ms
        calls_s = sum(map(_seconds_of, schedules, self._call_ms()))
        start_up_s = (time.monotonic() - started - calls_s) / len(launches)
        self._start_up_s = min(self._start_up_s or _MAX_LAUNCH_S, start_up_s)
        return readings

    def processes(self, position: int) -> int:
        return self._entrants[position].staged.residents if self.may_reuse_processes else 0

    def figure(self, position: int, readings: Sequence[float]) -> float:
        typical_ms = statistics.median(self._times[position])
        if self.method == "shared core":  # Sharing the core's caches adds to it.
            return min(typical_ms, self._entrants[position].trial.call.wall_ms)
        return typical_ms

    def schedules(self) -> list[Schedule]:
        calls_ms, seconds = self._call_ms(), self._launch_s or _LAUNCH_S[self.method]
        part_ms = _PART_MS[self.method]
        has_baseline = any(each.case.is_baseline for each in self._entrants)
        # Where a launch is slow to start, as on a GPU or a phone, let it run for as long. A
        # baseline's slow start is that of Python, and says nothing of the device.
        if not (has_baseline or self._launch_s):
            seconds = max(seconds, self._start_up_s or 0)
        if self._by_cpu_time and (step_ms := self._device.cpu_clock_step_ms):
            part_ms = max(part_ms, _STEPS_IN_A_PART * step_ms)
            seconds = max(seconds, _STEPS_IN_A_LAUNCH * step_ms / 1000)
        if self.method == "alternating":
            return [
                schedule_for(ms, seconds, None if self._launch_s else part_ms) for ms in calls_ms
            ]
        if self.method == "taking turns":
            turns = _MIN_BASELINE_TURNS if has_baseline else _MIN_TURNS
            seconds = max(seconds, turns * self._turn_s())
        own_s = [_seconds_of(schedule_for(ms, seconds, part_ms), ms) for ms in calls_ms]
        return [
            schedule_for(ms, min(max(own_s), _MOST_STRETCH * length_s), part_ms)
            for ms, length_s in zip(calls_ms, own_s, strict=True)
        ]

    def _choose_method(self, *, can_share: bool) -> TimerMethod:
        if len(self._entrants) == 1 or not all(e.staged.times_itself for e in self._entrants):
            return "alternating"
        if can_share:
            return "shared core" if self._by_cpu_time else "alternating"
        # A framework feeds a GPU from Python, so a stop costs it more than it costs IREE.
        if any(e.case.is_baseline and e.case.is_on_gpu for e in self._entrants):
            return "alternating"
        needed = sum(each.trial.peak_memory_bytes or 0 for each in self._entrants)
        is_crowded = 0 < self._device.machine.memory_bytes < 2 * needed
        return "alternating" if is_crowded or self._turn_s() > _MAX_TURN_S else "taking turns"

    def _wait_alike(self) -> bool:
        """CPU time misses waiting. A case that only lost its core will not do so every time."""
        busiest = [each.trial.call.utilisation for each in self._entrants]
        for _ in range(_UTILISATION_TRIES):
            if min(busiest) * _UNLIKE_UTILISATION > max(busiest):
                break
            idler = busiest.index(min(busiest))
            schedule = schedule_for(self._call_ms()[idler], _LAUNCH_S["alternating"], 2.0)
            with blaming(idler):
                again = self._entrants[idler].staged.sample(schedule)
            busiest[idler] = max(busiest[idler], again.utilisation)
        return min(busiest) * _UNLIKE_UTILISATION > max(busiest)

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
        """To plan launches by."""
        pairs = zip(self._entrants, self._times, strict=True)
        return [statistics.median_low([e.trial.call.wall_ms, *times][-5:]) for e, times in pairs]

    def _turn_s(self) -> float:
        return max(_MIN_TURN_S, _CALLS_IN_A_TURN * max(self._call_ms()) / 1000)


def _seconds_of(schedule: Schedule, call_ms: float) -> float:
    return schedule.iterations * schedule.parts * call_ms / 1000
