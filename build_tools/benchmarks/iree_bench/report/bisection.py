"""A bisection as text, and as a page."""

from collections.abc import Callable
from typing import NamedTuple

from iree_bench.report.bisection_plot import Plot, plot_of
from iree_bench.report.rendering import render
from iree_bench.report.units import format_change, format_interval, format_ms
from iree_bench.text import count, format_bytes
from iree_bench.timing.metrics import METRICS
from iree_bench.workflows.bisecting.bisection import (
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
    word: str
    is_worse: bool
    figure: str
    before: Revision
    after: Revision
    suspects: list[Revision]
    cause: str
    notes: list[str]


class _Section(NamedTuple):
    case: CaseSearch
    ends: str
    steps: list[_StepRow]
    skipped: list[tuple[Revision, str]]
    values: list[tuple[Revision, str]]
    plot: Plot | None


def render_bisection_text(found: Bisection) -> str:
    return render("bisection.txt.j2", title=_title(found), sections=_sections(found))


def render_bisection_page(found: Bisection) -> str:
    return render(
        "bisection.html.j2",
        title=_title(found),
        sections=_sections(found),
        found=found,
        metric=_metric_title(found),
    )


def _title(found: Bisection) -> str:
    no_steps = "No step found" if found.was_searched else "Nothing could be searched"
    steps = count(len(found.steps), "step") if found.steps else no_steps
    first, last = found.revisions[0], found.revisions[-1]
    revisions = count(len(found.revisions), "release" if first.subject is None else "commit")
    span = f"{first.label} to {last.label} ({revisions})"
    return f"{steps} in {_metric_title(found)} from {span}"


def _metric_title(found: Bisection) -> str:
    return METRICS[found.metric].title if found.metric in METRICS else found.metric


def _sections(found: Bisection) -> list[_Section]:
    wording = _WORDINGS[METRICS[found.metric].unit] if found.metric in METRICS else _Wording(str)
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
                [_row(step, by_name, wording) for step in steps],
                [(by_name[name], reason) for name, reason in skipped.items()],
                values or statuses,
                plot_of(found.revisions, case.values, steps, skipped, wording.format),
            )
        )
    return sections


def _row(step: RevisionStep, by_name: dict[str, Revision], wording: _Wording) -> _StepRow:
    cause = " and ".join(f"the {part}" for part in step.causes) or "not known"
    shares = "; ".join(f"{part} {_figure(share)}" for part, share in step.shares.items())
    row = _StepRow(
        wording.more if step.ratio > 1 else wording.less,
        step.ratio > 1,
        _figure(step),
        by_name[step.before],
        by_name[step.after],
        [by_name[name] for name in (*step.between, step.after)],
        cause,
        [f"By itself: {shares}.", *step.notes] if shares else step.notes,
    )
    if step.status:
        is_worse = step.status == "stopped"
        return row._replace(word=f"{step.status} working", is_worse=is_worse, figure="", cause="")
    return row


def _figure(change: Ratio | RevisionStep) -> str:
    low, high = change.interval
    interval = f" ({format_interval(change.interval)})" if low < high else ""
    return format_change(change.ratio) + interval
