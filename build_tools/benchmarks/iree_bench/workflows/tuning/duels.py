"""Timing one entrant against another: briefly to choose, and afresh to state a gain."""

import math
from collections.abc import Callable, Sequence

from iree_bench.results.intervals import Estimate, paired_estimate
from iree_bench.timing.sequential import Budget
from iree_bench.timing.staged import Sample, StagedCase
from iree_bench.timing.timer import Timer
from iree_bench.workflows.tuning.entrants import Entrant

# A smaller gain is not worth a flag. Figures are logarithms of ratios.
MIN_GAIN = math.log(1.02)
# A candidate that is this slow twice is out. Once can be a burst of other work.
FAR_SLOWER = math.log(1.3)
_SCREENING_ERROR_RATE = 0.1
_MIN_ROUNDS = 3
_MIN_ROUNDS_TO_LEAD = 5
_MAX_SCREENING_ROUNDS = 30

_CONFIRMATION_ERROR_RATE = 0.01
_CONFIRMATION_ROUNDS = 12
_CONFIRMATION_PRECISION = 0.005
_SHARE_OF_A_LARGE_GAIN = 0.04


def screen(holder: Entrant, challenger: Entrant, seconds: float) -> Estimate:
    """It stops once the answer seems clear, so the estimate is good for choosing and no more."""

    def is_enough(log_ratios: list[float], estimate: Estimate) -> bool:
        is_out = len(log_ratios) > 1 and min(log_ratios) > FAR_SLOWER
        if is_out or len(log_ratios) >= _MAX_SCREENING_ROUNDS:
            return True
        if len(log_ratios) >= _MIN_ROUNDS and (
            estimate.centre - estimate.half_width > -MIN_GAIN or max(log_ratios) < -FAR_SLOWER
        ):
            return True
        is_clear = estimate.centre + estimate.half_width < -MIN_GAIN / 2
        return len(log_ratios) >= _MIN_ROUNDS_TO_LEAD and is_clear

    sides = holder, challenger
    staged, calls = [side.staged for side in sides], [side.trial.call for side in sides]
    return duel(staged, calls, seconds, _SCREENING_ERROR_RATE, is_enough)


def is_faster(estimate: Estimate) -> bool:
    return estimate.centre <= -MIN_GAIN and estimate.centre + estimate.half_width < 0


def confirm(plain: Entrant, winner: Entrant, seconds: float) -> Estimate:
    """It stops when the interval is narrow, and never because that has just cleared the bar."""

    def is_enough(log_ratios: list[float], estimate: Estimate) -> bool:
        wanted = max(_CONFIRMATION_PRECISION, _SHARE_OF_A_LARGE_GAIN * abs(estimate.centre))
        return len(log_ratios) >= _CONFIRMATION_ROUNDS and estimate.half_width <= wanted

    staged, calls = [plain.staged, winner.staged], [plain.trial.call, winner.trial.call]
    return duel(staged, calls, seconds, _CONFIRMATION_ERROR_RATE, is_enough)


def is_confirmed(estimate: Estimate) -> bool:
    return estimate.centre + estimate.half_width < -MIN_GAIN / 2


def duel(
    staged: Sequence[StagedCase],
    calls: Sequence[Sample],
    seconds: float,
    error_rate: float,
    is_enough: Callable[[list[float], Estimate], bool],
) -> Estimate:
    """The second's time over the first's. Raise EntrantError if one of the two fails."""
    staged[0].station.device.settle()
    budget, timer, log_ratios = Budget(seconds), Timer(staged, calls), []
    for first, second in budget.rounds(timer.round):
        log_ratios.append(math.log(second / first))
        estimate = paired_estimate(log_ratios, error_rate)
        if is_enough(log_ratios, estimate) or (len(log_ratios) >= _MIN_ROUNDS and budget.is_over()):
            break
    return estimate
