"""Timing the two sides of one case so that both meet the same noise."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from iree_bench.compare.comparison import CaseComparison, DispatchChange
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.compare.request import DEFAULT_BUDGETS_S, DEFAULT_THRESHOLDS
from iree_bench.timing.cases import CaseError
from iree_bench.timing.profiles import dispatch_times
from iree_bench.timing.sequential import Budget, Decision, decide
from iree_bench.timing.staged import Sample, StagedCase, schedule_for
from iree_bench.timing.timer import EntrantError, Timer

# The rest of the budget is kept for finding the dispatches of a regression.
_SAMPLING_SHARE = 0.9
# Where the user sets no threshold, an interval this narrow is worth waiting for.
_PRECISION = 0.02
_DISPATCH_LAUNCHES = 3
_DISPATCH_LAUNCH_S = 0.08

BASE, NEW = 0, 1


class BaseFailedError(CaseError):
    """It was the base's side that failed."""


@contextmanager
def telling_the_base_apart() -> Iterator[None]:
    try:
        yield
    except EntrantError as error:
        if error.position == BASE:
            raise BaseFailedError(str(error), error.status) from error
        raise


class Pair:
    """`calls` are each side's first figures, from a launch by itself."""

    def __init__(self, staged: list[StagedCase], calls: list[Sample]) -> None:
        self._staged = staged
        self._started = time.monotonic()
        with telling_the_base_apart():
            self._timer = Timer(staged, calls)

    def compare(
        self, threshold: float | None, budget_s: float | None, error_rate: float
    ) -> CaseComparison:
        timer = self._timer
        precision = _PRECISION if threshold is None else math.inf
        threshold = DEFAULT_THRESHOLDS[timer.method] if threshold is None else threshold
        budget_s = budget_s or DEFAULT_BUDGETS_S[timer.method]
        budget = Budget(budget_s * _SAMPLING_SHARE)
        with telling_the_base_apart():
            decision = decide(
                budget.rounds(timer.round), threshold, error_rate, budget.is_over, precision
            )
        base_ms = timer.alone_ms(BASE)
        new_ms = base_ms * decision.estimate.ratio
        is_open = decision.verdict == "inconclusive"
        return CaseComparison(
            id=self._staged[NEW].case.id,
            verdict=decision.verdict,
            reason=self._why_open(decision, threshold, budget_s) if is_open else "",
            code="noisy" if is_open else "",
            ratio=decision.estimate.ratio,
            interval=decision.estimate.interval,
            threshold=threshold,
            method=timer.method,
            base_ms=base_ms,
            new_ms=new_ms,
            base_samples_ms=timer.times[BASE],
            new_samples_ms=timer.times[NEW],
            dispatches=self._blame(base_ms, new_ms) if decision.verdict == "regressed" else [],
            seconds=time.monotonic() - self._started,
        )

    def _blame(self, base_ms: float, new_ms: float) -> list[DispatchChange]:
        fastest = []
        for staged, call_ms in zip(self._staged, (base_ms, new_ms), strict=True):
            schedule = schedule_for(call_ms, _DISPATCH_LAUNCH_S)
            launches = _DISPATCH_LAUNCHES if schedule.timed_iterations > 1 else 1
            runs = [dispatch_times(staged, schedule) for _ in range(launches)]
            if not runs[0]:
                return []
            # Noise only ever adds to a dispatch's time.
            fastest.append(
                {name: min(run.get(name, ms) for run in runs) for name, ms in runs[0].items()}
            )
        return blame_dispatches(fastest[BASE], fastest[NEW], base_ms, new_ms)

    def _why_open(self, decision: Decision, threshold: float, budget_s: float) -> str:
        what = (
            "Fresh samples did not confirm the change"
            if decision.is_unconfirmed
            else f"The interval still reaches across the threshold of {threshold * 100:g}%"
        )
        pairs = len(self._timer.times[NEW])
        return f"{what} after {pairs} pairs. Raise --budget from {budget_s:g}, or --threshold."
