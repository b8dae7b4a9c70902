"""What every page shares: one self-contained file that opens with its answer and a command."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from iree_bench.report.commands import Command
from iree_bench.report.rendering import render

Tone = Literal["good", "bad", "unsure", "plain"]


class Opening(NamedTuple):
    """The top of a page, in the order in which it is shown."""

    kind: str  # Such as "run", which makes the page an "IREE benchmark run".
    answer: str  # One sentence.
    tone: Tone = "plain"
    lead: str = ""  # What a reader needs beside the answer.
    commands: Sequence[Command] = ()  # What to do next. Each gets a Copy button.
    summary: Sequence[str] = ()  # Short facts for one line. Empty ones are left out.
    notes: Sequence[str] = ()  # Reasons for doubt.


def render_page(template: str, opening: Opening, **values: object) -> str:
    """`template` extends frame.html.j2, which lists the blocks to fill."""
    return render(template, opening=opening, **values)


def format_moment(created: str) -> str:
    """A time in ISO 8601, for a reader."""
    return created.replace("T", " ", 1).replace("+00:00", " UTC")
