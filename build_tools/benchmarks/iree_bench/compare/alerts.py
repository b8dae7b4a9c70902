"""When one metric of a tracked case raises an alert, and when that alert closes.

No verdict compares the figures of two nights. The best night of many is the luckiest, and each
night has its own machine. Every verdict comes from timing tonight's build beside a kept one.
"""

import dataclasses
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from iree_bench.errors import BenchError
from iree_bench.results.history import Alert, KeptBuild, OpenSlowdown, Origin, Watch
from iree_bench.results.intervals import EITHER_WAY, SUITE_ERROR_RATE, Change, Estimate
from iree_bench.timing.admission import Entrant
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.readers import EntrantError
from iree_bench.timing.stop_rules import UntilDecided

_ROLES = {"anchor": "its anchor", "best": "its best build", "mark": "the build of its alert"}
Role = Literal["anchor", "best", "mark"]


class NotComparedError(BenchError):
    """A kept build cannot be measured here. That says nothing of tonight's."""


class Duel(NamedTuple):
    """Tonight's build over a kept one."""

    verdict: Change
    estimate: Estimate
    threshold: float
    figure: float | None = None  # Tonight's own, if it was measured.
    was_busy: bool = False

    def is_at_most(self, change: float) -> bool:
        return self.estimate.interval[1] <= 1 + change


IDENTICAL = Duel("unchanged", Estimate(0.0, 0.0), 0.0)


def rule_for_time(
    error_rate: float, threshold: float | None, budget_s: float | None
) -> UntilDecided:
    """It follows up smaller changes than `compare`: a drift is small, and nobody is waiting."""
    return UntilDecided(error_rate, threshold, budget_s, sharpens=True, apparent=EITHER_WAY)


def hold_duel(kept: Entrant, new: Entrant, metric: str, rule: UntilDecided) -> Duel:
    try:
        contest = hold_contest([kept, new], rule, METRICS[metric])
    except EntrantError as error:
        if error.position == 0:
            raise NotComparedError(str(error)) from error
        raise
    threshold = contest.reader.threshold if rule.threshold is None else rule.threshold
    verdict, estimate, _ = contest.decision
    return Duel(verdict, estimate, threshold, contest.pair[1], "busy" in contest.caveats[1])


class Tonight(NamedTuple):
    """One case of a run."""

    case: str
    origin: Origin
    machine: str
    origin_of: Callable[[str], Origin | None]  # An earlier run's, by its name.
    duel: Callable[[KeptBuild, str, UntilDecided], Duel]  # It raises NotComparedError.
    keep: Callable[[str], KeptBuild]  # Its build, for later duels on a metric.


class MetricJudge:
    """Of one metric of a case. Making one holds the duel with the anchor."""

    def __init__(
        self, tonight: Tonight, metric: str, rule: UntilDecided, anchor: KeptBuild
    ) -> None:
        self._tonight, self._metric, self._rule, self._anchor = tonight, metric, rule, anchor
        self.doubts: list[str] = []  # Why the case must not be shown as fine.
        self.is_settled = True  # The same build would gain nothing by another night.
        self.to_anchor = self._duel(anchor, "anchor")

    def judged(self, watch: Watch) -> Watch:
        duels: list[tuple[KeptBuild, Role, Duel | None]] = [
            (self._anchor, "anchor", self.to_anchor)
        ]
        if watch.best:
            duels.insert(0, (watch.best, "best", self._duel(watch.best, "best")))
        for kept, role, duel in duels:
            if duel and duel.verdict == "regressed":
                return self._slower(watch, kept, role, duel)
        found = [duel for _, _, duel in duels if duel]
        # Only growth matters here, so how far it may have fallen can stay open.
        for _, role, duel in duels:
            if duel and not duel.is_at_most(duel.threshold + EITHER_WAY):
                self.doubts.append(
                    f"Its {METRICS[self._metric].title} is too noisy to hold to "
                    f"{duel.threshold * 100:g}%: it may be {duel.estimate.interval[1] - 1:.1%} "
                    f"over that of {_ROLES[role]}. Raise --budget, or the threshold."
                )
        if self.doubts:
            return watch
        if watch.slowdown and not self._has_recovered(watch.slowdown, found):
            self.is_settled = False
            return watch
        best, _, to_best = duels[0]
        if to_best and to_best.verdict == "improved" and self._is_confirmed(best, to_best):
            return Watch(self._tonight.origin.run, self._tonight.keep(self._metric))
        is_level = bool(watch.slowdown) or _is_level(found[0])
        return Watch(self._tonight.origin.run if is_level else watch.level_in, watch.best)

    def _slower(self, watch: Watch, kept: KeptBuild, role: Role, duel: Duel) -> Watch:
        if not watch.slowdown:
            return self._alerted(watch, role, duel) if self._is_confirmed(kept, duel) else watch
        mark, run = watch.slowdown.mark, self._tonight.origin.run
        if not (since := self._duel(mark, "mark")):
            return watch
        if since.verdict in ("regressed", "improved") and self._is_confirmed(mark, since):
            if since.verdict == "regressed":
                return self._alerted(watch, role, duel, since.estimate.ratio)
            mended_in_part = replace(watch.slowdown, mark=self._tonight.keep(self._metric))
            return Watch(run, watch.best, mended_in_part)
        if since.verdict == "inconclusive":
            self.is_settled = False
        return replace(watch, level_in=run) if _is_level(since) else watch

    def _alerted(self, watch: Watch, role: Role, duel: Duel, growth: float | None = None) -> Watch:
        tonight = self._tonight
        alert = Alert(
            case=tonight.case,
            kind="slower",
            ratio=duel.estimate.ratio,
            interval=duel.estimate.interval,
            metric=self._metric,
            against="best" if role == "best" else "anchor",
            growth=growth,
            last_good=tonight.origin_of(watch.level_in),
            first_bad=tonight.origin,
        )
        slowdown = OpenSlowdown(alert, tonight.keep(self._metric), tonight.machine)
        return Watch(tonight.origin.run, watch.best, slowdown)

    def _has_recovered(self, slowdown: OpenSlowdown, duels: list[Duel]) -> bool:
        """Not to be slower tonight is too little, or an alert would close and open for ever.

        A change on the threshold gets either verdict, and a slowdown may show on only one CPU.
        """
        is_comparable = (
            slowdown.machine == self._tonight.machine or not duels[0].estimate.half_width
        )
        if is_comparable and all(duel.is_at_most(duel.threshold) for duel in duels):
            return True
        since = self._duel(slowdown.mark, "mark")
        if since is None or since.verdict != "improved":
            return False
        return self._is_confirmed(slowdown.mark, since)

    def _duel(self, kept: KeptBuild, role: Role) -> Duel | None:
        try:
            return self._tonight.duel(kept, self._metric, self._rule)
        except NotComparedError as error:
            title = METRICS[self._metric].title
            self.doubts.append(f"Its {title} was not compared with {_ROLES[role]}: {error}")
            return None

    def _is_confirmed(self, kept: KeptBuild, first: Duel) -> bool:
        """By a contest of its own, since an error rate that suits one night adds up over many."""
        if not first.estimate.half_width:
            return True
        half = first.threshold / 2
        rule = dataclasses.replace(
            self._rule, error_rate=SUITE_ERROR_RATE, threshold=half, sharpens=False
        )
        with suppress(NotComparedError):
            if self._tonight.duel(kept, self._metric, rule).verdict == first.verdict:
                return True
        self.is_settled = False
        if first.verdict == "regressed":
            self.doubts.append(
                f"Its {METRICS[self._metric].title} seemed to grow by "
                f"{first.estimate.ratio - 1:.1%}, which a second contest did not confirm."
            )
        return False


def _is_level(duel: Duel) -> bool:
    """Whether a later slowdown may be sought after this run. A drift must keep its whole range."""
    return duel.verdict == "unchanged" and duel.estimate.centre <= math.log1p(duel.threshold / 2)
