"""Where the marks of a bisection's plot go. Places are percentages, so that text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from iree_bench.report.units import format_change
from iree_bench.workflows.bisecting.bisection import Revision, RevisionStep

_TICKS = 4
# The share of the width that a label needs, on a narrow screen too.
_LABEL_WIDTH = 14
_HEADROOM = 1.12


class Mark(NamedTuple):
    x: float
    y: float
    text: str


class Band(NamedTuple):
    x: float
    width: float
    text: str  # Empty if it would overlap that of a larger step.
    is_worse: bool


class Plot(NamedTuple):
    points: list[Mark]
    ticks: list[Mark]
    labels: list[Mark]
    skipped: list[Mark]
    steps: list[Band]


def plot_of(
    revisions: Sequence[Revision],
    values: Mapping[str, float],
    steps: Sequence[RevisionStep],
    skipped: Mapping[str, str],
    format_value: Callable[[float], str],
) -> Plot | None:
    if not values:
        return None
    labels = {revision.name: revision.label for revision in revisions}
    x = {name: round(100 * n / (len(labels) - 1), 3) for n, name in enumerate(labels)}
    tick = _round_up(max(values.values()) / _TICKS)
    top = max(values.values()) * _HEADROOM

    def y(value: float) -> float:
        return round(100 * (1 - value / top), 3)

    largest_first = sorted(steps, key=lambda step: -abs(math.log(step.ratio)))
    afters = [step.after for step in largest_first]
    named = _spaced([revisions[0].name, revisions[-1].name, *afters, *values], x)
    figured = _spaced(afters, x)
    return Plot(
        [Mark(x[name], y(v), f"{labels[name]}: {format_value(v)}") for name, v in values.items()],
        [
            Mark(0, y(n * tick), format_value(n * tick) if n else "0")
            for n in range(int(top / tick) + 1)
        ],
        [Mark(x[name], 100, labels[name]) for name in named],
        [Mark(x[name], 100, f"{labels[name]}: {reason}") for name, reason in skipped.items()],
        [
            Band(
                x[step.before],
                round(x[step.after] - x[step.before], 3),
                format_change(step.ratio) if step.after in figured else "",
                step.ratio > 1,
            )
            for step in steps
        ],
    )


def _spaced(names: Sequence[str], x: Mapping[str, float]) -> list[str]:
    """As many as have room. The first come first."""
    kept: list[str] = []
    for name in names:
        if all(abs(x[name] - x[other]) >= _LABEL_WIDTH for other in kept):
            kept.append(name)
    return kept


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= value)
