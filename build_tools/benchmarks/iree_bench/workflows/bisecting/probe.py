"""One case across a history: it builds and measures what the search asks about."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from iree_bench.compare.comparison import MetricChange
from iree_bench.devices.station import Station
from iree_bench.text import shorten
from iree_bench.timing.timer import EntrantError
from iree_bench.tree.reader import Tree
from iree_bench.urls import redact
from iree_bench.workflows.bisecting.bisection import Metric, Ratio, Revision
from iree_bench.workflows.bisecting.builds import Builds
from iree_bench.workflows.bisecting.entrants import Entrant, Trials, UnfitError, entrant_in
from iree_bench.workflows.bisecting.histories import UnusableError, Workspace
from iree_bench.workflows.bisecting.journal import Journal
from iree_bench.workflows.bisecting.metrics import (
    STATIC_METRICS,
    Effort,
    Purpose,
    identity_of,
    measure,
)
from iree_bench.workflows.bisecting.search import Evidence, Span

# A wrong turn is caught by the confirmation, so the search may be quick.
_SEARCH_ERROR_RATE = 0.25
# An undecided change of this many times the threshold is followed like a decided one.
_STRONG = 2
_IDENTICAL = MetricChange(1, 1, (1, 1), "identical")


class RejectedMidwayError(Exception):
    """An entrant passed its trial, and failed later. The search starts again without it."""


@dataclass(frozen=True)
class BisectContext:
    """What the cases of one bisection share."""

    revisions: list[Revision]
    builds: Builds
    station_for: Callable[[Tree], Station]
    trials: Trials
    journal: Journal
    workspace: Workspace
    metric: Metric
    threshold: float
    error_rate: float
    budget_s: float | None


def ratio_of(change: MetricChange) -> Ratio:
    ratio = change.new / change.base
    return Ratio(ratio, change.interval or (ratio, ratio))


def differs(change: MetricChange) -> bool:
    return change.verdict in ("regressed", "improved")


def reason_for(error: Exception, workspace: Workspace) -> str:
    """One line, without the folders that are gone by the time it is read."""
    line = redact(str(error)).partition("\n")[0]
    return shorten(re.sub(re.escape(f"{workspace.scratch}/") + r"[^/]*/", "", line))


class Probe:
    def __init__(self, case_id: str, setting: BisectContext) -> None:
        self.case_id = case_id
        self.setting = setting
        self.entrants: dict[int, Entrant] = {}
        self.skipped: dict[int, UnusableError] = {}
        self.changes: dict[Span, MetricChange] = {}  # The latest of each.
        self._say = setting.workspace.say

    def is_usable(self, position: int) -> bool:
        if position not in self.skipped:
            try:
                self._try(position)
            except UnusableError as error:
                self.skipped[position] = error
                reason = reason_for(error, self.setting.workspace)
                self._say(f"  Passing over {self.label(position)}. {reason}")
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
        self._say(f"  {self.label(before)} to {self.label(after)} ({what}): {figure}")
        return change

    def measure(self, old: Entrant, new: Entrant, purpose: Purpose) -> MetricChange:
        setting, pair = self.setting, (old, new)
        identities = [identity_of(each, setting.metric) for each in pair]
        if identities[0] == identities[1]:
            return _IDENTICAL
        self._pass_over_a_spoilt_answer(pair)
        is_fresh = purpose == "confirmation"
        error_rate = _SEARCH_ERROR_RATE if purpose == "search" else setting.error_rate
        effort = Effort(setting.threshold, error_rate, setting.budget_s, purpose)
        try:
            return setting.journal.get(
                (self.case_id, identities, is_fresh, str(old.station.device.machine)),
                lambda: measure(setting.metric, pair, setting.trials, effort),
            )
        except EntrantError as error:
            reason = f"It failed while it was timed: {error}"
            setting.trials.reject(pair[error.position], reason)
            raise RejectedMidwayError(reason) from error

    def label(self, position: int) -> str:
        return self.setting.revisions[position].label

    def _pass_over_a_spoilt_answer(self, pair: tuple[Entrant, Entrant]) -> None:
        """Without a reference, only the other revision shows that a NaN is not the model's own."""
        trials = self.setting.trials
        if not all(map(trials.has_passed, pair)):  # The case is for another device.
            return
        for sound, suspect in (pair, pair[::-1]):
            if reason := trials.spoilt_beside(suspect, sound):
                trials.reject(suspect, reason)
                raise RejectedMidwayError(reason)

    def _try(self, position: int) -> None:
        setting = self.setting
        if position not in self.entrants:
            self._say(f"  Building {self.label(position)}")
            tree = setting.builds.tree(position, self.case_id)
            self.entrants[position] = entrant_in(tree, self.case_id, setting.station_for(tree))
        try:
            setting.trials.of(self.entrants[position])
        except UnfitError:
            if setting.metric not in STATIC_METRICS:
                raise
