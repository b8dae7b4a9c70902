"""What a deployment sees: the times of single calls, and the wait for the first answer."""

import math
import statistics
from collections.abc import Sequence

from iree_bench.results.runs import Percentiles
from iree_bench.timing.schedules import ONE_CALL, Schedule
from iree_bench.timing.staged import StagedCase

# With these many, two calls are slower than the percentile. With fewer it would be the maximum.
_FEWEST_CALLS = {50: 5, 90: 20, 99: 200}
_MOST_CALLS = 1000
_WARM_UP_SHARE = 0.1
_AGREEMENT = 0.1
_STARTS = 3
_STARTS_MS = 250.0


def measure_latency(staged: StagedCase, call_ms: float, seconds: float) -> Percentiles | None:
    """One launch of about `seconds` that times each call by itself."""
    calls = min(_MOST_CALLS, int(seconds * 1000 / call_ms))
    if calls < min(_FEWEST_CALLS.values()):
        return None
    launch = staged.launch(Schedule(1, calls + math.ceil(calls * _WARM_UP_SHARE)))
    rows = staged.output_of(staged.station.device.run([launch])[0]).repetitions
    return percentiles_of([row.wall_ms for row in rows[-calls:]])


def percentiles_of(calls_ms: Sequence[float]) -> Percentiles:
    """By nearest rank, so each is the time of a real call."""
    ordered = sorted(calls_ms)
    p50, p90, p99 = (
        ordered[math.ceil(len(ordered) * percent / 100) - 1] if len(ordered) >= fewest else None
        for percent, fewest in _FEWEST_CALLS.items()
    )
    return Percentiles(p50, p90, p99)


def why_p50_differs(latency: Percentiles | None, time_ms: float) -> str:
    if not latency or not latency.p50 or abs(latency.p50 / time_ms - 1) <= _AGREEMENT:
        return ""
    return (
        "p50 is over 10% from the median. Percentiles come from a later launch, which stops "
        "between calls: that slows short calls, and the machine's speed drifts."
    )


def start_up_ms(staged: StagedCase) -> float:
    """The whole time of one process that loads the model, makes one call and ends."""
    (launched,) = staged.station.device.run([staged.launch(ONE_CALL, resident=None)])
    staged.output_of(launched)
    return launched.finished.wall_s * 1000


def measure_start_up(staged: StagedCase, known_ms: Sequence[float] = ()) -> float:
    """The median of a few starts, or one that is slow."""
    if known_ms:
        return statistics.median(known_ms)
    times = [start_up_ms(staged)]
    while len(times) < _STARTS and times[0] < _STARTS_MS:
        times.append(start_up_ms(staged))
    return statistics.median(times)
