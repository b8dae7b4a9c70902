"""The page of many runs."""

from collections import Counter
from collections.abc import Sequence

from iree_bench.compare.comparison import Side
from iree_bench.compare.trend import Trend
from iree_bench.report.cases_page import about_unknown_trees, render_cases_page
from iree_bench.report.commands import Command
from iree_bench.report.frame import Opening
from iree_bench.report.trend_changes import run_for_page
from iree_bench.report.trend_rows import TrendRow, trend_headline, trend_rows
from iree_bench.text import count


def render_trend_page(trend: Trend) -> str:
    rows = trend_rows(trend)
    first, last = trend.runs[0], trend.runs[-1]
    runs = [run_for_page(*run) for run in trend.runs]
    dates = dict.fromkeys(str(run["date"]) for run in (runs[0], runs[-1]) if run["date"])
    opening = Opening(
        "trend",
        trend_headline(trend),
        commands=_next_commands(rows),
        summary=[count(len(rows), "case"), " to ".join(dates)],
        notes=trend.notes,
    )
    return render_cases_page(
        opening,
        scripts=["trend_plot", "trend"],
        footnotes=about_unknown_trees([last.results]),
        sides={
            "First": Side.of_run(first.name, first.results),
            "Latest": Side.of_run(last.name, last.results),
        },
        dirty=[first.results.dirty, last.results.dirty],
        counts=Counter(row.outcome for row in rows).items(),
        data={
            "cases": rows,
            "runs": runs,
            "machines": {run.machine: str(run.results.machine) for run in trend.runs},
        },
    )


def _next_commands(rows: Sequence[TrendRow]) -> list[Command]:
    """For the worst case: those of its latest slowdown, or else the one that runs it."""
    if not rows or rows[0].outcome not in ("failing", "slower", "maybe slower"):
        return []
    worst = rows[0]
    steps = zip(filter(None, [*worst.steps, worst.recent]), worst.suspects, strict=True)
    slowdowns = [suspects.commands for step, suspects in steps if step.ratio > 1]
    if worst.outcome != "failing" and slowdowns and slowdowns[-1]:
        return slowdowns[-1]
    return [Command("Run the worst case", worst.command)]
