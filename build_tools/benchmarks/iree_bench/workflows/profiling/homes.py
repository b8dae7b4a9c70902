"""The smallest groups of nodes that both sides can time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from iree_bench.workflows.layer_map import LayerMap


class Homes:
    """The row of each node, known by one of its nodes.

    Only the roots of dispatches join rows. A cheap node goes with the layer before it in one
    runtime and with the layer after it in the other, which would chain the whole model together.
    """

    def __init__(self, layer_map: LayerMap, covers: Sequence[Sequence[int]]) -> None:
        self._listing, sites = layer_map.listing, layer_map.sites
        self._roots = {site.root for site in sites if site.root is not None}
        self._joined = DisjointSet(range(len(self._listing.nodes)))
        self._placed = set(self._roots)
        for cover in covers:
            self._join(self._roots.intersection(cover))
        for site in sites:
            self._place(site.fused, site.roots)
        for cover in covers:
            self._place(cover, self._anchors(cover))
        self._place_the_rest()
        for cover in covers:
            if not self._anchors(cover):
                self._join(cover)

    def of_work(self, nodes: Sequence[int]) -> int | None:
        return int(self._joined[(self._anchors(nodes) or nodes)[0]]) if nodes else None

    def members(self) -> dict[int | None, list[int]]:
        groups = self._joined.subsets()
        return {self._joined[min(group)]: sorted(group) for group in groups}

    def _anchors(self, nodes: Sequence[int]) -> list[int]:
        return [n for n in nodes if n in self._roots] or [n for n in nodes if n in self._placed]

    def _place_the_rest(self) -> None:
        """IREE has no code for them: a reshape is free, and a transpose goes into its reader."""
        nodes, makers, readers = self._listing.nodes, dict[str, int](), defaultdict(list)
        for number, node in enumerate(nodes):
            makers |= dict.fromkeys(node.outputs, number)
            for name in node.inputs:
                readers[name].append(number)
        for number in reversed(range(len(nodes))):
            after = (n for name in nodes[number].outputs for n in readers[name])
            self._place([number], [n for n in after if n in self._placed])
        for number, node in enumerate(nodes):
            before = (makers[name] for name in node.inputs if name in makers)
            self._place([number], [n for n in before if n in self._placed])

    def _place(self, nodes: Iterable[int], hosts: Sequence[int]) -> None:
        if hosts and (homeless := [number for number in nodes if number not in self._placed]):
            self._join([hosts[0], *homeless])
            self._placed.update(homeless)

    def _join(self, nodes: Iterable[int]) -> None:
        numbers = list(nodes)
        for other in numbers[1:]:
            self._joined.merge(numbers[0], other)
