"""Which of a model's nodes each of a baseline's kernels stands for."""

import itertools
from collections.abc import Sequence

from iree_bench.alignment import align
from iree_bench.graphs.graph import constants_in
from iree_bench.toolchain.kernels import Kernel
from iree_bench.workers.graph_terms import Listing


def covers_of(kernels: Sequence[Kernel], listing: Listing) -> list[list[int]]:
    """The numbers of each one's nodes. A change of layout has none."""
    constants = constants_in(listing, {})
    varying = [n for n, node in enumerate(listing.nodes) if not constants.issuperset(node.outputs)]
    if any(kernel.tensors for kernel in kernels):
        return _by_tensors(kernels, listing, set(varying))
    return _by_order(kernels, listing, set(varying))


def _by_tensors(kernels: Sequence[Kernel], listing: Listing, varying: set[int]) -> list[list[int]]:
    """A fused kernel reaches from where it ends back to where others do."""
    makers = {name: n for n, node in enumerate(listing.nodes) for name in node.outputs}
    covers = [[makers[name] for name in each.tensors if name in makers] for each in kernels]
    free = varying.difference(*covers)
    for cover in covers:
        for number in cover:  # It grows on the way.
            before = {makers.get(name, -1) for name in listing.nodes[number].inputs} & free
            free -= before
            cover += before
    return [sorted(set(cover)) for cover in covers]


def _by_order(kernels: Sequence[Kernel], listing: Listing, varying: set[int]) -> list[list[int]]:
    """What is left between two pairs is one piece of work: nodes were fused, or split."""
    pairs = align([node.op for node in listing.nodes], [kernel.ops for kernel in kernels])
    covers: list[list[int]] = [[] for _ in kernels]
    for node, kernel in pairs:
        covers[kernel] = [node]
    ends = [(-1, -1), *pairs, (len(listing.nodes), len(kernels))]
    for (node, kernel), (next_node, next_kernel) in itertools.pairwise(ends):
        between = [number for number in range(node + 1, next_node) if number in varying]
        for position in range(kernel + 1, next_kernel):
            covers[position] = between
        # A node with no kernel is part of the one before it, as an activation is.
        if next_kernel == kernel + 1 and kernel >= 0:
            results = set(listing.nodes[node].outputs)
            covers[kernel] += [n for n in between if results.intersection(listing.nodes[n].inputs)]
    return covers
