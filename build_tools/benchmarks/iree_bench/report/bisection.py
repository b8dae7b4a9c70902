"""A bisection as text, and as a page."""

import math
from collections.abc import Callable
from typing import NamedTuple

from iree_bench.report.bisection_commands import after_no_step, after_step
from iree_bench.report.bisection_plot import Plot, plot_of
from iree_bench.report.commands import Command
from iree_bench.report.frame import Opening, format_moment, render_page
from iree_bench.report.rendering import render
from iree_bench.report.units import format_change, format_interval, format_ms
from iree_bench.results.runs import Label
from iree_bench.text import count, format_bytes
from iree_bench.timing.metrics import METRICS, title_of
from iree_bench.workflows.bisecting.bisection import (
    STATUS,
    Bisection,
    CaseSearch,
    Ratio,
    Revision,
    RevisionStep,
)


class _Wording(NamedTuple):
    format: Callable[[float], str]
    more: str = "slower"
    less: str = "faster"


# By a metric's unit.
_WORDINGS = {
    "ms": _Wording(format_ms),
    "s": _Wording(lambda seconds: format_ms(seconds * 1000)),
    "bytes": _Wording(format_bytes, "larger", "smaller"),
}


class _StepRow(NamedTuple):
    case: str
    word: str
    is_worse: bool
    figure: str
    before: Revision
    after: Revision
    suspects: list[Revision]
    cause: str
    notes: list[str]
    commands: list[Command]


class _Section(NamedTuple):
    case: CaseSearch
    ends: str
    steps: list[_StepRow]
    skipped: list[tuple[Revision, str]]
    values: list[tuple[Revision, str]]
    plot: Plot | None


def is_sound(found: Bisection) -> bool:
    """Whether it lists each revision that it names, and its figures can be divided."""
    named = {each.revision for each in found.skipped}
    figures = []
    for step in found.steps:
        named |= {step.before, step.after, *step.between}
        figures.append(step.ratio)
    for case in found.cases:
        named |= {*case.values, *case.statuses}
        figures += case.values.values()
    listed = {revision.name for revision in found.revisions}
    return bool(listed) and named <= listed and all(figure > 0 for figure in figures)


def render_bisection_text(found: Bisection) -> str:
    return render("bisection.txt.j2", title=headline(found), sections=_sections(found))


def render_bisection_page(found: Bisection) -> str:
    threshold = f"Threshold {found.threshold * 100:g}%" if found.metric != STATUS else ""
    opening = Opening(
        "bisection",
        headline(found),
        "plain" if all(case.outcome == "same" for case in found.cases) else "unsure",
        commands=after_no_step(found),
        summary=[threshold, str(found.machine), format_moment(found.created)],
    )
    if found.steps:
        worst = _row(max(found.steps, key=_badness), found)
        opening = opening._replace(
            answer=_answer(worst, found),
            tone="bad" if worst.is_worse else "good",
            lead=f"{headline(found)}.",
            commands=worst.commands,
        )
    sections, metric = _sections(found), title_of(found.metric)
    return render_page("bisection.html.j2", opening, sections=sections, metric=metric)


def _badness(step: RevisionStep) -> tuple[bool, float]:
    return step.status == "stopped" or step.ratio > 1, abs(math.log(step.ratio))


def _answer(step: _StepRow, found: Bisection) -> str:
    name = Label.of(step.case).model or step.case
    place = f"at {step.after.label}"
    if step.suspects[1:]:
        place = f"between {step.before.label} and {step.after.label}"
    if not step.figure:
        return f"{name} {step.word} {place}"
    return f"{name} got {step.word} {place}: {step.figure} in {title_of(found.metric)}"


def headline(found: Bisection) -> str:
    no_steps = "No step found" if found.was_searched else "Nothing could be searched"
    steps = count(len(found.steps), "step") if found.steps else no_steps
    first, last = found.revisions[0], found.revisions[-1]
    revisions = count(len(found.revisions), "release" if first.subject is None else "commit")
    span = f"{first.label} to {last.label} ({revisions})"
    return f"{steps} in {title_of(found.metric)} from {span}"


def _wording(found: Bisection) -> _Wording:
    return _WORDINGS[METRICS[found.metric].unit] if found.metric in METRICS else _Wording(str)


def _sections(found: Bisection) -> list[_Section]:
    wording = _wording(found)
    by_name = {revision.name: revision for revision in found.revisions}
    sections = []
    for case in sorted(found.cases, key=lambda case: case.outcome != "found"):
        steps = [step for step in found.steps if step.case == case.id]
        skipped = {each.revision: each.reason for each in found.skipped if each.case == case.id}
        values = [(by_name[name], wording.format(value)) for name, value in case.values.items()]
        figures = list(case.values.values())
        ends = " to ".join(f"{value} at {at.label}" for at, value in values[:1] + values[-1:])
        statuses = [(by_name[name], status) for name, status in case.statuses.items()]
        sections.append(
            _Section(
                case,
                f"From {ends}: {format_change(figures[-1] / figures[0])}" if values else "",
                [_row(step, found) for step in steps],
                [(by_name[name], reason) for name, reason in skipped.items()],
                values or statuses,
                plot_of(found.revisions, case.values, steps, skipped, wording.format),
            )
        )
    return sections


def _row(step: RevisionStep, found: Bisection) -> _StepRow:
    wording, by_name = _wording(found), {revision.name: revision for revision in found.revisions}
    cause = " and ".join(f"the {part}" for part in step.causes) or "not known"
    shares = "; ".join(f"{part} {_figure(share)}" for part, share in step.shares.items())
    row = _StepRow(
        step.case,
        wording.more if step.ratio > 1 else wording.less,
        step.ratio > 1,
        _figure(step),
        by_name[step.before],
        by_name[step.after],
        [by_name[name] for name in (*step.between, step.after)],
        cause,
        [f"By itself: {shares}.", *step.notes] if shares else step.notes,
        after_step(found, step),
    )
    if step.status:
        is_worse = step.status == "stopped"
        return row._replace(word=f"{step.status} working", is_worse=is_worse, figure="", cause="")
    return row


def _figure(change: Ratio | RevisionStep) -> str:
    low, high = change.interval
    interval = f" ({format_interval(change.interval)})" if low < high else ""
    return format_change(change.ratio) + interval
