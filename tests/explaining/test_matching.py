"""Which dispatch of the base stands for which of the new side."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iree_bench.compare.dispatches import blame_dispatches, match_by_name


def numbered(*kinds):
    return [f"main_dispatch_{number}_{kind}" for number, kind in enumerate(kinds)]


def blame(base, new):
    sides = [dict(zip(numbered(*side), side.values(), strict=True)) for side in (base, new)]
    return blame_dispatches(*sides, sum(base.values()), sum(new.values()))


def test_a_dispatch_whose_shape_changed_grew_by_the_slowdown():
    (blamed,) = blame(
        {"conv_8x8_f32": 1.0, "matmul_64x64x64_f32": 4.0, "matmul_4x4x4_f32": 2.0},
        {"conv_8x8_f32": 1.0, "matmul_80x64x64_f32": 5.0, "matmul_5x4x4_f32": 2.0},
    )
    assert blamed.name == "main_dispatch_*_matmul_80x64x64_f32"
    assert blamed.base_name == "main_dispatch_*_matmul_64x64x64_f32"
    assert (blamed.base_ms, blamed.new_ms) == pytest.approx((4, 5))


def test_dispatches_that_replace_one_are_blamed_together():
    (blamed,) = blame(
        {"conv_8x8_f32": 4.0, "add_4_f32": 1.0, "conv_2x2_f32": 1.0},
        {"generic_8_f32": 2.0, "matmul_8x8_f32": 3.0, "add_4_f32": 1.0, "matmul_2_f32": 1.0},
    )
    assert blamed.name == "main_dispatch_*_matmul_8x8_f32 and 1 more"
    assert (blamed.base_ms, blamed.new_ms) == pytest.approx((4, 5))


def test_a_dispatch_that_changed_and_moved_is_not_called_new():
    (blamed,) = blame({"conv_8_f32": 4.0, "add_4_f32": 1.0}, {"add_4_f32": 1.0, "conv_9_f32": 5.0})
    assert (blamed.base_ms, blamed.new_ms) == pytest.approx((4, 5))


def test_a_compiler_pass_stands_for_no_other():
    (blamed,) = blame_dispatches({"CSE": 1.0, "Old": 1.0}, {"CSE": 1.0, "New": 2.0}, 2.0, 3.0)
    assert (blamed.name, blamed.base_ms, blamed.base_name) == ("New", 0, "")


KINDS = st.lists(st.sampled_from(["conv_1_f32", "conv_2_f32", "add_Dx4_f32", "slow_memcpy", ""]))


@settings(max_examples=40)
@given(KINDS, KINDS)
def test_every_dispatch_is_in_one_match(base, new):
    sides = numbered(*base), numbered(*new)
    matches = match_by_name(*sides)
    for side, names in enumerate(sides):
        assert sorted(name for match in matches for name in match[side]) == sorted(names)
