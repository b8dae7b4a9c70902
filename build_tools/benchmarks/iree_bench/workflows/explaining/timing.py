"""The time of dispatches by themselves."""

from collections.abc import Sequence
from typing import NamedTuple

from iree_bench.timing.contest import hold_contest
from iree_bench.timing.sequential import Decision
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.workflows.explaining.programs import Ready


class AloneTimes(NamedTuple):
    ms: list[list[float]]  # For each side, of all the runs of each dispatch.
    decision: Decision | None  # None if the base has no program.


def rough_ms(program: Ready | str) -> float:
    """A rough time for all the runs of a dispatch. It is 0 for one that has no program."""
    return program.entrant.trial.call.best_ms * program.runs if isinstance(program, Ready) else 0.0


def time_alone(base: Sequence[Ready], new: Sequence[Ready], rule: UntilDecided) -> AloneTimes:
    """Compare the sum of the base's programs with the sum of the new ones."""
    if not base:
        return AloneTimes([[], list(map(rough_ms, new))], None)

    def by_side(calls_ms: Sequence[float]) -> list[list[float]]:
        weighted = [ms * each.runs for ms, each in zip(calls_ms, [*base, *new], strict=True)]
        return [weighted[: len(base)], weighted[len(base) :]]

    entrants = [each.entrant for each in (*base, *new)]
    contest = hold_contest(entrants, rule, sides=lambda readings: list(map(sum, by_side(readings))))
    # As for a whole model, the new side's time follows from the ratio.
    base_ms, new_ms = by_side(contest.figures)
    scale = sum(base_ms) * contest.decision.estimate.ratio / sum(new_ms)
    return AloneTimes([base_ms, [ms * scale for ms in new_ms]], contest.decision)
