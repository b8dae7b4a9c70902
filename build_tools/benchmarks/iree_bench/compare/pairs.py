"""Timing the two sides of one case so that both meet the same noise."""

import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

from iree_bench.compare.comparison import CaseComparison, DispatchChange, Method
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.compare.request import DEFAULT_BUDGETS_S, DEFAULT_THRESHOLDS
from iree_bench.compare.sequential import Decision, decide
from iree_bench.run.cases import CaseError
from iree_bench.run.staged import Sample, StagedCase, schedule_for

# Short launches give many pairs, and leave the machine little time to change within one.
_LAUNCH_S: dict[Method, float] = {"shared core": 0.08, "alternating": 0.03}
_MAX_LAUNCH_S = 0.5
_MIN_PAIRS = 2
# The rest of the budget is kept for finding the dispatches of a regression.
_SAMPLING_SHARE = 0.9
_DISPATCH_LAUNCHES = 3
# One side waits for more than a third of its time, relative to the other.
_UNLIKE_UTILISATION = 1.5
_UTILISATION_TRIES = 4

BASE, NEW = 0, 1


class BaseFailedError(CaseError):
    """It was the base's side that failed."""


@contextmanager
def _on_side(side: int) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        if side == BASE:
            raise BaseFailedError(str(error), error.status) from error
        raise


class Pair:
    """`calls` are each side's first figures, from a launch by itself."""

    def __init__(self, staged: list[StagedCase], calls: list[Sample]) -> None:
        self._staged = staged
        self._calls = calls
        self._started = time.monotonic()
        self._device = staged[NEW].station.device
        self._schedule = schedule_for(max(c.wall_ms for c in calls), _LAUNCH_S["alternating"])
        self._start_up_s = _MAX_LAUNCH_S
        self._times: tuple[list[float], list[float]] = ([], [])
        self._method: Method = "shared core" if self._can_share_a_core() else "alternating"

    def compare(
        self, threshold: float | None, budget_s: float | None, error_rate: float
    ) -> CaseComparison:
        threshold = DEFAULT_THRESHOLDS[self._method] if threshold is None else threshold
        budget_s = budget_s or DEFAULT_BUDGETS_S[self._method]
        decision = decide(self._pairs(budget_s * _SAMPLING_SHARE), threshold, error_rate)
        # On a shared core the samples give a ratio, but not the time of a call by itself.
        is_shared = self._method == "shared core"
        base_ms = self._calls[BASE].best_ms if is_shared else statistics.median(self._times[BASE])
        new_ms = base_ms * decision.estimate.ratio
        return CaseComparison(
            id=self._staged[NEW].case.id,
            verdict=decision.verdict,
            reason=self._reason(decision, threshold, budget_s),
            ratio=decision.estimate.ratio,
            interval=decision.estimate.interval,
            threshold=threshold,
            method=self._method,
            base_ms=base_ms,
            new_ms=new_ms,
            base_samples_ms=self._times[BASE],
            new_samples_ms=self._times[NEW],
            dispatches=self._blame(base_ms, new_ms) if decision.verdict == "regressed" else [],
            seconds=time.monotonic() - self._started,
        )

    def _can_share_a_core(self) -> bool:
        if not all(s.case.threads == 1 and s.times_itself and s.cores for s in self._staged):
            return False
        # Sharing compares CPU time, which misses time spent waiting. A side that only seems to
        # wait, because something else took the core, will not do so every time.
        busiest = [call.cpu_ms / call.wall_ms for call in self._calls]
        for _ in range(_UTILISATION_TRIES):
            if min(busiest) * _UNLIKE_UTILISATION > max(busiest):
                return True
            idler = busiest.index(min(busiest))
            call = self._alone(idler)
            busiest[idler] = max(busiest[idler], call.cpu_ms / call.wall_ms)
        return False

    def _alone(self, side: int) -> Sample:
        with _on_side(side):
            return self._staged[side].sample(self._schedule)

    def _pairs(self, seconds: float) -> Iterator[tuple[float, float]]:
        deadline, pair_s = self._started + seconds, 0.0
        while len(self._times[NEW]) < _MIN_PAIRS or time.monotonic() + pair_s < deadline:
            started = time.monotonic()
            for side, sample_ms in self._one_pair():
                self._times[side].append(sample_ms)
            pair_s = time.monotonic() - started
            self._adapt_schedule(pair_s)
            yield self._times[BASE][-1], self._times[NEW][-1]

    def _one_pair(self) -> list[tuple[int, float]]:
        order = random.sample([BASE, NEW], 2)
        if self._method == "alternating":
            return [(side, self._alone(side).best_ms) for side in order]
        launches = [self._staged[side].launch(self._schedule) for side in order]
        samples = []
        for side, launched in zip(order, self._device.run(launches), strict=True):
            with _on_side(side):
                samples.append((side, self._staged[side].read(launched).cpu_ms))
        return samples

    def _adapt_schedule(self, pair_s: float) -> None:
        """Where a launch is slow to start, as on a GPU or a phone, let it run for as long."""
        call_ms = statistics.median(self._times[BASE][-5:] + self._times[NEW][-5:])
        calls_s = self._schedule.iterations * self._schedule.parts * call_ms / 1000
        self._start_up_s = min(self._start_up_s, pair_s / 2 - calls_s)
        self._schedule = schedule_for(call_ms, max(_LAUNCH_S[self._method], self._start_up_s))

    def _blame(self, base_ms: float, new_ms: float) -> list[DispatchChange]:
        if not all(staged.times_itself for staged in self._staged):
            return []
        launches = 1 if self._schedule.parts == 1 else _DISPATCH_LAUNCHES
        fastest = []
        for staged in self._staged:
            runs = [staged.dispatch_times(self._schedule) for _ in range(launches)]
            # Noise only ever adds to a dispatch's time.
            fastest.append(
                {name: min(run.get(name, ms) for run in runs) for name, ms in runs[0].items()}
            )
        return blame_dispatches(fastest[BASE], fastest[NEW], base_ms, new_ms)

    def _reason(self, decision: Decision, threshold: float, budget_s: float) -> str:
        if decision.verdict != "inconclusive":
            return ""
        limit = f"{threshold * 100:g}%"
        what = (
            "Fresh samples did not confirm the change"
            if decision.is_unconfirmed
            else (f"The interval still reaches across the threshold of {limit}")
        )
        pairs = len(self._times[NEW])
        return f"{what} after {pairs} pairs. Raise --budget from {budget_s:g}, or --threshold."
