"""Which dispatches account for a regression."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from iree_bench.compare.comparison import DispatchChange
from iree_bench.timing.profiles import scaled_to

_ENOUGH = 0.8
_SMALLEST_SHARE = 0.05
_MOST = 5
# A name is such as main_dispatch_3_matmul_64x64x8_f32, or _encoding_1_encode_8x8xf32_to_8x8xf32.
_NUMBER = re.compile(r"(_dispatch_|_encoding_)(\d+)")
_SHAPE = re.compile(r"_[\dD]+(x|_|$).*")


class Match(NamedTuple):
    """The dispatches that do one piece of work on each side. Either side may have none."""

    base: tuple[str, ...]
    new: tuple[str, ...]


def blame_dispatches(
    base: dict[str, float], new: dict[str, float], base_ms: float, new_ms: float
) -> list[DispatchChange]:
    """The fewest dispatches that explain most of the slowdown, the worst first."""
    if not sum(base.values()) or not sum(new.values()) or new_ms <= base_ms:
        return []
    before, after = scaled_to(base, base_ms), scaled_to(new, new_ms)
    is_renumbered = base.keys() != new.keys()

    def label(names: Sequence[str], times: Mapping[str, float]) -> str:
        slowest_first = sorted(names, key=lambda name: -times[name])
        kinds = [*dict.fromkeys(without_number(n) if is_renumbered else n for n in slowest_first)]
        return f"{kinds[0]} and {len(kinds) - 1} more" if kinds[1:] else "".join(kinds)

    changes = []
    for match, share in most_of_the_growth(match_by_name(base, new), before, after):
        name, base_name = label(match.new, after), label(match.base, before)
        times = sum(before[n] for n in match.base), sum(after[n] for n in match.new)
        was = base_name if base_name != name else ""
        changes.append(DispatchChange(name, *times, share, was, match.new))
    return changes


def most_of_the_growth(
    matches: Iterable[Match], before: Mapping[str, float], after: Mapping[str, float]
) -> list[tuple[Match, float]]:
    """The worst first, each with its share of all that grew.

    Where other dispatches shrank or went, all that grew is more than the slowdown.
    """
    changes = {m: sum(after[n] for n in m.new) - sum(before[n] for n in m.base) for m in matches}
    growth = {match: change for match, change in changes.items() if change > 0}
    blamed: list[tuple[Match, float]] = []
    for match in sorted(growth, key=lambda match: -growth[match])[:_MOST]:
        share = growth[match] / sum(growth.values())
        is_needed = sum(earlier for _, earlier in blamed) < _ENOUGH
        if not blamed or (is_needed and share >= _SMALLEST_SHARE):
            blamed.append((match, share))
    return blamed


def match_by_name(base: Collection[str], new: Collection[str]) -> list[Match]:
    """Put every dispatch into one match.

    One new dispatch renumbers all after it, so they are matched by operation and shape. One whose
    shape changed is matched with what the other side has between the same neighbours.
    """
    if set(base) == set(new):
        return [Match((name,), (name,)) for name in base]
    sides = [sorted(names, key=program_order) for names in (base, new)]
    kinds: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate(sides):
        for name in names:
            kinds[without_number(name)][side].append(name)
    matches = [
        Match(tuple(old), tuple(now))
        for old, now in kinds.values()
        if (old and now) or not _NUMBER.search((old or now)[0])
    ]
    matched = [{name for match in matches for name in match[side]} for side in (0, 1)]
    gaps: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate(sides):
        neighbour = ""
        for name in names:
            if name not in matched[side]:
                gaps[f"{program_order(name)[0]} {neighbour}"][side].append(name)
            elif all(len(each) == 1 for each in kinds[without_number(name)]):
                neighbour = without_number(name)
    # What went in one place may have come back in another.
    went = [name for old, now in gaps.values() if not now for name in old]
    came = [name for old, now in gaps.values() if not old for name in now]
    for old, now in (*filter(all, gaps.values()), (went, came)):
        matches += _split(old, now)
    return matches


def without_number(name: str) -> str:
    return _NUMBER.sub(r"\1*", name)


def program_order(name: str) -> tuple[str, int]:
    """A dispatch's function, and its place in it."""
    number = _NUMBER.search(name)
    return (name[: number.end(1)], int(number[2])) if number else (name, 0)


def _split(old: list[str], now: list[str]) -> list[Match]:
    """The smallest matches that the names leave no doubt about."""
    if old and now:
        operations = [[_SHAPE.sub("", without_number(n)) for n in side] for side in (old, now)]
        if operations[0] != operations[1]:
            return [Match(tuple(old), tuple(now))]
        return [Match((one,), (other,)) for one, other in zip(old, now, strict=True)]
    return [Match((name,), ()) for name in old] + [Match((), (name,)) for name in now]
