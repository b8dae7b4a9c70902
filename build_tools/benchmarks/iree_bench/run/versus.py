"""Timing a case against its baseline, or a variant against its plain case."""

import math
import time
from collections.abc import Sequence

from iree_bench.results.intervals import paired_estimate
from iree_bench.results.runs import Versus
from iree_bench.timing.staged import Sample, StagedCase
from iree_bench.timing.timer import Timer
from iree_bench.toolchain.engines import ENGINES

PLAIN = "the plain case"
_ERROR_RATE = 0.05
_MIN_ROUNDS = 4
# Rounds go on until the interval is this narrow, or the time is up.
_PRECISION = 0.02
_BUDGET_S = 4.0


def time_against(staged: Sequence[StagedCase], calls: Sequence[Sample]) -> Versus:
    """The first case's time over the second's. `calls` are their first figures."""
    timer, deadline = Timer(staged, calls), time.monotonic() + _BUDGET_S
    log_ratios: list[float] = []
    while True:
        ours, theirs = timer.round()
        log_ratios.append(math.log(ours / theirs))
        if len(log_ratios) >= _MIN_ROUNDS:
            estimate = paired_estimate(log_ratios, _ERROR_RATE)
            if estimate.half_width <= _PRECISION or time.monotonic() > deadline:
                other = staged[1].case
                name = ENGINES[other.engine].title if other.is_baseline else PLAIN
                return Versus(other.id, estimate.ratio, estimate.interval, name)
