"""An explanation as a folder of files, and as lines for the terminal."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from iree_bench.report.rendering import render
from iree_bench.report.units import format_change, format_interval, format_ms
from iree_bench.text import count, some_of
from iree_bench.workflows.explaining.explanation import (
    SIDES,
    AloneOutcome,
    DispatchFacts,
    Explanation,
    Finding,
)

TEXT_FILE = "README.md"
SCRIPT_FILE = "run.sh"
_MOST_DIFF_LINES = 50  # So that the text fits an issue.

_ALONE: dict[AloneOutcome, str] = {
    "slower": "The slowdown shows alone too",
    "slightly slower": "Only a small part of the slowdown shows alone",
    "not slower": "The slowdown does not show alone",
    "unclear": "It was too noisy to tell whether the slowdown shows alone",
    "only new": "It adds this time alone too",
    "not timed": "It could not be timed alone",
}


class FindingRow(NamedTuple):
    side: str
    dispatch: DispatchFacts
    file: str  # Of its program, if it has one.


def explanation_files(explanation: Explanation) -> dict[str, str]:
    """The text of each file, by its path in the folder."""
    files = {TEXT_FILE: _render("explanation.md.j2", explanation)}
    for number, finding in enumerate(explanation.findings, 1):
        for row in _rows(number, finding):
            if row.dispatch.program:
                files[row.file] = row.dispatch.program.text
        if finding.lowering_diff:
            files[f"{number}/lowering.diff"] = "\n".join([*finding.lowering_diff, ""])
    if _runnable(explanation):
        files[SCRIPT_FILE] = _render("explanation.sh.j2", explanation)
    return files


def render_explanation(explanation: Explanation) -> str:
    return _render("explanation.txt.j2", explanation)


def _render(template: str, explanation: Explanation) -> str:
    return render(
        template,
        it=explanation,
        sides=list(zip(SIDES, explanation.sides, strict=True)),
        conclusion=_conclusion(explanation),
        runnable=_runnable(explanation),
        unranked=some_of(explanation.unranked),
        most_lines=_MOST_DIFF_LINES,
        rows=_rows,
        title=_title,
        sentences=_sentences,
        common_flags=_common_start(explanation.base.flags, explanation.new.flags),
    )


def _rows(number: int, finding: Finding) -> list[FindingRow]:
    def file(side: str, dispatch: DispatchFacts) -> str:
        name = re.sub(r"[^\w.-]", "_", dispatch.name, flags=re.ASCII)[:200]
        return f"{number}/{side}/{name}.mlir" if dispatch.program else ""

    return [
        FindingRow(side, dispatch, file(side, dispatch))
        for side, dispatches in zip(SIDES, finding.sides, strict=True)
        for dispatch in dispatches
    ]


def _runnable(explanation: Explanation) -> list[int]:
    """The numbers of the findings that were timed alone."""
    return [n for n, each in enumerate(explanation.findings, 1) if each.outcome != "not timed"]


def _conclusion(explanation: Explanation) -> str:
    outcomes = [finding.outcome for finding in explanation.findings]
    if shown := [f.share for f in explanation.findings if f.outcome in ("slower", "only new")]:
        return (
            f"The slowdown shows alone in {len(shown)} of {count(len(outcomes), 'finding')}, "
            f"with {sum(shown):.0%} of all growth."
        )
    if explanation.unranked or {"unclear", "not timed"} & set(outcomes):
        return "The slowdown was not shown alone, but not every dispatch could be judged."
    if not outcomes:
        return "No dispatch was found that grew, so the slowdown may lie between the dispatches."
    return (
        "No dispatch alone reproduces the slowdown. It may come from the memory that they share, "
        "from the values that they get, or from the runtime's work between them."
    )


def _title(finding: Finding) -> str:
    slowest = max(finding.new, key=lambda each: each.model_ms or each.alone_ms or 0)
    name = slowest.name + (f" and {len(finding.new) - 1} more" if finding.new[1:] else "")
    return f"{some_of(finding.layers, 3)}: {name}" if finding.layers else name


def _sentences(finding: Finding) -> Iterator[str]:
    base, new = finding.sides
    if not base:
        yield "The base has no dispatch for this work."
    elif base[1:] or new[1:]:
        yield (
            f"No dispatch matches one to one, as when fusion changed: the base does this work in "
            f"{count(len(base), 'dispatch', 'dispatches')}, and the new side in {len(new)}."
        )
    elif base[0].runs != new[0].runs:
        yield f"It runs {count(new[0].runs, 'time')} in a call, and in the base {base[0].runs:,}."

    def change(times: list[list[float | None]]) -> str:
        before, after = (sum(filter(None, side)) for side in times)
        return f"{format_ms(before)} -> {format_ms(after)}" if base else format_ms(after)

    share = f"{finding.share:.0%} of all growth"
    if new[0].model_ms is None:
        yield f"That is {share} among the programs."
    else:
        yield f"In the model: {change([[d.model_ms for d in s] for s in finding.sides])}, {share}."
    figures = change([[d.alone_ms for d in side] for side in finding.sides])
    if finding.ratio and finding.interval:
        figures += f", {format_change(finding.ratio)} ({format_interval(finding.interval)})"
    elif finding.outcome == "not timed":
        figures = "; ".join(dict.fromkeys(d.obstacle for d in (*base, *new) if d.obstacle))
    yield f"{_ALONE[finding.outcome]}: {figures}."


def _common_start(base: list[str], new: list[str]) -> list[str]:
    return [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(base, new, strict=False))]
