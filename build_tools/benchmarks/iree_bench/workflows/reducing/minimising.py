"""Finding few items that pass a test, in few tests. All the items together are known to pass."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
Test = Callable[[Sequence[T]], bool]

_GROWTH = 4


def widen(likeliest_first: Sequence[T], passes: Test[T], length: int) -> bool:
    """Try ever longer starts, from `length` up to half of the items, until one passes."""
    while not passes(likeliest_first[:length]):
        length *= _GROWTH
        if 2 * length > len(likeliest_first):
            return False
    return True


def halve(items: Sequence[T], passes: Test[T]) -> None:
    """Look for one item that passes alone. If a first half fails, the second is taken to pass."""
    while len(items) > 1:
        first, second = items[: len(items) // 2], items[len(items) // 2 :]
        items = first if passes(first) else second
    passes(items)


def pick(
    items: Sequence[T],
    passes: Test[T],
    likeliest_first: Callable[[list[T], Sequence[T]], Sequence[T]] = lambda _, rest: rest,
) -> None:
    """Look for items that pass only together: the last of the shortest start that passes is one."""
    needed: list[T] = []
    while items:
        length = _shortest_start(needed, items, passes)
        needed.append(items[length - 1])
        items = [] if passes(needed) else likeliest_first(needed, items[: length - 1])


def _shortest_start(needed: list[T], items: Sequence[T], passes: Test[T]) -> int:
    def suffices(length: int) -> bool:
        return passes([*needed, *items[:length]])

    low, high = 1, len(items)
    # Once the likeliest come first, a short start is the better guess.
    while needed and 2 * low - 1 < high:
        if suffices(2 * low - 1):
            high = 2 * low - 1
        else:
            low *= 2
    return bisect_left(range(high), True, low, high, key=suffices)
