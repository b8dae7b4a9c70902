"""A trend, for the terminal."""

from rich.console import Console

from iree_bench.compare.trend import Trend
from iree_bench.report.html import trend_headline
from iree_bench.report.trend_rows import trend_rows
from iree_bench.report.units import format_change, format_ms
from iree_bench.text import indent


def print_trend(trend: Trend, console: Console) -> None:
    lines = [trend_headline(trend), *trend.notes]
    for row in (row for row in trend_rows(trend) if row.outcome != "no step"):
        lines += [f"{row.outcome}: {row.id}", *[indent(row.reason)] * bool(row.reason)]
        lines += [
            f"  {format_ms(step.before_ms)} to {format_ms(step.after_ms)} "
            f"({format_change(step.after_ms / step.before_ms)}), between "
            f"{trend.runs[step.last_before].name} and {trend.runs[step.first_after].name}"
            for step in row.steps
        ]
    console.print(*lines, sep="\n", soft_wrap=True)
