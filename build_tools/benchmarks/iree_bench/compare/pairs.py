"""The verdicts on the two sides of one case that need a contest: time, memory and compile time."""

from collections.abc import Sequence

from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, DispatchChange, MetricChange
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import CaseError
from iree_bench.timing.compiles import BETWEEN_PASSES, Compiles
from iree_bench.timing.contest import Contest, hold_contest
from iree_bench.timing.profiles import dispatch_times
from iree_bench.timing.readers import EntrantError
from iree_bench.timing.schedules import Sample
from iree_bench.timing.staged import StagedCase, Trial
from iree_bench.timing.stop_rules import UntilDecided

BASE, NEW = 0, 1


def compare_times(sides: Sequence[Entrant], rule: UntilDecided) -> CaseComparison:
    contest = hold_contest(sides, rule)
    (verdict, estimate, _), (base_ms, new_ms) = contest.decision, contest.pair
    threshold = contest.reader.threshold if rule.threshold is None else rule.threshold
    blamed = []
    if verdict == "regressed":
        before, after = dispatch_times(sides, contest.pair)
        blamed = blame_dispatches(before, after, base_ms, new_ms)
    return CaseComparison(
        id=sides[NEW].case.id,
        verdict=verdict,
        reason=_why_open(contest, threshold, rule) if verdict == "inconclusive" else "",
        code="noisy" if verdict == "inconclusive" else "",
        caveats=contest.caveats[NEW],
        ratio=estimate.ratio,
        interval=estimate.interval,
        threshold=threshold,
        method=contest.reader.method,
        base_ms=base_ms,
        new_ms=new_ms,
        base_samples_ms=contest.readings[BASE],
        new_samples_ms=contest.readings[NEW],
        dispatches=blamed,
        seconds=contest.seconds,
        conditions=contest.conditions,
    )


def change_in(contest: Contest) -> MetricChange:
    (verdict, estimate, _), (base, new) = contest.decision, contest.pair
    grown = []
    if verdict == "regressed" and isinstance(contest.reader, Compiles):
        grown = _blame_passes(contest.reader.passes, base * 1000, new * 1000)
    return MetricChange(base, new, estimate.interval, verdict, grown)


def metric_of(base: float | None, new: float | None) -> MetricChange | None:
    """One reading a side, which has no interval."""
    return MetricChange(base, new) if base and new else None


def _blame_passes(
    passes: Sequence[dict[str, float]], base_ms: float, new_ms: float
) -> list[DispatchChange]:
    grown = blame_dispatches(passes[BASE], passes[NEW], base_ms, new_ms)
    if [each.name for each in grown] == [BETWEEN_PASSES]:  # Each run of a pass adds to that too.
        before, after = ({n: s for n, s in side.items() if n != BETWEEN_PASSES} for side in passes)
        rest = grown[0]
        own = blame_dispatches(before, after, base_ms - rest.base_ms, new_ms - rest.new_ms)
        grown += [replace(each, share=each.share * (1 - rest.share)) for each in own]
    return grown


def _why_open(contest: Contest, threshold: float, rule: UntilDecided) -> str:
    what = (
        "Fresh samples did not confirm the change"
        if contest.decision.is_unconfirmed
        else f"The interval still reaches across the threshold of {threshold * 100:g}%"
    )
    pairs, budget_s = len(contest.readings[NEW]), rule.budget_s or contest.reader.budget_s
    return f"{what} after {pairs} pairs. Raise --budget from {budget_s:g}, or --threshold."


class BaseFailedError(CaseError):
    """It was the base's side of a `Pair` that failed."""


class Pair:
    """`compare_times` as the first release offered it. `calls` are each side's first figures."""

    def __init__(self, staged: list[StagedCase], calls: list[Sample]) -> None:
        self._sides = [Entrant(each.case, each.station, each.timeout_s) for each in staged]
        for side, call in zip(self._sides, calls, strict=True):
            side.trial = Trial(call, None, None, None)

    def compare(
        self, threshold: float | None, budget_s: float | None, error_rate: float
    ) -> CaseComparison:
        try:
            return compare_times(self._sides, UntilDecided(error_rate, threshold, budget_s))
        except EntrantError as error:
            if error.position == BASE:
                raise BaseFailedError(str(error), error.status) from error
            raise
