"""Which dispatches of the two sides do the same piece of the model's work."""

from collections.abc import Mapping, Sequence

from iree_bench.compare.dispatches import Match, match_by_name, program_order, without_number
from iree_bench.workflows.explaining.dissecting import Dispatch

Group = tuple[set[str], set[str]]


def match_by_source(base: Mapping[str, Dispatch], new: Mapping[str, Dispatch]) -> list[Match]:
    """Put every dispatch into one match. The sides' lines must be those of one source.

    Dispatches belong together if they were formed around the same operation. To share any operation
    is not enough: cheap ones move to a neighbour, which would chain the whole model together.
    """
    sides = [dict(base), dict(new)]
    twins = _take_twins(*sides)
    groups = _around_shared_roots(sides)
    for side, dispatches in enumerate(sides):
        for name in dispatches:
            if not any(name in group[side] for group in groups):
                _join_host(groups, sides, side, name)
    matches = [Match(*(tuple(sorted(side, key=program_order)) for side in g)) for g in groups]
    left = [
        sorted(dispatches.keys() - {name for group in groups for name in group[side]})
        for side, dispatches in enumerate(sides)
    ]
    return [*twins, *matches, *match_by_name(*left)]


def _take_twins(base: dict[str, Dispatch], new: dict[str, Dispatch]) -> list[Match]:
    """Remove the pairs that have the same operation, shape and source."""
    known = {(without_number(name), each.lines): name for name, each in base.items() if each.lines}
    twins = []
    for name, each in list(new.items()):
        if twin := known.pop((without_number(name), each.lines), None):
            twins.append(Match((twin,), (name,)))
            del base[twin], new[name]
    return twins


def _around_shared_roots(sides: Sequence[Mapping[str, Dispatch]]) -> list[Group]:
    groups: list[Group] = []
    for name, each in sides[1].items():
        group = {old for old, other in sides[0].items() if other.roots & each.roots}, {name}
        for other in [other for other in groups if other[0] & group[0]]:
            groups.remove(other)
            group = group[0] | other[0], group[1] | other[1]
        if group[0]:
            groups.append(group)
    return groups


def _join_host(
    groups: list[Group], sides: Sequence[Mapping[str, Dispatch]], side: int, name: str
) -> None:
    """Put a dispatch with the one that the other side has fused its root into."""
    others, roots = sides[1 - side], sides[side][name].roots
    host = max(others, key=lambda other: len(others[other].lines & roots), default=None)
    if host is None or not others[host].lines & roots:
        return
    group = next((group for group in groups if host in group[1 - side]), None)
    if group is None:
        groups.append(group := (set(), set()))
        group[1 - side].add(host)
    group[side].add(name)
