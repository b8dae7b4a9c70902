"""The steps in one case's times on one machine. docs/reports.md gives the method."""

import itertools
import math
import statistics
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from iree_bench.results.intervals import t_quantile

Floats = NDArray[np.float64]

# Fewer runs than this on a side could be a bad hour of the machine.
MIN_RUNS_A_SIDE = 3
_MIN_STEP = math.log(1.02)
# One or two runs must be this far off to be worth a word.
_MIN_RECENT_STEP = math.log(1.10)
# In upper quartiles of the change from run to run. In a short series the median is often tiny.
_SPIKE_HEIGHT = 3
# A range may miss 1 time in 20. Its limit is far stricter, since the best of many places is
# chosen, a step is found more often where noise has sharpened it, and real noise has a long tail.
_RANGE_ERROR_RATE = 0.0002
# For telling two levels apart that are no neighbours.
_LEVEL_ERROR_RATE = 0.01
_MIN_VARIANCE = 1e-12


class Step(msgspec.Struct, frozen=True):
    last_before: int  # Positions among the runs: between these two it most likely lies.
    first_after: int
    before_ms: float
    after_ms: float
    # The last run that is surely before it, and the first that is surely after it.
    span: tuple[int, int] = (0, 0)

    @property
    def ratio(self) -> float:
        return self.after_ms / self.before_ms


class Course(NamedTuple):
    steps: list[Step]
    # The present level over the best earlier one if it is slower, or else over the first one.
    standing: float = 1.0
    # The latest runs are far off, but too few to be a step.
    recent: Step | None = None


class _Series(NamedTuple):
    positions: list[int]
    logs: Floats


def course_of(times_ms: Mapping[int, float], error_rate: float) -> Course:
    """`times_ms` maps the positions of runs, in order, to a case's time in each."""
    whole = _Series(list(times_ms), np.log(list(times_ms.values())))
    if len(times_ms) < 2 * MIN_RUNS_A_SIDE:
        return Course([], recent=_recent_step(whole, whole, error_rate))
    calm = _without_spikes(whole)
    edges = _settled(calm.logs, [0, *_splits(calm.logs, error_rate), len(calm.logs)])
    steps = [_step(calm, *edges[i : i + 3]) for i in range(len(edges) - 2)]
    present = _Series(calm.positions[edges[-2] :], calm.logs[edges[-2] :])
    return Course(
        steps,
        _standing(np.split(calm.logs, edges[1:-1])),
        _recent_step(whole, present, error_rate),
    )


def _without_spikes(series: _Series) -> _Series:
    """One or two runs far from those around them could fake a step, or hide one."""
    limit = _SPIKE_HEIGHT * statistics.quantiles(np.abs(np.diff(series.logs)).tolist())[-1]
    width = 2 * MIN_RUNS_A_SIDE - 1  # The median of so many follows a step, but not a spike.
    medians = np.median(np.lib.stride_tricks.sliding_window_view(series.logs, width), axis=1)
    is_calm = np.abs(series.logs - np.pad(medians, width // 2, mode="edge")) <= limit
    return _Series(list(itertools.compress(series.positions, is_calm)), series.logs[is_calm])


def _splits(logs: Floats, error_rate: float) -> list[int]:
    """Binary segmentation: split at the clearest step, then look on either side of it."""
    from scipy.stats import ttest_ind_from_stats

    if len(logs) < 2 * MIN_RUNS_A_SIDE:
        return []
    start, split, end = _trials(len(logs))
    test = ttest_ind_from_stats(*_summary(logs, start, split), *_summary(logs, split, end))
    best = np.lexsort((-np.abs(test.statistic), test.pvalue))[0]
    if test.pvalue[best] * len(split) >= error_rate:
        return []
    at = int(split[best])
    later = [at + offset for offset in _splits(logs[at:], error_rate)]
    return [*_splits(logs[:at], error_rate), at, *later]


@cache
def _trials(length: int) -> NDArray[np.int64]:
    """Starts, splits and ends: in the whole, its overlapping halves, and so on.

    Over the whole alone, two steps can cancel.
    """
    trials, width = [], length
    while width >= 2 * MIN_RUNS_A_SIDE:
        for start in [*range(0, length - width, width // 2), length - width]:
            offsets = range(MIN_RUNS_A_SIDE, width - MIN_RUNS_A_SIDE + 1)
            trials += [(start, start + offset, start + width) for offset in offsets]
        width //= 2
    return np.array(trials).T


def _summary(
    logs: Floats, start: NDArray[np.int64] | int, end: NDArray[np.int64] | int
) -> tuple[Floats, Floats, Floats]:
    """The mean (less the overall one), standard deviation and length of many slices at once."""
    centred = np.concatenate(([0], logs - logs.mean()))
    sums, squares = np.cumsum(centred), np.cumsum(centred**2)
    length = np.asarray(end - start, dtype=float)
    mean = (sums[end] - sums[start]) / length
    variance = (squares[end] - squares[start] - length * mean**2) / np.maximum(length - 1, 1)
    return mean, np.sqrt(np.maximum(variance, _MIN_VARIANCE)), length


def _misfits(logs: Floats) -> Floats:
    """The squares that two levels leave unexplained, with a step after each run but the last."""
    splits = np.arange(1, len(logs))
    sides = _summary(logs, 0, splits), _summary(logs, splits, len(logs))
    before, after = (deviation**2 * (length - 1) for _, deviation, length in sides)
    return before + after


def _settled(logs: Floats, edges: list[int]) -> list[int]:
    """Move each split to its best place between its neighbours, and drop the small steps."""
    kept = [edges[0]]
    for end in edges[2:]:
        between = logs[kept[-1] : end]
        allowed = _misfits(between)[MIN_RUNS_A_SIDE - 1 : 1 - MIN_RUNS_A_SIDE]
        if allowed.size:
            split = MIN_RUNS_A_SIDE + int(allowed.argmin())
            if abs(np.median(between[split:]) - np.median(between[:split])) >= _MIN_STEP:
                kept.append(kept[-1] + split)
    return [*kept, edges[-1]]


def _step(series: _Series, start: int, split: int, end: int) -> Step:
    """Its span covers every place that fits the times nearly as well as the best one."""
    misfits, freedom = _misfits(series.logs[start:end]), end - start - 2
    own = misfits[split - start - 1]
    limit = own * (1 + t_quantile(freedom, _RANGE_ERROR_RATE) ** 2 / freedom)
    places = start + np.flatnonzero(misfits <= limit)
    before, after = (
        math.exp(np.median(side)) for side in (series.logs[start:split], series.logs[split:end])
    )
    at = series.positions
    return Step(at[split - 1], at[split], before, after, (at[places[0]], at[places[-1] + 1]))


def _standing(levels: list[Floats]) -> float:
    from scipy.stats import ttest_ind_from_stats

    def summary(level: Floats) -> tuple[Floats, Floats, Floats]:
        _, deviation, length = _summary(level, 0, len(level))
        return np.asarray(level.mean()), deviation, length

    def change_from(level: Floats) -> float:
        change = float(np.median(present) - np.median(level))
        if level is earlier[-1]:  # That is the last step.
            return change
        is_clear = ttest_ind_from_stats(*summary(level), *summary(present))[1] < _LEVEL_ERROR_RATE
        return change if is_clear and abs(change) >= _MIN_STEP else 0.0

    *earlier, present = levels
    changes = [change_from(level) for level in earlier] or [0.0]
    return math.exp(max(changes) if max(changes) > 0 else changes[0])


def _recent_step(whole: _Series, present: _Series, error_rate: float) -> Step | None:
    """Whether each of the last runs lies outside the prediction interval of the present level."""
    for length in range(MIN_RUNS_A_SIDE - 1, 0, -1):
        if len(whole.logs) < length + MIN_RUNS_A_SIDE:
            continue
        last_before, first_after = whole.positions[-length - 1], whole.positions[-length]
        level = present.logs[np.less(present.positions, first_after)]
        if len(level) < MIN_RUNS_A_SIDE:
            continue
        noise = level.std(ddof=1) * math.sqrt(1 + 1 / len(level))
        limit = max(_MIN_RECENT_STEP, noise * t_quantile(len(level) - 1, error_rate))
        latest = whole.logs[-length:]
        if (latest - level.mean()).min() > limit or (latest - level.mean()).max() < -limit:
            before, after = math.exp(np.median(level)), math.exp(latest.mean())
            span = present.positions[len(level) - 1], first_after
            return Step(last_before, first_after, before, after, span)
    return None
