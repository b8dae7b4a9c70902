"""What the views of a trend show of each case."""

import math
from typing import Literal, get_args

import msgspec

from iree_bench.compare.trend import CaseTrend, Step, Trend
from iree_bench.report.commands import run_again
from iree_bench.report.ratios import ratios_of
from iree_bench.report.trend_changes import Suspects, run_label, suspects_of
from iree_bench.results.runs import Label
from iree_bench.text import count, shorten

# From the worst to the least remarkable.
TrendOutcome = Literal[
    "failing",
    "slower",
    "maybe slower",
    "not measured",
    "faster",
    "maybe faster",
    "recovered",
    "no step",
    "too few runs",
    "never timed",
]
_MISSING = "It was removed, renamed or filtered out."


class TrendRow(msgspec.Struct, frozen=True):
    id: str
    outcome: TrendOutcome
    reason: str  # Why it has no present time, and since when.
    # For each run: the median in milliseconds, or the status, or None if the case is missing.
    points: list[float | str | None]
    failures: dict[int, str]  # The reasons, by position among the runs.
    steps: list[Step]
    recent: Step | None = None  # Seen in too few runs to be a step.
    suspects: list[Suspects] = []  # One for each step, and then for the recent one.
    change: float | None = None  # The ratio behind a "slower" or a "faster".
    latest_ms: float | None = None  # None unless it is still measured.
    ratios: list[str] = []  # Against its baseline or plain case, in the latest run.
    command: str = ""
    label: Label = Label("", "", "")


def trend_rows(trend: Trend) -> list[TrendRow]:
    """The worst comes first."""

    def rank(row: TrendRow) -> tuple[int, float]:
        return get_args(TrendOutcome).index(row.outcome), -abs(math.log(row.change or 1))

    return sorted((_row(trend, case) for case in trend.cases), key=rank)


def trend_headline(trend: Trend) -> str:
    steps = sum(len(case.steps) for case in trend.cases)
    found = f"{count(steps, 'step') if steps else 'No step'} in {count(len(trend.runs), 'run')}"
    lately = sum(
        bool(case.latest and case.recent and case.recent.ratio > 1) for case in trend.cases
    )
    return f"{found}; {count(lately, 'case')} may have just slowed" if lately else found


def _row(trend: Trend, case: CaseTrend) -> TrendRow:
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
    failing = [position for position in case.latest if position in failures]
    last = max(failing or case.latest or present)
    recent = case.recent if case.latest else None
    outcome: TrendOutcome
    change, reason = None, ""
    if failing:
        since = run_label(trend.runs[_first_failure(trend, case, last)])
        outcome, reason = "failing", f"Since {since}: {present[last].reason}"
    elif case.stopped is not None:
        since = run_label(trend.runs[case.stopped])
        outcome, reason = "not measured", f"Since {since}: {_why_not(trend, case, case.stopped)}"
    elif not case.latest:
        outcome, reason = "never timed", present[last].reason
    else:
        outcome, change = _movement(case)
    return TrendRow(
        case.id,
        outcome,
        reason,
        points,
        failures,
        case.steps,
        recent,
        [suspects_of(trend, case, step) for step in filter(None, [*case.steps, recent])],
        change,
        present[last].median_ms if case.latest and not failing else None,
        ratios_of(present[last]) if case.latest else [],
        run_again(trend.runs[last].results.invocation, present[last]),
        present[last].label,
    )


def _movement(case: CaseTrend) -> tuple[TrendOutcome, float | None]:
    if case.standing > 1:
        return "slower", case.standing
    if case.recent and case.recent.ratio > 1:
        return "maybe slower", case.recent.ratio
    if case.standing < 1:
        return "faster", case.standing
    if case.recent:
        return "maybe faster", case.recent.ratio
    if case.steps:
        return "recovered", None
    return "no step" if case.has_enough_runs else "too few runs", None


def _first_failure(trend: Trend, case: CaseTrend, last: int) -> int:
    """Of those in a row on that machine."""
    first = last
    for position in reversed(range(last)):
        result = case.results[position]
        if result and trend.runs[position].machine == trend.runs[last].machine:
            if result.status not in ("failed", "timeout"):
                break
            first = position
    return first


def _why_not(trend: Trend, case: CaseTrend, stopped: int) -> str:
    """As the latest whole run of that machine has it."""
    machine = trend.runs[stopped].machine
    for run, result in reversed(list(zip(trend.runs, case.results, strict=True))[stopped:]):
        if run.machine == machine and (result or run.results.complete):
            return result.reason if result else _MISSING
    return _MISSING
