"""Sampling until the answer is clear, without the false alarms that stopping early invites.

The data are looked at only after set numbers of pairs, and each look gets an equal part of the
case's error rate. So the intervals of all looks hold together, whichever one ends the sampling.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from iree_bench.compare.comparison import Verdict
from iree_bench.compare.intervals import Estimate, paired_estimate

_LOOKS = (3, 6, 10, 15, 22, 32, 48, 72, 110, 170, 270, 450)
_MIN_FRESH_PAIRS = 3
_CONFIRMATION_ERROR_RATE = 0.05


class Decision(NamedTuple):
    verdict: Verdict
    estimate: Estimate
    # A change that showed, but that fresh samples did not confirm in time.
    is_unconfirmed: bool = False


def decide(pairs: Iterable[tuple[float, float]], threshold: float, error_rate: float) -> Decision:
    """Take pairs of base and new times until they decide, or until there are no more."""
    log_ratios: list[float] = []
    first_seen: dict[Verdict, int] = {}

    def look() -> Decision:
        estimate = paired_estimate(log_ratios, error_rate / len(_LOOKS))
        verdict = estimate.verdict(threshold)
        if verdict not in ("regressed", "improved"):
            return Decision(verdict, estimate)
        fresh = log_ratios[first_seen.setdefault(verdict, len(log_ratios)) :]
        if len(fresh) >= _MIN_FRESH_PAIRS:
            again = paired_estimate(fresh, _CONFIRMATION_ERROR_RATE)
            if again.verdict(0) == verdict:
                return Decision(verdict, estimate)
        return Decision("inconclusive", estimate, is_unconfirmed=True)

    for base, new in pairs:
        log_ratios.append(math.log(new / base))
        if len(log_ratios) in _LOOKS:
            decision = look()
            if decision.verdict != "inconclusive" or len(log_ratios) == _LOOKS[-1]:
                return decision
    # The time ran out between two looks. This one takes the place of the next.
    return look()
