"""Which dispatches account for a regression."""

import re
from collections import defaultdict

from iree_bench.compare.comparison import DispatchChange

_ENOUGH = 0.8
_SMALLEST_SHARE = 0.05
_MOST = 5


def blame_dispatches(
    base: dict[str, float], new: dict[str, float], base_ms: float, new_ms: float
) -> list[DispatchChange]:
    """The fewest dispatches that explain most of the slowdown, the worst first.

    A launch's speed is noisy, but the shares of its dispatches are steady. So each side's shares
    are scaled to the time that the comparison found.
    """
    if not sum(base.values()) or not sum(new.values()) or new_ms <= base_ms:
        return []
    # One new dispatch renumbers all after it, so then they are matched by operation and shape.
    by_number = base.keys() == new.keys()
    before, after = _scaled(base, base_ms, by_number), _scaled(new, new_ms, by_number)
    # Of all that grew: where another dispatch shrank or went, that is more than the slowdown.
    growth = {name: time - before[name] for name, time in after.items() if time > before[name]}
    changes = [
        DispatchChange(name, before[name], after[name], grown / sum(growth.values()))
        for name, grown in growth.items()
    ]
    blamed: list[DispatchChange] = []
    for change in sorted(changes, key=lambda change: -change.share)[:_MOST]:
        is_needed = sum(earlier.share for earlier in blamed) < _ENOUGH
        if not blamed or (is_needed and change.share >= _SMALLEST_SHARE):
            blamed.append(change)
    return blamed


def _scaled(times: dict[str, float], total_ms: float, by_number: bool) -> dict[str, float]:
    scaled: dict[str, float] = defaultdict(float)
    scale = total_ms / sum(times.values())
    for name, time in times.items():
        scaled[name if by_number else re.sub(r"_dispatch_\d+", "_dispatch_*", name)] += time * scale
    return scaled
