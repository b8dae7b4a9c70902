"""What a baseline's check allows for, and what the build says of IREE's types."""

import numpy as np
import pytest

from iree_bench.steps.assemble.arithmetic import Arithmetic, changed_types
from iree_bench.tree.manifest import Noise
from tests.answers.checking import verdict

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.normal(size=1000).astype("f")
STEPS = RANDOM.integers(30, 220, 1000).astype("u1")
JITTER = RANDOM.integers(-9, 10, 1000)


@pytest.mark.parametrize(
    ("actual", "expected", "allowance", "noise", "wanted"),
    [
        (FLOATS * 1.004, FLOATS, "", Noise(2e-3, 2e-3), "wrong"),
        (FLOATS * 1.004, FLOATS, "optimised", Noise(2e-3, 2e-3), "passed"),
        (FLOATS * 1.004, FLOATS, "optimised", Noise(1e-6, 1e-6), "wrong"),
        # Another engine requantises otherwise, though the reference's own has shown no noise.
        ((STEPS + JITTER).astype("u1"), STEPS, "", Noise(9, 6), "wrong"),
        ((STEPS + JITTER).astype("u1"), STEPS, "quantised", Noise(), "passed"),
        (FLOATS + JITTER.astype("f") / 100, FLOATS, "quantised", Noise(), "passed"),
        (FLOATS + JITTER.astype("f") / 100, FLOATS, "optimised", Noise(), "wrong"),
        (STEPS[:1] + 2, STEPS[:1], "quantised", Noise(), "passed"),
        (STEPS[:1] + 9, STEPS[:1], "quantised", Noise(), "wrong"),
        # Three times this noise would cover any answer.
        (np.roll(STEPS, 1), STEPS, "quantised", Noise(80, 30, 0.9), "wrong"),
        (FLOATS * 2, FLOATS, "quantised", Noise(), "wrong"),
    ],
)
def test_optimised_kernels_pass_and_damage_does_not(
    tmp_path, actual, expected, allowance, noise, wanted
):
    assert verdict(tmp_path, actual, expected, noise=[noise], allowance=allowance) == wanted


@pytest.mark.parametrize(
    ("has_f64", "flags", "expected"),
    [
        (False, [], []),
        (True, [], ["IREE computes f64 values in f32"]),
        (True, ["--iree-input-demote-f64-to-f32=false"], []),
        (False, ["--iree-input-demote-f32-to-f16"], ["IREE computes f32 values in f16"]),
        (
            False,
            ["--iree-global-opt-demote-contraction-inputs-type=bf16"],
            ["IREE multiplies in bf16"],
        ),
    ],
)
def test_types_that_iree_changes_are_named(has_f64, flags, expected):
    assert [
        text.split(",")[0] for text in changed_types(Arithmetic(False, has_f64), flags)
    ] == expected
