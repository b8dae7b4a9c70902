"""Measuring the peak memory of a case's two sides, for a gate."""

import statistics
from collections.abc import Sequence

from iree_bench.compare.comparison import MetricChange
from iree_bench.compare.pairs import telling_the_base_apart
from iree_bench.timing.sequential import Budget, decide
from iree_bench.timing.staged import StagedCase, Trial
from iree_bench.timing.timer import blaming

_BUDGET_S = 5.0


def metric_of(base: float | None, new: float | None) -> MetricChange | None:
    """One reading a side, which can be shown and cannot gate."""
    return MetricChange(base, new) if base and new else None


def measure_memory(
    staged: Sequence[StagedCase],
    trials: Sequence[Trial],
    threshold: float,
    budget_s: float | None,
    error_rate: float,
) -> MetricChange | None:
    """None where the device does not show it."""
    if not all(trial.peak_memory_bytes for trial in trials):
        return None
    rounds: list[list[float]] = []

    def take() -> list[float]:
        rounds.append(peaks_of(staged, trials))
        return rounds[-1]

    budget = Budget(budget_s or _BUDGET_S)
    with telling_the_base_apart():
        verdict, estimate, _ = decide(budget.rounds(take), threshold, error_rate, budget.is_over)
    base = statistics.median(base for base, _ in rounds)
    return MetricChange(base, base * estimate.ratio, estimate.interval, verdict)


def peaks_of(staged: Sequence[StagedCase], trials: Sequence[Trial]) -> list[float]:
    """One more launch a side. Where that ends before its memory is seen, the trial's counts."""
    peaks: list[float] = []
    for side, trial in enumerate(trials):
        with blaming(side):
            seen = staged[side].watch(trial.call).finished.peak_bytes
        peaks.append(seen or trial.peak_memory_bytes or 0)
    return peaks
