"""One case's nights on the simulated device. A kept build is only its true time."""

import itertools

from iree_bench.compare.alerts import (
    IDENTICAL,
    MetricJudge,
    NotComparedError,
    Tonight,
    hold_duel,
    rule_for_time,
)
from iree_bench.results.history import TIME, KeptBuild, Origin, Watch


class SimulatedCase:
    def __init__(self, device, anchor_ms=1.0, *, cases=1, threads=1, threshold=None):
        self._device, self._threads = device, threads
        self._rule = rule_for_time(0.05 / cases, threshold, None)
        self._names = map(str, itertools.count(1))
        self._times = {"0": anchor_ms}
        self._machine = "one"
        self._entrants = [
            device.entrant(lambda side=side: self._ms(side), threads=threads) for side in (0, 1)
        ]
        self.anchor, self.watch = KeptBuild("", "0", "0"), Watch("0")
        self.doubts, self.unfit = [], set()

    def night(self, ms, machine="one", same_as=None):
        """Its new alert, if any. `ms` may be a time for each machine."""
        run, self._machine = next(self._names), machine
        self._times[run] = ms

        def duel(kept, metric, rule):
            if kept.run in self.unfit:
                raise NotComparedError("it lacks avx512f")
            if kept.run == same_as:
                return IDENTICAL
            self._sides = kept.run, run
            return hold_duel(*self._entrants, metric, rule)

        tonight = Tonight(
            "M/a", Origin(run), machine, Origin, duel, lambda _: KeptBuild("", run, run)
        )
        judge = MetricJudge(tonight, TIME, self._rule, self.anchor)
        self.watch, self.doubts = judge.judged(self.watch), judge.doubts
        self._device.launches.clear()
        alert = self.watch.slowdown and self.watch.slowdown.alert
        return alert if alert and alert.first_bad.run == run else None

    def alerts(self, times):
        """The nights with one, counted from 1."""
        return [number for number, ms in enumerate(times, 1) if self.night(ms)]

    _sides = ("0", "0")

    def _ms(self, side):
        ms = self._times[self._sides[side]]
        return ms[self._machine] if isinstance(ms, dict) else ms
