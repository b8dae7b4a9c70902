"""How a launch is divided into parts, and what it measured."""

from typing import NamedTuple

# A launch times itself in parts, and the first part warms it up.
_PARTS = 5
_SLOW_CALL_MS = 500.0


class Sample(NamedTuple):
    """One launch's time for one call of the function. Noise only ever adds to a part's time."""

    wall_ms: float  # The median of its parts.
    cpu_ms: float  # The mean of the faster half.
    best_ms: float  # The mean of the fastest tenth.

    @property
    def utilisation(self) -> float:
        return self.cpu_ms / self.wall_ms


class Schedule(NamedTuple):
    iterations: int  # In each part.
    parts: int

    @property
    def timed_iterations(self) -> int:
        return self.iterations * max(1, self.parts - 1)


ONE_CALL = Schedule(1, 1)


def schedule_for(call_ms: float, seconds: float, part_ms: float | None = None) -> Schedule:
    """How to spend about `seconds` of a launch: in a few parts, or in parts of `part_ms`."""
    calls = max(1, round(seconds * 1000 / call_ms))
    fewest_parts = 2 if call_ms > _SLOW_CALL_MS else 3
    wanted_parts = calls // max(1, round(part_ms / call_ms)) if part_ms else min(_PARTS, calls)
    parts = max(fewest_parts, wanted_parts)
    return Schedule(max(1, calls // parts), parts)
