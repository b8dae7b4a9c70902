"""Many runs in order, and the steps in each case's time. docs/reports.md gives the method."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import msgspec

from iree_bench.results.intervals import SUITE_ERROR_RATE, t_quantile
from iree_bench.results.runs import CaseResult, Results
from iree_bench.run.devices.machine import Machine, differences
from iree_bench.text import some_of

# Fewer runs than this on a side could be a bad hour of the machine.
_MIN_RUNS_A_SIDE = 3
_MIN_STEP = math.log(1.02)
# In upper quartiles of the change from run to run. In a short series the median is often tiny.
_SPIKE_HEIGHT = 3
# Setting spikes aside makes the rest look calmer, and so adds some false steps.
_PAGE_ERROR_RATE = SUITE_ERROR_RATE / 2


class Step(msgspec.Struct, frozen=True):
    last_before: int  # Both are positions among the runs.
    first_after: int
    before_ms: float
    after_ms: float


class TrendRun(NamedTuple):
    name: str
    results: Results
    machine: int  # Runs on like machines share a number. The first is 0.


class CaseTrend(NamedTuple):
    id: str
    results: list[CaseResult | None]  # One for each run.
    steps: list[Step]


class Trend(NamedTuple):
    runs: list[TrendRun]
    cases: list[CaseTrend]
    notes: list[str]


def build_trend(named_results: Mapping[str, Results]) -> Trend:
    names, notes = _in_order(named_results)
    machines: list[Machine] = []
    runs = [
        TrendRun(name, named_results[name], _machine_number(named_results[name].machine, machines))
        for name in names
    ]
    by_case: dict[str, list[CaseResult | None]] = {}
    series: dict[tuple[str, int], dict[int, float]] = {}
    for position, run in enumerate(runs):
        for case in run.results.cases:
            if case.id not in by_case:
                by_case[case.id] = [None] * len(runs)
            by_case[case.id][position] = case
            if case.status == "ok":
                series.setdefault((case.id, run.machine), {})[position] = case.median_ms

    steps: dict[str, list[Step]] = {case_id: [] for case_id in by_case}
    for (case_id, _), times in series.items():
        steps[case_id] += find_steps(times, _PAGE_ERROR_RATE / len(series))
    cases = [
        CaseTrend(case_id, results, sorted(steps[case_id], key=lambda step: step.first_after))
        for case_id, results in sorted(by_case.items())
    ]

    if machines[1:]:
        notes.append(
            f"The machines differ ({'; '.join(differences(*machines[:2]))}). Steps are sought "
            "among the runs of each machine, so a change of machine is never one."
        )
    if all(len(times) < 2 * _MIN_RUNS_A_SIDE for times in series.values()):
        notes.append(
            f"Finding a step takes {2 * _MIN_RUNS_A_SIDE} runs of a case on one machine, and no "
            "case has that many. For two runs, use iree-bench compare."
        )
    if unfinished := [run.name for run in runs if not run.results.complete]:
        notes.append(f"These runs did not finish, and leave gaps: {some_of(unfinished)}.")
    return Trend(runs, cases, notes)


def find_steps(times_ms: Mapping[int, float], error_rate: float) -> list[Step]:
    """`times_ms` maps the positions of runs, in order, to a case's time in each."""
    if len(times_ms) < 2 * _MIN_RUNS_A_SIDE:
        return []
    logs = _without_spikes({position: math.log(time) for position, time in times_ms.items()})
    positions, values = list(logs), list(logs.values())
    splits = _splits(values, error_rate)
    if not splits:
        return []
    edges = [0, *splits, len(values)]
    levels = [statistics.median(values[start:end]) for start, end in itertools.pairwise(edges)]
    return [
        Step(positions[split - 1], positions[split], math.exp(before), math.exp(after))
        for split, (before, after) in zip(splits, itertools.pairwise(levels), strict=True)
        if abs(after - before) >= _MIN_STEP
    ]


def _in_order(named_results: Mapping[str, Results]) -> tuple[list[str], list[str]]:
    """The names from the oldest on, and a note if the dates cannot tell."""
    dates = {}
    for name, results in named_results.items():
        try:
            date = datetime.fromisoformat(results.created)
        except ValueError:
            return list(named_results), [f"{name} has no date, so the runs are in the order given."]
        dates[name] = date if date.tzinfo else date.replace(tzinfo=UTC)
    return sorted(dates, key=dates.__getitem__), []


def _machine_number(machine: Machine, known: list[Machine]) -> int:
    """Its place in `known`, to which it is added if it is like none of them."""
    for number, other in enumerate(known):
        if not differences(machine, other):
            return number
    known.append(machine)
    return len(known) - 1


def _without_spikes(logs: dict[int, float]) -> dict[int, float]:
    """One or two runs far from those around them could fake a step, or hide one."""
    values = list(logs.values())
    changes = [abs(a - b) for a, b in itertools.pairwise(values)]
    limit = _SPIKE_HEIGHT * statistics.quantiles(changes)[-1]
    width = 2 * _MIN_RUNS_A_SIDE - 1  # The median of so many follows a step, but not a spike.
    starts = (min(max(0, i - width // 2), len(values) - width) for i in range(len(values)))
    return {
        position: value
        for (position, value), start in zip(logs.items(), starts, strict=True)
        if abs(value - statistics.median(values[start : start + width])) <= limit
    }


def _splits(values: list[float], error_rate: float) -> list[int]:
    """Binary segmentation: split at the clearest step, then look on either side of it."""
    windows = list(_windows(len(values)))
    tests = sum(end - start - 2 * _MIN_RUNS_A_SIDE + 1 for start, end in windows)
    strength, split = 0.0, 0
    for start, end in windows:
        t_value, offset = _best_split(values[start:end])
        candidate = t_value / _critical_t(end - start - 2, error_rate / tests)
        if candidate > strength:
            strength, split = candidate, start + offset
    if strength <= 1:
        return []
    later = [split + offset for offset in _splits(values[split:], error_rate)]
    return [*_splits(values[:split], error_rate), split, *later]


def _windows(length: int) -> Iterator[tuple[int, int]]:
    """The whole, its overlapping halves, and so on: over the whole, two steps can cancel."""
    width = length
    while width >= 2 * _MIN_RUNS_A_SIDE:
        for start in [*range(0, length - width, width // 2), length - width]:
            yield start, start + width
        width //= 2


def _best_split(values: list[float]) -> tuple[float, int]:
    """The largest two-sample t value of any split, and where that split is."""
    length, mean = len(values), statistics.fmean(values)
    centred = [value - mean for value in values]
    sums = [0.0, *itertools.accumulate(centred)]
    explained, split = max(
        (sums[split] ** 2 * length / (split * (length - split)), split)
        for split in range(_MIN_RUNS_A_SIDE, length - _MIN_RUNS_A_SIDE + 1)
    )
    unexplained = sum(value * value for value in centred) - explained
    return math.sqrt(explained * (length - 2) / max(unexplained, 1e-12)), split


_critical_t = cache(t_quantile)
