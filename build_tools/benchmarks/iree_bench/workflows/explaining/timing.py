"""Each dispatch's time in the model, and the time of some of them alone."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iree_bench.compare.dispatches import scaled_to
from iree_bench.timing.profiles import dispatch_times
from iree_bench.timing.sequential import Budget, Decision, decide
from iree_bench.timing.staged import StagedCase, schedule_for
from iree_bench.timing.timer import Timer
from iree_bench.workflows.explaining.programs import Ready

_PROFILE_LAUNCH_S = 0.04
_MOST_PROFILES = 8
_FEWEST_PROFILES = 2
_PROFILES_S = 10.0
_PART_MS = 1.0


class Alone(NamedTuple):
    ms: list[list[float]]  # For each side, of all the runs of each dispatch.
    decision: Decision | None  # None if the base has no program.


def times_in_model(
    staged: Sequence[StagedCase], calls_ms: Sequence[float]
) -> list[dict[str, float]] | None:
    """Each side's shares of time, scaled to its call. None if a side's driver cannot tell."""
    launches = _PROFILES_S / (sum(calls_ms) / 1000 * 3)
    fastest: list[dict[str, float]] = [{} for _ in staged]
    for _ in range(max(_FEWEST_PROFILES, min(_MOST_PROFILES, round(launches)))):
        for case, call_ms, known in zip(staged, calls_ms, fastest, strict=True):
            times = dispatch_times(case, schedule_for(call_ms, _PROFILE_LAUNCH_S))
            if not sum(times.values()):
                return None
            # Noise only ever adds to a dispatch's time.
            known |= {name: min(ms, known.get(name, ms)) for name, ms in times.items()}
    return list(map(scaled_to, fastest, calls_ms))


def fastest_alone(sides: Sequence[Mapping[str, Ready | str]]) -> list[dict[str, float]]:
    """A rough time for all the runs of each dispatch. It is 0 for one that has no program."""
    ready = [
        (s, n, r) for s, side in enumerate(sides) for n, r in side.items() if isinstance(r, Ready)
    ]
    times = [dict.fromkeys(side, 0.0) for side in sides]
    for side, name, each in ready:
        times[side][name] = each.call.best_ms * each.runs
    for side, name, each in ready * _FEWEST_PROFILES:
        again = each.staged.sample(schedule_for(each.call.best_ms, _PROFILE_LAUNCH_S, _PART_MS))
        times[side][name] = min(times[side][name], again.best_ms * each.runs)
    return times


def time_alone(
    base: Sequence[Ready],
    new: Sequence[Ready],
    threshold: float,
    budget_s: float,
    error_rate: float,
) -> Alone:
    """Compare the sum of the base's programs with the sum of the new ones."""
    everyone = [*base, *new]
    if not base:
        return Alone([[], [each.call.best_ms * each.runs for each in new]], None)
    timer = Timer([each.staged for each in everyone], [each.call for each in everyone])

    def by_side(calls_ms: Sequence[float]) -> list[list[float]]:
        weighted = [ms * each.runs for ms, each in zip(calls_ms, everyone, strict=True)]
        return [weighted[: len(base)], weighted[len(base) :]]

    budget = Budget(budget_s)
    rounds = budget.rounds(lambda: list(map(sum, by_side(timer.round()))))
    decision = decide(rounds, threshold, error_rate, budget.is_over)
    # As for a whole model: the base's time is from launches by themselves, the rest are ratios.
    base_ms = sum(by_side(list(map(timer.alone_ms, range(len(everyone)))))[0])
    totals = base_ms, base_ms * decision.estimate.ratio
    shares = by_side(list(map(statistics.median, timer.times)))
    ms = [[t * total / sum(side) for t in side] for side, total in zip(shares, totals, strict=True)]
    return Alone(ms, decision)
