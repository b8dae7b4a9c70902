"""From made-up times to rows. Nothing is compiled."""

import functools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_bench.alignment import align
from iree_bench.toolchain.kernels import Kernel
from iree_bench.workers.graph_terms import Listing, Node
from iree_bench.workflows.layer_map import DispatchSite, LayerMap
from iree_bench.workflows.profiling.rows import (
    NO_LAYER,
    OWN_WORK,
    EngineTimes,
    by_operator,
    rows_of,
)


def chain(ops, *sites):
    """Node n reads the tensor n, and is named after its operator and n."""
    nodes = [Node(f"{op}{n}", op, [str(n)], [str(n + 1)]) for n, op in enumerate(ops.split())]
    ends = {"inputs": ["0"], "outputs": [str(len(nodes))]}
    listing = Listing(nodes=nodes, count=len(nodes), function="main", types={}, **ends)
    return LayerMap(listing, [DispatchSite(*site) for site in sites])


def baseline(call_ms, *kernels):
    """Each is a time, and the tensor at which it ends or the operator that it stands for."""
    times = {}
    for position, (where, ms) in enumerate(kernels):
        known = {"tensors": (str(where),)} if isinstance(where, int) else {"ops": (where,)}
        times[Kernel(position, "kind", **known).label] = ms
    return EngineTimes(call_ms, times)


def table(layer_map, ours, theirs):
    layers = [row.layer for row in rows_of(layer_map, ours, theirs)]
    return [(" ".join(each.nodes) or each.name, each.ms, each.baseline_ms) for each in layers]


def test_a_shared_dispatch_is_split_by_its_runs_and_the_rest_has_rows_of_its_own():
    layers = chain("conv relu conv relu", ("d", 0, [1]), ("d", 2, [3]))
    ours = EngineTimes(12, {"d": 8, "unknown": 3})
    theirs = baseline(5, ("reorder", 0.5), ("conv", 1), ("relu", 1), ("conv", 0.25), ("relu", 0.25))
    assert table(layers, ours, theirs) == [
        ("conv2 relu3", 4, 0.5),
        (NO_LAYER, 3, 0.5),
        ("conv0 relu1", 4, 2),
        (OWN_WORK, 1, 2),
    ]


def test_a_fused_kernel_joins_the_dispatches_that_it_stands_for():
    layers = chain("mul softmax mul add", ("a", 0, []), ("b", 1, []), ("c", 2, []), ("d", 3, []))
    ours = EngineTimes(10, {"a": 1, "b": 2, "c": 4, "d": 3})
    rows = table(layers, ours, baseline(3, (3, 1), (4, 2)))
    assert rows[:2] == [("mul0 softmax1 mul2", 7, 1), ("add3", 3, 2)]
    operators = by_operator(
        [row.layer for row in rows_of(layers, ours, baseline(3, (3, 1), (4, 2)))]
    )
    assert [(each.op, each.share) for each in operators[:2]] == [("mul", 6 / 7), ("add", 1 / 7)]


def test_cheap_nodes_that_the_sides_fuse_differently_do_not_chain_the_model():
    layers = chain("conv add conv add conv", ("a", 0, [1]), ("b", 2, [3]), ("c", 4, []))
    theirs = baseline(3, (1, 1), (3, 1), (5, 1))  # Each add goes with the conv after it.
    assert table(layers, EngineTimes(9, {"a": 4, "b": 3, "c": 2}), theirs)[:3] == [
        ("conv0 add1", 4, 1),
        ("conv2 add3", 3, 1),
        ("conv4", 2, 1),
    ]


def test_a_node_that_the_baseline_splits_gets_all_its_kernels():
    layers = chain("conv softmax conv", ("a", 0, []), ("b", 1, []), ("c", 2, []))
    theirs = baseline(5, ("conv", 1), ("max", 1), ("exp", 1), ("div", 1), ("conv", 1))
    assert ("softmax1", 9, 3) in table(layers, EngineTimes(11, {"a": 1, "b": 9, "c": 1}), theirs)


def test_a_side_that_is_left_out_has_no_times():
    layers = chain("conv conv", ("a", 0, []), ("b", 1, []))
    assert table(layers, EngineTimes(3, {"a": 1, "b": 2}), None)[0] == ("conv1", 2, None)
    assert table(layers, None, baseline(3, ("conv", 2), ("conv", 1)))[0] == ("conv0", None, 2)


@pytest.mark.parametrize(
    ("op", "dispatch", "operations"),
    [
        ("Conv", "main$async_dispatch_3_conv_8x4x4x3x2x2_f32", 2 * 8 * 4 * 4 * 3 * 2 * 2),
        ("MatMul", "main_dispatch_1_matmul_like_2x3x4_i32xi32xi64", 48),
        ("MatMul", "main_dispatch_1_mmt4d_1x2x3x4x4x1_f32", 192),
        ("MatMul", "main_dispatch_1_batch_matmul_Dx3x4x5_f32", None),
        ("Conv", "main_dispatch_2_reduction_16x25x4_f32", 2 * 16 * 25 * 4),
        ("ReduceSum", "main_dispatch_2_reduction_16x25x4_f32", None),
        ("MaxPool", "main_dispatch_3_conv_8x4x4x2x2_f32", None),
        ("Add", "format_dispatch_3_elementwise_8x4_f32", None),
    ],
)
def test_only_products_have_operations(op, dispatch, operations):
    rows = rows_of(chain(op, (dispatch, 0, [])), EngineTimes(1, {dispatch: 1}), None)
    assert rows[0].layer.operations == operations


@pytest.mark.parametrize("seed", range(20))
def test_the_planted_layer_is_first_and_each_column_adds_up(seed):
    chance, blocks = random.Random(seed), 40
    slow = chance.randrange(blocks)
    sites = [("slow" if n == slow else "same", 3 * n, [3 * n + 1]) for n in range(blocks)]
    layers = chain("conv relu reshape " * blocks, *sites)
    kernels = []
    for _ in range(blocks):  # The baseline drops some nodes, and adds kernels of its own.
        kernels += [("conv", 1), *((op, 0.1) for op in ("relu", "copy") if chance.random() < 0.5)]
    rows = table(layers, EngineTimes(50, {"slow": 2, "same": 39}), baseline(50, *kernels))
    assert f"conv{3 * slow}" in next(row for row in rows if "conv" in row[0])[0].split()
    assert [sum(row[side] for row in rows) for side in (1, 2)] == pytest.approx([50, 50])


@given(st.text("abc", max_size=9), st.lists(st.sets(st.sampled_from("abc")), max_size=9))
def test_an_alignment_is_in_order_and_as_long_as_any(ours, theirs):
    @functools.cache
    def longest(i, j):
        if i == len(ours) or j == len(theirs):
            return 0
        both = longest(i + 1, j + 1) + (ours[i] in theirs[j])
        return max(both, longest(i + 1, j), longest(i, j + 1))

    pairs = align(list(ours), theirs)
    assert len(pairs) == longest(0, 0)
    assert all(ours[i] in theirs[j] for i, j in pairs)
    for side in zip(*pairs, strict=True):
        assert list(side) == sorted(set(side))
