"""Sampling until the answer is clear, without the false alarms that stopping early invites.

The data are looked at only after set numbers of pairs, and each look gets an equal part of the
case's error rate. So the intervals of all looks hold together, whichever one ends the sampling.
A change that one of those looks shows is then confirmed by fresh pairs, on a count of their own.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from iree_bench.results.intervals import Change, Estimate, paired_estimate

_LOOKS = (3, 6, 10, 15, 22, 32, 48, 72, 110, 170, 270, 450)
_MIN_PAIRS = 2
_MIN_FRESH_PAIRS = 3
_CONFIRMATION_ERROR_RATE = 0.05
# A change that seems this far past the threshold is followed up, whatever the budget.
APPARENT = 0.02
# No noise that both sides meet moves every pair by this factor, so two pairs can show it.
_HUGE = 1.5


class Decision(NamedTuple):
    verdict: Change
    estimate: Estimate
    # A change that showed, but that fresh samples did not confirm in time.
    is_unconfirmed: bool = False


class Budget:
    """It is over once another round, as long as the last, would not fit."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._round_s = 0.0

    def rounds(self, take: Callable[[], Sequence[float]]) -> Iterator[Sequence[float]]:
        while True:
            started = time.monotonic()
            readings = take()
            self._round_s = time.monotonic() - started
            yield readings

    def is_over(self) -> bool:
        return time.monotonic() + self._round_s >= self._deadline


def decide(
    pairs: Iterable[tuple[float, float]],
    threshold: float,
    error_rate: float,
    is_over_budget: Callable[[], bool] = lambda: False,
    precision: float = math.inf,
    apparent: float = APPARENT,
) -> Decision:
    """Take pairs of base and new figures until they decide, or until there are no more.

    The budget ends the search for a small change. An apparent one is confirmed or refuted.
    Within the budget, an unchanged figure is sampled until its half-width is `precision`.
    """
    log_ratios: list[float] = []
    first_seen: dict[Change, int] = {}

    def so_far() -> Decision:
        estimate = paired_estimate(log_ratios, error_rate / len(_LOOKS))
        return Decision(estimate.verdict(threshold), estimate)

    def is_confirmed(verdict: Change) -> bool:
        fresh = log_ratios[first_seen.get(verdict, len(log_ratios)) :]
        if len(fresh) < _MIN_FRESH_PAIRS:
            return False
        return paired_estimate(fresh, _CONFIRMATION_ERROR_RATE).verdict(0) == verdict

    def look() -> Decision:
        seen = so_far()
        if seen.verdict not in ("regressed", "improved") or is_confirmed(seen.verdict):
            return seen
        first_seen.setdefault(seen.verdict, len(log_ratios))
        return Decision("inconclusive", seen.estimate, is_unconfirmed=True)

    decision = unchanged = None
    for base, new in pairs:
        log_ratios.append(math.log(new / base))
        if len(log_ratios) in _LOOKS:
            decision = look()
            is_vague = decision.verdict == "unchanged" and decision.estimate.half_width > precision
            unchanged = decision if is_vague else unchanged
            is_clear = decision.verdict != "inconclusive" and not is_vague
            if is_clear or len(log_ratios) == _LOOKS[-1]:
                return decision
        # This can only end in a change that a look has shown, so it costs no error rate.
        is_due = any(len(log_ratios) - at in _LOOKS for at in first_seen.values())
        if is_due and is_confirmed((seen := so_far()).verdict):
            return seen
        if len(log_ratios) >= _MIN_PAIRS and is_over_budget():
            estimate = paired_estimate(log_ratios, error_rate)
            verdict = estimate.verdict(threshold)
            if verdict in ("regressed", "improved") and _is_huge(log_ratios, threshold):
                return Decision(verdict, estimate)
            is_apparent = abs(estimate.centre) > math.log1p(threshold + apparent)
            if not is_apparent and not (decision and decision.is_unconfirmed):
                break
    # The sampling ended between two looks. This one takes the place of the next.
    decision = look()
    return unchanged if unchanged and decision.verdict == "inconclusive" else decision


def _is_huge(log_ratios: list[float], threshold: float) -> bool:
    limit = math.log(_HUGE * (1 + threshold))
    return min(log_ratios) > limit or max(log_ratios) < -limit
