"""Measuring two entrants against each other, for each metric."""

import itertools
import math
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from iree_bench.compare.comparison import MetricChange, Verdict
from iree_bench.compare.compile_times import compare_compiles, recipe_of
from iree_bench.compare.memory import peaks_of
from iree_bench.compare.request import DEFAULT_BUDGETS_S
from iree_bench.errors import BenchError
from iree_bench.results.intervals import paired_estimate
from iree_bench.timing.latency import start_up_ms
from iree_bench.timing.sequential import Budget, decide
from iree_bench.timing.staged import Sample, StagedCase, Trial, schedule_for
from iree_bench.timing.timer import Timer, blaming
from iree_bench.workflows.bisecting.bisection import Metric
from iree_bench.workflows.bisecting.entrants import Entrant, Trials

Purpose = Literal["ends", "search", "confirmation"]

# These are figures of the build, so the case may be for another device.
STATIC_METRICS = ("size", "compile-time")

_METHOD_TRIES = 3
_FIRST_LAUNCH_S = 0.05
_FIRST_PART_MS = 2.0
_BUDGET_S = 10.0
# While searching, an apparent change is followed up for this many budgets at most.
_SEARCH_BUDGETS = 2
# A figure that is reported is sampled on, within the budget, until its interval is this narrow.
_PRECISION = 0.02
_MORE_PAIRS = 4
_SHARPENED_ERROR_RATE = 0.005


class Effort(NamedTuple):
    threshold: float
    error_rate: float
    budget_s: float | None
    purpose: Purpose


def identity_of(entrant: Entrant, metric: Metric) -> object:
    """Two entrants for which this is equal have the same figure, and need no measuring."""
    if metric == "compile-time":
        return recipe_of(entrant.tree, entrant.record).work
    return entrant.fingerprint.module if metric == "size" else entrant.fingerprint


def measure(
    metric: Metric, pair: Sequence[Entrant], trials: Trials, effort: Effort
) -> MetricChange:
    """Raise EntrantError if one of them fails."""
    if metric == "size":
        return _sizes(pair, effort.threshold)
    if metric == "compile-time":
        recipes = [recipe_of(each.tree, each.record) for each in pair]
        return compare_compiles(recipes, effort.threshold, effort.budget_s, effort.error_rate)
    staged, tried = zip(*map(trials.of, pair), strict=True)
    if metric == "startup":
        return _paired(lambda: _start_ups(staged), effort, _BUDGET_S)
    if metric == "memory":
        if not all(trial.peak_memory_bytes for trial in tried):
            raise BenchError(
                "The case's memory was not seen: the device does not show it, or the case's tool "
                "ends too soon. Give another --metric."
            )
        return _paired(lambda: peaks_of(staged, tried), effort, _BUDGET_S)
    timer = _timer_for(staged, tried)
    change = _paired(timer.round, effort, DEFAULT_BUDGETS_S[timer.method])
    base = timer.alone_ms(0)
    return MetricChange(base, base * change.new / change.base, change.interval, change.verdict)


def _timer_for(staged: Sequence[StagedCase], trials: Sequence[Trial]) -> Timer:
    """Under load, one side can seem to wait, which rules out the precise method. So ask again."""
    for _ in range(_METHOD_TRIES):
        timer = Timer(staged, [_call_now(side, staged[side], trials[side]) for side in range(2)])
        if timer.method != "alternating" or any(each.case.threads != 1 for each in staged):
            break
    return timer


def _call_now(side: int, staged: StagedCase, trial: Trial) -> Sample:
    """The timer picks its method by these, and two trials may have met very different loads."""
    with blaming(side):
        return staged.sample(schedule_for(trial.call.best_ms, _FIRST_LAUNCH_S, _FIRST_PART_MS))


def _paired(take: Callable[[], Sequence[float]], effort: Effort, budget_s: float) -> MetricChange:
    budget_s, pairs = effort.budget_s or budget_s, list[tuple[float, float]]()
    budget = Budget(budget_s)
    limit = Budget(budget_s * _SEARCH_BUDGETS if effort.purpose == "search" else math.inf)

    def recorded() -> Iterator[tuple[float, float]]:
        for pair in budget.rounds(take):
            pairs.append(pair)
            yield pair
            if len(pairs) >= _MORE_PAIRS and limit.is_over():
                return

    rounds = recorded()
    verdict, estimate, _ = decide(rounds, effort.threshold, effort.error_rate, budget.is_over)
    is_wanted = effort.purpose == "confirmation" and verdict in ("regressed", "improved")
    while is_wanted and estimate.half_width > _PRECISION and not budget.is_over():
        list(itertools.islice(rounds, _MORE_PAIRS))
        log_ratios = [math.log(new / base) for base, new in pairs]
        estimate = paired_estimate(log_ratios, _SHARPENED_ERROR_RATE)
        verdict = estimate.verdict(effort.threshold)
    base = statistics.median(base for base, _ in pairs)
    return MetricChange(base, base * estimate.ratio, estimate.interval, verdict)


def _start_ups(staged: Sequence[StagedCase]) -> list[float]:
    """The faster of two starts each, in an order that cancels a drift."""
    order, fastest = random.sample(range(2), 2), [math.inf, math.inf]
    for side in (*order, *reversed(order)):
        with blaming(side):
            fastest[side] = min(fastest[side], start_up_ms(staged[side]))
    return fastest


def _sizes(pair: Sequence[Entrant], threshold: float) -> MetricChange:
    base, new = (each.case.contents.sizes.total for each in pair)
    verdict: Verdict = "regressed" if new > base else "improved"
    is_within = max(base, new) <= min(base, new) * (1 + threshold)
    return MetricChange(base, new, (new / base,) * 2, "unchanged" if is_within else verdict)
