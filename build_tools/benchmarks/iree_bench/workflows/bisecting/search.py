"""The search itself. It knows revisions only by their positions, and asks a `Judge` about them."""

import itertools
from collections.abc import Callable
from typing import Literal, Protocol

# Once this many between two revisions have proved unusable, the rest are taken to be so too.
MOST_FAILURES = 12

Span = tuple[int, int]
Evidence = Literal["strong", "weak", "none"]


class Judge(Protocol):
    def evidence(self, before: int, after: int) -> Evidence:
        """Of a difference. It only steers the search, so too much of it only costs time."""

    def is_confirmed(self, before: int, after: int) -> bool:
        """Whether fresh samples show a difference beyond doubt."""


class Revisions:
    """Which of `count` revisions can be used. To find out costs a build, so few are tried."""

    def __init__(self, count: int, is_usable: Callable[[int], bool]) -> None:
        self._count = count
        self._ask = is_usable
        self._known: dict[int, bool] = {}

    def any_usable(self) -> int | None:
        """The newest if it is usable, then the oldest, and then one between."""
        for end in (self._count - 1, 0):
            if self._is_usable(end):
                return end
        return self.usable_between(0, self._count - 1)

    def ends(self) -> Span | None:
        """The outermost usable revisions. None unless there are two."""
        if (start := self.any_usable()) is None:
            return None
        first, last = self._towards(0, start), self._towards(self._count - 1, start)
        return (first, last) if first < last else None

    def usable_between(self, low: int, high: int) -> int | None:
        """One near the middle. A broken stretch has its edges found by halving."""
        while True:
            tried = sorted(position for position in self._known if low < position < high)
            if usable := [position for position in tried if self._known[position]]:
                return min(usable, key=lambda position: abs(2 * position - low - high))
            gaps = [(a, b) for a, b in itertools.pairwise([low, *tried, high]) if b - a > 1]
            at_edges = [(a, b) for a, b in gaps if self._is_usable(a) or self._is_usable(b)]
            if not at_edges and (not gaps or len(tried) >= MOST_FAILURES):
                return None
            a, b = max(at_edges or gaps, key=lambda gap: gap[1] - gap[0])
            self._is_usable((a + b) // 2)

    def _towards(self, end: int, start: int) -> int:
        if self._is_usable(end):
            return end
        while (nearer := self.usable_between(*sorted((end, start)))) is not None:
            start = nearer
        return start

    def _is_usable(self, position: int) -> bool:
        if position not in self._known:
            self._known[position] = self._ask(position)
        return self._known[position]


def find_steps(revisions: Revisions, judge: Judge, low: int, high: int) -> list[Span]:
    """The narrowest confirmed spans between two usable revisions that seem to differ."""
    if not (steps := _follow_evidence(revisions, judge, low, high)):
        return []
    # A quick look may have missed a step, so what lies between those found must prove level.
    edges = [low, *itertools.chain(*steps), high]
    gaps = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]
    return sorted(steps + _look_again(revisions, judge, gaps))


def _follow_evidence(revisions: Revisions, judge: Judge, low: int, high: int) -> list[Span]:
    """Both halves are looked at, since each may hold a step.

    Where neither gives one, the change is gradual, or hidden by noise or broken revisions, and
    the whole span is the answer.
    """
    middle = revisions.usable_between(low, high)
    halves = [] if middle is None else [(low, middle), (middle, high)]
    evidence = {half: judge.evidence(*half) for half in halves}
    # Weak evidence is mostly noise, and is followed only while the change is unexplained.
    for wanted in ("strong", "weak"):
        followed = (half for half in halves if evidence[half] == wanted)
        if steps := [s for half in followed for s in _follow_evidence(revisions, judge, *half)]:
            return steps
    if not judge.is_confirmed(low, high):
        return []
    return _look_again(revisions, judge, halves) or [(low, high)]


def _look_again(revisions: Revisions, judge: Judge, spans: list[Span]) -> list[Span]:
    differing = (span for span in spans if judge.is_confirmed(*span))
    return [step for span in differing for step in find_steps(revisions, judge, *span)]
