"""A profile, for the terminal."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from iree_bench.report import profile as view
from iree_bench.text import count, shorten, some_of
from iree_bench.workflows.profiling.profile import Layer, Profile, Times

_MOST_LAYERS = 10
_LONGEST_NAME, _LONGEST_LINE = 64, 80


def print_profile(it: Profile, console: Console) -> None:
    def say(*lines: str) -> None:
        console.print(*lines, sep="\n", soft_wrap=True)

    say(f"{view.headline(it)}.", view.totals(it), "")
    layers = [(_described(layer), layer) for layer in it.layers[:_MOST_LAYERS]]
    if rest := it.layers[_MOST_LAYERS:]:
        layers.append((count(len(rest), "more row"), _summed(rest)))
    console.print(_table("Layer", layers, view.layer_columns(it)))
    say("")
    operators = [
        (f"{each.op} ({each.layers:,})" if each.layers else each.op, each)
        for each in it.operators
        if each.ms or each.baseline_ms
    ]
    console.print(_table("Operator", operators, view.time_columns(it)))
    say("", *view.method(it), *(f"Note: {note}" for note in it.notes))
    ending = [view.about_alone(it), *(f"{why}: {line}" for why, line in view.next_commands(it))]
    say("", *filter(None, ending))


def _described(layer: Layer) -> str:
    """A long name keeps its end, where the names of one model differ."""
    name = layer.name if len(layer.name) <= _LONGEST_NAME else f"...{layer.name[-_LONGEST_NAME:]}"
    if not layer.nodes:
        return name
    others = view.companions(layer)
    fused = f" (with {some_of(others, 2)})" if others else ""
    return f"{name}\n  {shorten(f'{layer.op} {layer.shapes}'.strip() + fused, _LONGEST_LINE)}"


def _summed(rows: Sequence[Any]) -> Layer:
    return Layer(
        name="",
        ms=None if rows[0].ms is None else sum(row.ms for row in rows),
        baseline_ms=None if rows[0].baseline_ms is None else sum(r.baseline_ms for r in rows),
        share=sum(row.share for row in rows),
    )


def _table(heading: str, rows: Sequence[tuple[str, Times]], columns: view.Columns) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(heading, overflow="fold")
    for name in columns:
        table.add_column(name, justify="right", no_wrap=True)
    for label, row in rows:
        table.add_row(Text(label), *(Text(cell(row)) for cell in columns.values()))
    return table
