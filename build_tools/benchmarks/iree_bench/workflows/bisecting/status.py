"""Searching for where a case stopped, or started, building and giving the right answer."""

import itertools
from typing import NamedTuple, get_args

from iree_bench.devices.station import Station
from iree_bench.errors import DeviceLostError, UnreachableError
from iree_bench.timing.admission import admit
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.tree.manifest import ModelFault
from iree_bench.workflows.bisecting.bisection import CaseSearch, RevisionStep
from iree_bench.workflows.bisecting.context import BisectContext, reason_for
from iree_bench.workflows.bisecting.findings import Findings, findings_of, nothing_usable
from iree_bench.workflows.bisecting.histories import UnusableError
from iree_bench.workflows.bisecting.search import Evidence, Revisions, Span, find_steps

_WORKS = "works"


class CaseStatus(NamedTuple):
    word: str  # "works", or a symptom as `reduce` names it.
    detail: str = ""  # Of a failure; or for a case that works, what was not checked.


class StatusSearch:
    def __init__(self, case_id: str, context: BisectContext, timeout_s: float) -> None:
        self._case_id, self._context, self._revisions = case_id, context, context.revisions
        self._timeout_s = timeout_s
        self._statuses: dict[int, CaseStatus] = {}
        self._skipped: dict[int, str] = {}

    def run(self) -> Findings:
        revisions = Revisions(len(self._revisions), self._is_usable)
        if (ends := revisions.ends()) is None:
            case = nothing_usable(self._case_id, self._skipped, self._revisions)
            return findings_of(case, [], self._skipped, self._revisions)
        # An old release may fail for another cause, such as MLIR that it cannot read.
        working = Revisions(len(self._revisions), self._works).any_usable()
        stops = sorted({*ends, ends[0] if working is None else working})
        changed = (span for span in itertools.pairwise(stops) if self.is_confirmed(*span))
        spans = [step for span in changed for step in find_steps(revisions, self, *span)]
        tried = sorted(self._statuses.items())
        case = CaseSearch(
            id=self._case_id,
            outcome="found" if spans else "same",
            reason="" if spans else self._why_no_step(ends),
            statuses={self._revisions[n].name: status.word for n, status in tried},
            notes=sorted({s.detail for _, s in tried if s.word == _WORKS and s.detail}),
        )
        return findings_of(case, list(map(self._step, spans)), self._skipped, self._revisions)

    def evidence(self, before: int, after: int) -> Evidence:
        return "strong" if self.is_confirmed(before, after) else "none"

    def is_confirmed(self, before: int, after: int) -> bool:
        return self._works(before) != self._works(after)

    def _works(self, position: int) -> bool:
        return self._is_usable(position) and self._statuses[position].word == _WORKS

    def _is_usable(self, position: int) -> bool:
        if position not in self._statuses and position not in self._skipped:
            label, workspace = self._context.label(position), self._context.workspace
            workspace.say(f"  Building {label}")
            try:
                self._statuses[position] = self._status_at(position)
                workspace.say(f"  {label}: {self._statuses[position].word}")
            except UnusableError as error:
                self._skipped[position] = self._context.pass_over(position, error)
        return position in self._statuses

    def _status_at(self, position: int) -> CaseStatus:
        """Raise UnusableError if something other than the case is to blame."""
        tree, record = self._context.builds.build(position, self._case_id)
        if record.failure and record.failure.code in get_args(ModelFault):
            return CaseStatus(record.failure.code, record.cause or record.reason)
        try:
            return self._status_of(load_case(tree, record), self._context.station_for(tree))
        except DeviceLostError:
            raise
        except (CaseError, UnreachableError) as error:
            raise UnusableError(str(error)) from error

    def _status_of(self, case: Case, station: Station) -> CaseStatus:
        try:
            is_verified = admit(case, station, self._timeout_s).trial.is_verified
        except CaseError as error:
            if error.code == "unfit-device":
                return CaseStatus(
                    _WORKS, "The case cannot run on this device, so it was only built."
                )
            word = "wrong-answer" if error.code == "wrong-answer" else "run-error"
            return CaseStatus(word, reason_for(error, self._context.workspace))
        return CaseStatus(_WORKS, "" if is_verified else "The case's answer was not checked.")

    def _why_no_step(self, ends: Span) -> str:
        first, last = (self._revisions[end].label for end in ends)
        if self._works(ends[1]):
            return f"It works at both {first} and {last}. Give another range or case."
        return (
            f"It fails at all {len(self._statuses)} revisions that were tried, from {first} to "
            f"{last}. At {last}: {self._statuses[ends[1]].detail}"
        )

    def _step(self, span: Span) -> RevisionStep:
        before, after = span
        failing = before if self._works(after) else after
        return RevisionStep(
            case=self._case_id,
            before=self._revisions[before].name,
            after=self._revisions[after].name,
            status="started" if self._works(after) else "stopped",
            between=[revision.name for revision in self._revisions[before + 1 : after]],
            notes=[f"At {self._revisions[failing].label}: {self._statuses[failing].detail}"],
        )
