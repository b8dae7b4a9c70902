"""Searching one case, and putting what was found into words and figures."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from iree_bench.compare.comparison import MetricChange
from iree_bench.text import count
from iree_bench.workflows.bisecting.bisection import (
    CaseSearch,
    Revision,
    RevisionStep,
    SearchOutcome,
    Skipped,
)
from iree_bench.workflows.bisecting.causes import blame, note_on_answers
from iree_bench.workflows.bisecting.probe import Probe, RejectedMidwayError, differs, ratio_of
from iree_bench.workflows.bisecting.search import Revisions, Span, find_steps

# An exact ratio counts as one with an interval this wide.
_NARROWEST = 1e-6


class Findings(NamedTuple):
    case: CaseSearch
    steps: list[RevisionStep]
    skipped: list[Skipped]


def search_case(probe: Probe) -> Findings:
    while True:
        with suppress(RejectedMidwayError):
            case, spans = _search(probe)
            break
    steps = [_step(probe, span) for span in spans]
    return findings_of(case, steps, probe.skipped, probe.context.revisions)


def findings_of(
    case: CaseSearch, steps: list[RevisionStep], skipped: dict[int, str], revisions: list[Revision]
) -> Findings:
    """`skipped` has the reason for each revision that was passed over, by its position."""
    named = [Skipped(case.id, revisions[n].name, reason) for n, reason in sorted(skipped.items())]
    return Findings(case, steps, named)


def nothing_usable(case_id: str, skipped: dict[int, str], revisions: list[Revision]) -> CaseSearch:
    last, reason = max(skipped.items())
    why = (
        f"Fewer than two revisions can be measured: {len(skipped)} of the {len(revisions)} were "
        "tried and failed, so there is nothing to compare. Fix that, or give another range. "
        f"At {revisions[last].label}: {reason}"
    )
    return CaseSearch(id=case_id, outcome="unusable", reason=why)


def _search(probe: Probe) -> tuple[CaseSearch, list[Span]]:
    total = len(probe.context.revisions)
    probe.changes.clear()
    if all(not probe.is_usable(end) and end in probe.unfit for end in (total - 1, 0)):
        return CaseSearch(id=probe.case_id, outcome="unusable", reason=probe.skipped[0]), []
    revisions = Revisions(total, probe.is_usable)
    if (ends := revisions.ends()) is None:
        return nothing_usable(probe.case_id, probe.skipped, probe.context.revisions), []

    whole = probe.compare(*ends, "ends")
    spans = find_steps(revisions, probe, *ends) if differs(whole) else []
    case = CaseSearch(
        id=probe.case_id,
        outcome="found",
        change=ratio_of(whole),
        values={} if whole.verdict == "identical" else _values(probe, whole.base, spans),
        notes=_notes(probe, ends, whole, spans),
    )
    if spans:
        return case, spans
    outcome, reason = _why_no_step(probe, ends, whole)
    return replace(case, outcome=outcome, reason=reason), []


def _why_no_step(probe: Probe, ends: Span, whole: MetricChange) -> tuple[SearchOutcome, str]:
    both = " and ".join(map(probe.context.label, ends))
    threshold = f"{probe.setting.threshold * 100:g}%"
    if whole.verdict == "identical":
        return "same", (
            f"The ends do not differ: {both} are identical in all that decides this figure. "
            "Give another range or case."
        )
    if whole.verdict == "unchanged":
        return "same", (
            f"The ends do not differ: {both} are within the threshold of {threshold}. Give "
            "another range or case, or a lower --threshold."
        )
    if differs(whole):
        return "unclear", (
            f"{both} seemed to differ, but fresh samples confirmed no step. Raise --budget, or "
            "use a quieter machine."
        )
    return "unclear", (
        f"The ends do not differ measurably: between {both}, noise hides whether there is a change "
        f"of {threshold}. Raise --budget, or use a quieter machine."
    )


def _notes(probe: Probe, ends: Span, whole: MetricChange, spans: list[Span]) -> list[str]:
    notes = []
    if ends != (0, len(probe.context.revisions) - 1):
        first, last = map(probe.context.label, ends)
        notes.append(
            f"Only {first} to {last} was searched, since what lies outside could not be measured."
        )
    explained = math.prod(ratio_of(probe.changes[span]).ratio for span in spans)
    low, high = ratio_of(whole).interval
    margin = 1 + probe.setting.threshold
    if spans and not low / margin <= explained <= high * margin:
        rest = ratio_of(whole).ratio / explained - 1
        notes.append(
            f"The steps leave {rest:+.1%} unexplained. A lower --threshold may find smaller ones."
        )
    if not probe.entrants[ends[1]].case.expectation:
        notes.append("The case has no VERIFY, so a revision with a wrong answer counts too.")
    elif any(not probe.setting.admissions.has_run(probe.entrants[end]) for end in ends):
        notes.append("The case cannot run on this device, so its answers were not checked.")
    return [*notes, *probe.caveats.values()]


def _values(probe: Probe, first: float, steps: list[Span]) -> dict[str, float]:
    """The figures that best fit all measured ratios. Only ratios are free of the machine's mood."""
    positions = sorted({position for span in probe.changes for position in span})
    rows, logs = np.zeros((len(probe.changes), len(positions))), np.zeros(len(probe.changes))
    for row, (span, change) in enumerate(probe.changes.items()):
        ratio = ratio_of(change)
        # A step's percentage must follow from the two figures beside it.
        width = 0 if span in steps else math.log(ratio.interval[1] / ratio.interval[0])
        weight = 1 / max(_NARROWEST, width)
        rows[row, list(map(positions.index, span))] = -weight, weight
        logs[row] = weight * math.log(ratio.ratio)
    levels = [0.0, *np.linalg.lstsq(rows[:, 1:], logs, rcond=None)[0]]
    return {
        probe.context.revisions[position].name: float(f"{first * math.exp(level):.9g}")
        for position, level in zip(positions, levels, strict=True)
    }


def _step(probe: Probe, span: Span) -> RevisionStep:
    before, after = span
    revisions, ratio = probe.context.revisions, ratio_of(probe.changes[span])
    old, new = probe.entrants[before], probe.entrants[after]
    probe.context.workspace.say(f"  Looking for the cause at {probe.context.label(after)}")
    causes, shares, note = blame(probe, old, new)
    notes = [_why_a_range(probe, span), note, note_on_answers(old, new)]
    return RevisionStep(
        case=probe.case_id,
        before=revisions[before].name,
        after=revisions[after].name,
        ratio=ratio.ratio,
        interval=ratio.interval,
        between=[revision.name for revision in revisions[before + 1 : after]],
        causes=causes,
        shares=shares,
        notes=list(filter(None, notes)),
    )


def _why_a_range(probe: Probe, span: Span) -> str:
    inside = range(span[0] + 1, span[1])
    if any(position in probe.entrants and position not in probe.skipped for position in inside):
        return "No part of this range shows the change alone: it is gradual, or noise hides it."
    failed = sum(position in probe.skipped for position in inside)
    untried = f", and {len(inside) - failed} more were not tried" if failed < len(inside) else ""
    return f"{count(failed, 'revision')} between could not be measured{untried}." if inside else ""
