"""From both sides' times to rows that they can be compared in."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from iree_bench.graphs.graph import constants_in
from iree_bench.toolchain.kernels import Kernel
from iree_bench.workers.graph_terms import Listing, Node
from iree_bench.workflows.layer_map import LayerMap
from iree_bench.workflows.profiling.covers import covers_of
from iree_bench.workflows.profiling.homes import Homes
from iree_bench.workflows.profiling.profile import Layer, Operator

T = TypeVar("T", Layer, Operator)

NO_LAYER = "(kernels of no layer)"
OWN_WORK = "(the runtime's own work)"
# A dispatch is named after its largest operation and that one's loops.
_LOOPS = re.compile(r"_dispatch_\d+_(?P<kind>[a-z]\w*?)_(?P<sizes>(\d+x)+\d+)(_|$)")
_PRODUCT_KIND = re.compile("conv|mat|mmt|contract")
_PRODUCT_OP = re.compile(r"conv|matmul|gemm|\.linear|\.dot|fully_connected", re.IGNORECASE)
_POOL_OP = re.compile("pool|reduce_window", re.IGNORECASE)
_MOST_SHOWN_INPUTS = 2


class EngineTimes(NamedTuple):
    call_ms: float
    times: Mapping[str, float]  # Of IREE's dispatches, or of a baseline's kernels by their labels.

    @property
    def rest_ms(self) -> float:
        return max(0.0, round(self.call_ms - sum(self.times.values()), 9))


class LayerRow(NamedTuple):
    layer: Layer
    numbers: list[int]  # Of its nodes.


class _Work(NamedTuple):
    """A run of a dispatch, or a kernel."""

    name: str
    nodes: Sequence[int]
    ms: float


def rows_of(
    layer_map: LayerMap, ours: EngineTimes | None, theirs: EngineTimes | None
) -> list[LayerRow]:
    """The largest loss first. Each side's column adds up to its call."""
    listing = layer_map.listing
    dispatches = _dispatch_runs(layer_map, ours.times) if ours else []
    kernels = _kernel_runs(listing, theirs.times) if theirs else []
    homes = Homes(layer_map, [kernel.nodes for kernel in kernels])
    work: dict[int | None, tuple[list[_Work], list[_Work]]] = defaultdict(lambda: ([], []))
    for side, runs in enumerate((dispatches, kernels)):
        for run in runs:
            work[homes.of_work(run.nodes)][side].append(run)
    members, constants, rows = homes.members(), constants_in(listing, {}), []
    for home, (own, other) in work.items():
        layer = Layer(
            name=NO_LAYER,
            ms=_sum(own) if ours else None,
            baseline_ms=_sum(other) if theirs else None,
            dispatches=_slowest_first(own),
            kernels=list(dict.fromkeys(run.name for run in other)),
            operations=sum(_operations(run, listing) for run in own) or None,
        )
        if home is not None:
            main = _main_node(own, other, members[home])
            layer = _named(layer, listing, constants, members[home], main)
        rows.append(LayerRow(layer, members.get(home, [])))
    rests = [side.rest_ms if side else None for side in (ours, theirs)]
    rows.append(LayerRow(Layer(name=OWN_WORK, ms=rests[0], baseline_ms=rests[1]), []))
    rows.sort(key=lambda row: -row.layer.loss_ms)
    shared = _with_shares([row.layer for row in rows])
    return [row._replace(layer=layer) for row, layer in zip(rows, shared, strict=True)]


def by_operator(layers: Sequence[Layer]) -> list[Operator]:
    groups = defaultdict(list)
    for layer in layers:
        groups[layer.op or layer.name].append(layer)
    operators = [
        Operator(
            op=op,
            layers=sum(bool(layer.nodes) for layer in own),
            ms=_total(layer.ms for layer in own),
            baseline_ms=_total(layer.baseline_ms for layer in own),
        )
        for op, own in groups.items()
    ]
    return _with_shares(sorted(operators, key=lambda operator: -operator.loss_ms))


def _dispatch_runs(layer_map: LayerMap, times: Mapping[str, float]) -> list[_Work]:
    sites = [site for site in layer_map.sites if site.dispatch in times]
    runs = Counter(site.dispatch for site in sites)
    return [_Work(s.dispatch, s.roots, times[s.dispatch] / runs[s.dispatch]) for s in sites] + [
        _Work(name, [], ms) for name, ms in times.items() if name not in runs
    ]


def _kernel_runs(listing: Listing, times: Mapping[str, float]) -> list[_Work]:
    by_kernel = {Kernel.labelled(label): ms for label, ms in times.items()}
    kernels = sorted(by_kernel, key=lambda kernel: kernel.position)
    pairs = zip(kernels, covers_of(kernels, listing), strict=True)
    return [_Work(kernel.kind, cover, by_kernel[kernel]) for kernel, cover in pairs]


def _main_node(dispatches: Sequence[_Work], kernels: Sequence[_Work], nodes: list[int]) -> int:
    """That of the slowest dispatch, or without any, of the slowest kernel."""
    slowest = max(dispatches or kernels, key=lambda run: run.ms)
    return next(number for number in (*slowest.nodes, *nodes) if number in nodes)


def _named(
    layer: Layer, listing: Listing, constants: set[str], numbers: list[int], main: int
) -> Layer:
    node = listing.nodes[main]
    shown = [
        each
        for each in map(listing.nodes.__getitem__, numbers)
        if each is node or not constants.issuperset(each.outputs)
    ]
    return replace(
        layer,
        name=node.title.partition(";")[0],  # TFLite lists all that it has fused into a node.
        op=node.op,
        shapes=_shapes(node, listing, constants),
        nodes=[each.title for each in shown],
        ops=[each.op for each in shown],
        position=main,
    )


def _shapes(node: Node, listing: Listing, constants: set[str]) -> str:
    def types(names: Iterable[str]) -> str:
        known = (listing.types[name].type if name in listing.types else "?" for name in names)
        return ", ".join(list(known)[:_MOST_SHOWN_INPUTS])

    if not listing.types.keys() & {*node.inputs, *node.outputs}:
        return ""
    taken = [name for name in node.inputs if name not in constants]
    scalars = {name for name in taken if name in listing.types and not listing.types[name].shape}
    return (
        f"{types(name for name in taken if name not in scalars)} -> {types(node.outputs)}".strip()
    )


def _operations(dispatch: _Work, listing: Listing) -> int:
    """A multiplication and an addition for each turn of its loops."""
    if not (loops := _LOOPS.search(dispatch.name)):
        return 0
    sizes = list(map(int, loops["sizes"].split("x")))
    op = "".join(listing.nodes[number].op for number in dispatch.nodes)
    # IREE calls a pool a conv, and a product that it has reshaped a reduction.
    if loops["kind"] == "reduction":
        is_product = bool(sizes[2:] and _PRODUCT_OP.search(op))
    else:
        is_product = bool(_PRODUCT_KIND.search(loops["kind"]) and not _POOL_OP.search(op))
    return 2 * math.prod(sizes) if is_product else 0


def _with_shares(rows: Sequence[T]) -> list[T]:
    lost_ms = sum(row.loss_ms for row in rows if row.loss_ms > 0)
    return [replace(row, share=row.loss_ms / lost_ms) if row.loss_ms > 0 else row for row in rows]


def _slowest_first(runs: Iterable[_Work]) -> list[str]:
    return list(dict.fromkeys(run.name for run in sorted(runs, key=lambda run: -run.ms)))


def _sum(runs: Iterable[_Work]) -> float:
    return math.fsum(run.ms for run in runs)


def _total(times: Iterable[float | None]) -> float | None:
    known = [ms for ms in times if ms is not None]
    return math.fsum(known) if known else None
