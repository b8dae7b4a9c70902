"""One case across a history: it builds and measures what the search asks about."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from iree_bench.compare.comparison import MetricChange
from iree_bench.compare.pairs import change_in
from iree_bench.results.runs import Caveat
from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import CaseError, load_case
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.metrics import Metric
from iree_bench.timing.readers import EntrantError
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.bisecting.bisection import Ratio
from iree_bench.workflows.bisecting.context import BisectContext
from iree_bench.workflows.bisecting.entrants import Admissions, UnfitError
from iree_bench.workflows.bisecting.histories import UnusableError
from iree_bench.workflows.bisecting.journal import Journal
from iree_bench.workflows.bisecting.search import Evidence, Span

Purpose = Literal["ends", "search", "confirmation"]

# A wrong turn is caught by the confirmation, so the search may be quick.
_SEARCH_ERROR_RATE, _SEARCH_BUDGETS = 0.25, 2
# An undecided change of this many times the threshold is followed like a decided one.
_STRONG = 2
_IDENTICAL = MetricChange(1, 1, (1, 1), "identical")


class RejectedMidwayError(Exception):
    """An entrant passed its trial, and failed later. The search starts again without it."""


@dataclass(frozen=True)
class Measuring:
    """How the cases of one bisection are measured."""

    admissions: Admissions
    journal: Journal
    metric: Metric
    threshold: float
    error_rate: float
    budget_s: float | None


def ratio_of(change: MetricChange) -> Ratio:
    ratio = change.new / change.base
    return Ratio(ratio, change.interval or (ratio, ratio))


def differs(change: MetricChange) -> bool:
    return change.verdict in ("regressed", "improved")


class Probe:
    def __init__(self, case_id: str, context: BisectContext, setting: Measuring) -> None:
        self.case_id = case_id
        self.context = context
        self.setting = setting
        self.entrants: dict[int, Entrant] = {}
        self.skipped: dict[int, str] = {}  # With the reason.
        self.unfit: set[int] = set()  # Those of them that are for another device.
        self.changes: dict[Span, MetricChange] = {}  # The latest of each.
        self.caveats: dict[Caveat, str] = {}
        self._built: dict[int, tuple[Tree, CaseRecord]] = {}
        self._say = context.workspace.say

    def is_usable(self, position: int) -> bool:
        if position not in self.skipped:
            try:
                self._try(position)
            except UnusableError as error:
                self.skipped[position] = self.context.pass_over(position, error)
                if isinstance(error, UnfitError):
                    self.unfit.add(position)
        return position not in self.skipped

    def evidence(self, before: int, after: int) -> Evidence:
        return self.evidence_in(self.compare(before, after, "search"))

    def is_confirmed(self, before: int, after: int) -> bool:
        return differs(self.compare(before, after, "confirmation"))

    def evidence_in(self, change: MetricChange) -> Evidence:
        if change.verdict != "inconclusive":
            return "strong" if differs(change) else "none"
        size, threshold = abs(math.log(change.new / change.base)), self.setting.threshold
        if size > math.log1p(_STRONG * threshold):
            return "strong"
        return "weak" if size > math.log1p(threshold) else "none"

    def compare(self, before: int, after: int, purpose: Purpose) -> MetricChange:
        change = self.measure(self.entrants[before], self.entrants[after], purpose)
        self.changes[before, after] = change
        what = {
            "ends": "the ends",
            "search": f"{after - before - 1} between" if after - before > 1 else "neighbours",
            "confirmation": "fresh samples",
        }[purpose]
        figure = f"{change.new / change.base - 1:+.1%}"
        figure = {"identical": "identical", "inconclusive": f"about {figure}"}.get(
            change.verdict or "", figure
        )
        span = " to ".join(map(self.context.label, (before, after)))
        self._say(f"  {span} ({what}): {figure}")
        return change

    def measure(self, old: Entrant, new: Entrant, purpose: Purpose) -> MetricChange:
        setting, pair = self.setting, (old, new)
        identities = list(map(setting.metric.identity, pair))
        if identities[0] == identities[1]:
            return _IDENTICAL
        is_fresh = purpose == "confirmation"
        rule = UntilDecided(
            setting.error_rate, setting.threshold, setting.budget_s, sharpens=is_fresh
        )
        if purpose == "search":
            rule = replace(rule, error_rate=_SEARCH_ERROR_RATE, most_budgets=_SEARCH_BUDGETS)
        facts = self.case_id, identities, is_fresh, str(old.station.device.machine)
        return setting.journal.get(facts, lambda: self._contest(pair, rule))

    def _contest(self, pair: tuple[Entrant, Entrant], rule: UntilDecided) -> MetricChange:
        # Without a reference, only the other revision shows that a NaN is not the model's own.
        for sound, suspect in (pair, pair[::-1]):
            if reason := self.setting.admissions.spoilt_beside(suspect, sound):
                raise self._rejected(suspect, reason)
        try:
            contest = hold_contest(pair, rule, self.setting.metric)
        except EntrantError as error:
            raise self._rejected(pair[error.position], f"It cannot be measured: {error}") from error
        self.caveats |= contest.caveats[1]
        return change_in(contest)

    def _rejected(self, entrant: Entrant, reason: str) -> RejectedMidwayError:
        self.setting.admissions.reject(entrant, reason)
        return RejectedMidwayError(reason)

    def _try(self, position: int) -> None:
        if position not in self._built:
            self._say(f"  Building {self.context.label(position)}")
            self._built[position] = self.context.builds.build(position, self.case_id)
        tree, record = self._built[position]
        try:
            case = load_case(tree, record)
        except CaseError as error:
            raise UnusableError(str(error)) from error
        self.entrants[position] = self.setting.admissions.of(case, self.context.station_for(tree))
