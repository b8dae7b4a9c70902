"""A page with a table of cases, which a script draws from embedded JSON."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from iree_bench.compare.comparison import Side
from iree_bench.report.commands import UNKNOWN_TREE
from iree_bench.report.frame import Opening, render_page
from iree_bench.results.runs import Results
from iree_bench.text import format_bytes


def render_cases_page(
    opening: Opening,
    *,
    scripts: Sequence[str],
    sides: Mapping[str, Side],
    counts: Iterable[tuple[str, int]],
    data: object,
    dirty: Sequence[bool] = (),
    footnotes: Sequence[str] = (),
    template: str = "cases.html.j2",
    **values: object,
) -> str:
    """`scripts` get `data`, and call showCases of table.js. `template` may extend the usual one."""
    return render_page(
        template,
        opening,
        scripts=scripts,
        sides=sides,
        facts=_facts(list(sides.values()), dirty),
        counts=counts,
        # Without a "<", no text can end the script element that holds the JSON.
        json=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        footnotes=footnotes,
        **values,
    )


def about_unknown_trees(runs: Sequence[Results]) -> list[str]:
    note = f"The results do not name their tree. In a command, put its path for {UNKNOWN_TREE}."
    return [] if all(run.invocation.subject for run in runs) else [note]


def _facts(sides: list[Side], dirty: Sequence[bool]) -> list[tuple[str, list[str]]]:
    """Rows of a label and each side's value."""
    memory = [side.machine.memory_bytes for side in sides]
    tools = dict.fromkeys(tool for side in sides for tool in side.tools)
    rows = [
        ("Source", [side.name for side in sides]),
        ("Commit", [side.commit for side in sides]),
        ("Uncommitted changes", ["yes" if each else "no" for each in dirty if any(dirty)]),
        ("Machine", [str(side.machine) for side in sides]),
        ("System", [side.machine.system for side in sides]),
        ("Memory", [format_bytes(size) if size else "" for size in memory]),
        ("Governor", [", ".join(side.machine.governors) for side in sides]),
        *((tool, [side.tools.get(tool, "") for side in sides]) for tool in tools),
    ]
    return [(label, values) for label, values in rows if any(values)]
