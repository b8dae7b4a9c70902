"""The profile's part in the order of the candidates."""

import re

import pytest

from iree_bench.workflows.tuning.candidates import built_in
from iree_bench.workflows.tuning.ordering import WorkShares, in_order, profile_of, shares_of
from tests.simulated import SimulatedDevice

TABLE = built_in("llvm-cpu", lower_precision=False)


def names_for(profile, source=b"aten.convolution"):
    order = in_order(TABLE, profile, lambda pattern: bool(re.search(pattern, source)))
    return [each.name for each in order.candidates], order.reason


@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("main$async_dispatch_29_conv_512x7x7x512x3x3_f32", "convolutions"),
        ("main_dispatch_16_matmul_like_784x24x144_f32", "matrix products"),
        ("main_dispatch_50_matvec_like_672_f32", "matrix products"),
        ("conv_dispatch_43_batch_matmul_1x1x384x1536_i32xi32xi64", "matrix products"),
        ("main$async_dispatch_11_softmax_6x257x257xf32_generic", "reductions"),
        ("main_dispatch_0_slow_memcpy", "copies"),
        ("main_dispatch_3_elementwise_transpose_257x384_f32", "copies"),
        ("_encoding_7_encode_257x384xf32_to_257x384xf32", "copies"),
        ("matmul_dispatch_35_elementwise_589824_i8xi32", "elementwise work"),
        ("main_dispatch_2_generic_64x56x56x3x3_f32", "other work"),
    ],
)
def test_kind_of_a_dispatch(name, work):
    assert shares_of({name: 3.0}) == {work: 1.0}


def test_candidates_for_the_costly_work_come_first():
    names, reason = names_for(WorkShares({"convolutions": 0.97, "matrix products": 0.03}))
    assert names[:2] == ["im2col with microkernels", "channels last at O3"]
    assert names.index("O3") < names.index("data tiling")
    assert "convolutions 97%, matrix products 3%" in reason

    names, _ = names_for(WorkShares({"matrix products": 0.97, "convolutions": 0.03}))
    assert names.index("data tiling") < names.index("O3") < names.index("channels last at O3")

    names, _ = names_for(WorkShares({"reductions": 0.8, "matrix products": 0.2}))
    assert names[0] == "aggressive fusion"


def test_candidate_for_an_operator_that_the_model_lacks_waits():
    names, _ = names_for(WorkShares({"matrix products": 1.0}), b"aten.mm")
    assert names[0] == "data tiling"
    assert names.index("LLVM unrolling") < min(names.index("im2col"), names.index("integer math"))


def test_without_a_profile_the_table_decides_and_the_reason_is_given(monkeypatch):
    entrant = SimulatedDevice(monkeypatch).entrant(1000)
    for profile, why in [
        (profile_of(None, 600), "the plain build does not run"),
        (profile_of(entrant, 10), "the budget is too short for a profile"),
        (profile_of(entrant, 600), "local-sync gave no dispatch times"),
    ]:
        names, reason = names_for(profile, b"aten.convolution aten.cat quantize")
        assert names == [each.name for each in TABLE]
        assert reason.endswith(f"usual order, because {why}.")
