"""Confidence intervals for a ratio of times. The arithmetic is on logarithms."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple

# The chance that any interval of a whole suite misses its true ratio.
SUITE_ERROR_RATE = 0.05
# A launch that met a burst of other work is far off, so this share of each end is set aside.
_TRIMMED = 0.2
# A change this close above the threshold may get either verdict. Without such a zone, no number of
# samples would settle a change that lies right on the threshold.
EITHER_WAY = 0.01
# Wider than this says nothing more, and exp() would overflow.
_MAX_HALF_WIDTH = 10.0

Change = Literal["regressed", "improved", "unchanged", "inconclusive"]


class Estimate(NamedTuple):
    centre: float
    half_width: float

    @property
    def ratio(self) -> float:
        return math.exp(self.centre)

    @property
    def interval(self) -> tuple[float, float]:
        half_width = min(self.half_width, _MAX_HALF_WIDTH)
        return math.exp(self.centre - half_width), math.exp(self.centre + half_width)

    def verdict(self, threshold: float) -> Change:
        """Each answer needs the whole interval on its side. Noise is never "unchanged"."""
        if abs(self.centre) - self.half_width > math.log1p(threshold):
            return "regressed" if self.centre > 0 else "improved"
        is_within = abs(self.centre) + self.half_width <= math.log1p(threshold + EITHER_WAY)
        return "unchanged" if is_within else "inconclusive"


def t_quantile(degrees_of_freedom: float, error_rate: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(degrees_of_freedom, error_rate / 2))


def paired_estimate(log_ratios: Sequence[float], error_rate: float) -> Estimate:
    """The trimmed mean, with the interval of Tukey and McLaughlin."""
    ordered, cut = sorted(log_ratios), int(_TRIMMED * len(log_ratios))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return Estimate(kept[0], math.inf)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    squares = statistics.variance(winsorised) * (len(ordered) - 1)
    standard_error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Estimate(statistics.fmean(kept), standard_error * t_quantile(len(kept) - 1, error_rate))


def clustered_estimate(log_ratios: Sequence[float], processes: int, error_rate: float) -> Estimate:
    """For rounds that a few processes served in turn. More rounds do not average out their luck."""
    paired = paired_estimate(log_ratios, error_rate)
    if not 0 < processes < len(log_ratios):
        return paired
    medians = [statistics.median(log_ratios[first::processes]) for first in range(processes)]
    between = paired_estimate(medians, error_rate)
    reach = between.half_width + abs(between.centre - paired.centre)
    return Estimate(paired.centre, max(paired.half_width, reach))


def unpaired_estimate(base: Sequence[float], new: Sequence[float], error_rate: float) -> Estimate:
    """The ratio of geometric means, with Welch's interval."""
    sides = [[math.log(time) for time in times] for times in (base, new)]
    centre = statistics.fmean(sides[1]) - statistics.fmean(sides[0])
    if min(map(len, sides)) < 2:
        return Estimate(centre, math.inf)
    terms = [(statistics.variance(side) / len(side), len(side) - 1) for side in sides]
    variance = sum(term for term, _ in terms)
    if variance == 0:
        return Estimate(centre, 0.0)
    degrees_of_freedom = variance**2 / sum(term**2 / freedom for term, freedom in terms)
    return Estimate(centre, math.sqrt(variance) * t_quantile(degrees_of_freedom, error_rate))
