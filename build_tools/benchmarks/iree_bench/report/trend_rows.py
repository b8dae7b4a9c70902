"""What the trend page shows of each case."""

import math
from typing import Literal, get_args

import msgspec

from iree_bench.compare.trend import CaseTrend, Step, Trend
from iree_bench.text import shorten

# From the worst to the least remarkable. "slower" and "faster" describe the latest step.
Outcome = Literal["failing", "slower", "faster", "no step", "never timed"]


class TrendRow(msgspec.Struct, frozen=True):
    id: str
    outcome: Outcome
    reason: str  # Why it is failing, or was never timed.
    # For each run: the median in milliseconds, or the status, or None if the case is missing.
    points: list[float | str | None]
    failures: dict[int, str]  # The reasons, by position among the runs.
    steps: list[Step]


def trend_rows(trend: Trend) -> list[TrendRow]:
    """The worst comes first."""

    def rank(row: TrendRow) -> tuple[int, float]:
        size = math.log(row.steps[-1].after_ms / row.steps[-1].before_ms) if row.steps else 0
        return get_args(Outcome).index(row.outcome), -abs(size)

    return sorted(map(_row, trend.cases), key=rank)


def _row(case: CaseTrend) -> TrendRow:
    present = {position: result for position, result in enumerate(case.results) if result}
    points: list[float | str | None] = [None] * len(case.results)
    for position, result in present.items():
        # Five digits keep the page small, and are more than it shows.
        timed = result.status == "ok"
        points[position] = float(f"{result.median_ms:.5g}") if timed else result.status
    failures = {
        position: shorten(result.reason)
        for position, result in present.items()
        if result.status in ("failed", "timeout")
    }
    attempts = [position for position, result in present.items() if result.status != "skipped"]
    outcome: Outcome
    if not attempts:
        outcome = "never timed"
    elif attempts[-1] in failures:
        outcome = "failing"
    elif case.steps:
        outcome = "slower" if case.steps[-1].after_ms > case.steps[-1].before_ms else "faster"
    else:
        outcome = "no step"
    latest = present[max(attempts or present)]
    reason = latest.reason if latest.status != "ok" else ""
    return TrendRow(case.id, outcome, reason, points, failures, case.steps)
