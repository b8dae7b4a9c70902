"""Timing one setting against another: briefly to choose, and afresh to state a gain."""

import math

from iree_bench.results.intervals import Estimate
from iree_bench.timing.stop_rules import UntilPrecise, UntilRanked

# A smaller gain is not worth a flag. Figures are logarithms of ratios.
MIN_GAIN = math.log(1.02)
FAR_SLOWER = math.log(1.3)


def screening(seconds: float) -> UntilRanked:
    return UntilRanked(seconds, MIN_GAIN, FAR_SLOWER)


def confirmation(seconds: float) -> UntilPrecise:
    return UntilPrecise(0.01, seconds, 3, precision=0.005, share_of_change=0.04, rounds_to_trust=12)


def is_faster(estimate: Estimate) -> bool:
    return estimate.centre <= -MIN_GAIN and estimate.centre + estimate.half_width < 0


def is_confirmed(estimate: Estimate) -> bool:
    return estimate.centre + estimate.half_width < -MIN_GAIN / 2
