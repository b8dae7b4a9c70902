"""What a search had no time for, and the budget that it would need."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from iree_bench.text import count
from iree_bench.workflows.tuning.clock import LIMITS_IN_A_BUDGET, MOST_SHARE
from iree_bench.workflows.tuning.outcome import Tried

_ROUNDED_TO_S = 10
_LEAST_RAISE = 1.5  # An estimate that the present budget would do has been proved wrong.


class Pace(NamedTuple):
    """What the steps of a search took, or are expected to."""

    start_s: float  # Until the first candidate's build.
    each_s: float
    batch_size: int
    limit_s: float | None  # For a compile, unless the user set one.


class Shortfall(NamedTuple):
    notes: list[str]
    needed_budget_s: float | None


def shortfall_of(
    tried: Sequence[Tried], pace: Pace, budget_s: float, *, is_exhausted: bool
) -> Shortfall:
    """`is_exhausted` says that the agenda came to its end."""
    untried, late = (sum(t.fate == fate for t in tried) for fate in ("not tried", "timeout"))
    notes, needed_s = [], 0.0
    if late:
        advice = "Raise --compile-timeout or --budget."
        if pace.limit_s:
            needed_s = _raised(budget_s, 2 * pace.limit_s * LIMITS_IN_A_BUDGET)
            advice = f"For at least twice as long a compile, give --budget {needed_s:g}."
        notes.append(f"{count(late, 'build')} ran out of time, and may only be slow. {advice}")
    if not is_exhausted:
        turns = sum(each.fate not in ("plain", "skipped") for each in tried)
        all_s = _budget_for(turns + pace.batch_size, pace, budget_s)
        needed_s = max(needed_s, all_s)
        what = f"with {count(untried, 'candidate')} not tried"
        advice = f"It needs about --budget {all_s:g}"
        if untried == turns > pace.batch_size:
            first_s = _budget_for(pace.batch_size, pace, budget_s)
            advice += f", or {first_s:g} to time the first" if first_s < all_s else ""
        notes.append(
            f"The budget ended {what if untried else 'before every combination was tried'}. "
            f"{advice}. What was compiled is kept."
        )
    return Shortfall(notes, needed_s or None)


def _budget_for(turns: int, pace: Pace, budget_s: float) -> float:
    return _raised(budget_s, (pace.start_s + turns * pace.each_s) / (1 - MOST_SHARE))


def _raised(budget_s: float, seconds: float) -> float:
    return _ROUNDED_TO_S * math.ceil(max(seconds, _LEAST_RAISE * budget_s) / _ROUNDED_TO_S)
