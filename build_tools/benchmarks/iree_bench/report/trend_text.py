"""A trend, for the terminal."""

from collections import Counter

from rich.console import Console

from iree_bench.compare.trend import Trend
from iree_bench.report.trend_rows import TrendRow, trend_headline, trend_rows
from iree_bench.report.units import format_change, format_ms
from iree_bench.text import indent, plain, tally

_UNREMARKABLE = ("no step", "too few runs", "never timed")


def print_trend(trend: Trend, console: Console) -> None:
    rows = trend_rows(trend)
    paragraphs = ["\n".join([trend_headline(trend), *trend.notes])]
    paragraphs += [_paragraph(row) for row in rows if row.outcome not in _UNREMARKABLE]
    counts = tally(Counter(row.outcome for row in rows))
    console.print(plain("\n\n".join([*paragraphs, counts])), soft_wrap=True)


def _paragraph(row: TrendRow) -> str:
    lines = [row.reason] if row.reason else []
    for step, suspects in zip(filter(None, [*row.steps, row.recent]), row.suspects, strict=True):
        doubt = "; too few runs to be sure" if step is row.recent else ""
        lines.append(
            f"{format_ms(step.before_ms)} -> {format_ms(step.after_ms)} "
            f"({format_change(step.ratio)}) within {', '.join(suspects.ranges)}{doubt}"
        )
        lines += map(indent, suspects.remarks)
        lines += (indent(f"{purpose}: {line}") for purpose, line in suspects.commands)
    change = f" ({format_change(row.change)})" if row.change else ""
    return "\n".join([f"{row.outcome}{change}: {row.id}", *map(indent, lines)])
