"""The rule for a right answer, and what is said of a wrong one."""

import numpy as np
import pytest

from iree_bench.timing.cases import CaseError
from iree_bench.timing.verify import verify_outputs
from iree_bench.tree.manifest import Cosine, Expectation, InputSet, Noise
from tests.answers.checking import as_files, verdict, verify

RANDOM = np.random.RandomState(0)
RIGHT = RANDOM.normal(size=1000).astype(np.float32)
DRAW = RANDOM.normal(size=1000).astype(np.float32)
NOISE = Noise(largest=0.004, overall=0.001, cosine=0.9999)


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "is_right"),
    [
        ([1000.05], [1000.0], 1e-4, True),
        ([0.05], [0.0], 1e-4, False),
        ([np.nan], [1.0], 1e9, False),
        ([1.0], [np.nan], 1e9, False),
        ([1e300], [np.inf], 1.0, False),
        ([np.nan, np.inf], [np.nan, np.inf], 0, True),
        (np.int8([-56]), np.uint8([200]), 0, True),
        (np.int8([-128]), np.int8([127]), 1, False),
        (np.uint8([107]), np.uint8([100]), 7, True),
        (np.uint8([108]), np.uint8([100]), 7, False),
        ([True], [False], 1e-4, False),
        (np.float16(2), np.float32(2), 0, True),
        (np.int64([2**60 + 1]), np.int64([2**60 + 2]), 1e-4, False),
        (np.int64([-(2**63)]), np.int64([2**63 - 1]), 1, False),
        (np.int64([-1]), np.uint64([2**64 - 1]), 0, True),
        (np.int32([-7]), np.int64([-7]), 0, True),
        (np.float32([1, 2]), np.int32([1, 2]), 0, False),
        (np.float16([0]), np.float16([60000]), 0.5, False),
        (np.int32(7), np.float64(7), 0, True),
    ],
)
def test_what_counts_as_right(tmp_path, actual, expected, tolerance, is_right):
    assert (verdict(tmp_path, actual, expected, tolerance) != "wrong") == is_right


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1, 1e6, 1e30])
def test_the_unit_of_an_output_changes_no_verdict(tmp_path, scale):
    right = RIGHT * np.float32(scale)
    assert verdict(tmp_path, right + DRAW * np.float32(1e-5 * scale), right) == "passed"
    assert verdict(tmp_path, right + DRAW * np.float32(1e-2 * scale), right) == "wrong"
    assert verdict(tmp_path, right * 0, right) == "wrong"


@pytest.mark.parametrize(
    "large", [[1e9], [-1e9] * 5000, np.linspace(-10003, -9997, 5000), [-np.inf] * 5000, [0] * 5000]
)
def test_neither_an_outlier_nor_a_mask_hides_the_other_values(tmp_path, large):
    right, near, shifted = (
        np.float32([*large, *rest]) for rest in (RIGHT, RIGHT + 1e-5, np.roll(RIGHT, 1))
    )
    assert verdict(tmp_path, near, right) == "passed"
    assert verdict(tmp_path, shifted, right) == "wrong"


def test_a_large_offset_hides_no_fault(tmp_path):
    right = RIGHT / 10 + 2000
    assert verdict(tmp_path, right + 0.001, right, allows_noise=True) == "passed"
    with pytest.raises(CaseError, match="do not vary as those of test do"):
        verify(tmp_path, [np.roll(right, 1)], [right], allows_noise=True)
    assert "a constant would pass" in verify(tmp_path, [np.roll(right, 1)], [right]).unchecked


def test_flushed_denormals_are_no_fault_and_no_pass(tmp_path):
    assert verdict(tmp_path, RIGHT * 0, RIGHT * np.float32(1e-41)) == "unchecked"


def test_noise_in_indices_is_the_share_that_differ(tmp_path):
    right, limits = np.arange(1, 201), {"noise": [Noise(250, 0.02)], "allows_noise": True}
    assert verdict(tmp_path, np.where(right < 4, 999, right), right, **limits) == "passed"
    assert verdict(tmp_path, right + 20, right, **limits) == "wrong"


def test_f16_may_lose_the_tail_of_a_softmax_but_not_a_whole_output(tmp_path):
    softmax = np.exp(RIGHT * 10) / np.exp(RIGHT * 10).sum()
    assert verdict(tmp_path, np.float16(softmax), softmax, 5e-2) == "passed"
    assert verdict(tmp_path, np.float16(RIGHT * 1e-9), RIGHT * 1e-9, 5e-2) == "wrong"


@pytest.mark.parametrize(
    ("expected", "more", "reason"),
    [
        (RIGHT * 0, {}, "only zeros, NaN or infinity"),
        (RIGHT * np.nan, {}, "only zeros, NaN or infinity"),
        (np.int32([0, 0]), {}, "only zeros"),
        (RIGHT[:0], {}, "empty"),
        (RIGHT, {"tolerance": 1.0}, "so wide that a constant would pass for output 0. Tighten"),
        (np.uint8([3, 1]), {"tolerance": 3}, "so wide"),
    ],
)
def test_a_check_that_could_not_have_failed_is_no_pass(tmp_path, expected, more, reason):
    result = verify(tmp_path, [expected], [expected], **more)
    assert not result.passed and not result.is_wrong and reason in result.unchecked


def test_one_blank_output_is_named_and_the_others_still_count(tmp_path):
    result = verify(tmp_path, [RIGHT, RIGHT * 0], [RIGHT, RIGHT * 0])
    assert result.passed and "infinity for output 1" in result.remark


def test_noise_excuses_an_error_only_by_default(tmp_path):
    noisy = RIGHT + DRAW * 1e-3
    result = verify(tmp_path, [noisy], [RIGHT], noise=[NOISE], allows_noise=True)
    assert result.passed and result.noise == 0.004 and 1e-3 < result.relative_error < 0.012
    assert "it is rounding: test differs from itself by 0.004" in result.remark
    with pytest.raises(CaseError, match=r"That is rounding.*itself cannot meet.*--verify auto"):
        verify(tmp_path, [noisy], [RIGHT], noise=[NOISE])


def test_a_written_limit_yields_to_noise_on_inputs_that_we_chose(tmp_path):
    np.save(tmp_path / "right.npy", RIGHT)
    signed = InputSet("other inputs", [], {0: "right.npy"}, {0: NOISE})
    expectation = Expectation(["right.npy"], 1e-3, "test", others=[signed])

    def check(actual):
        return verify_outputs(as_files([RIGHT]), expectation, tmp_path, [as_files([actual])])

    assert check(RIGHT + DRAW * 1e-3).passed
    with pytest.raises(CaseError, match="Wrong answer on other inputs"):
        check(RIGHT * 1.1)


def test_coarser_rounding_in_a_few_values_is_no_fault(tmp_path):
    limits = {"noise": [Noise(1e-3, 2e-5)], "allows_noise": True}
    few = np.arange(1000) < 2
    assert verdict(tmp_path, RIGHT * (1 + 0.01 * few), RIGHT, **limits) == "passed"
    assert verdict(tmp_path, RIGHT * (1 + 0.1 * few), RIGHT, **limits) == "wrong"
    assert verdict(tmp_path, RIGHT * 1.002, RIGHT, **limits) == "wrong"


def test_one_unstable_value_excuses_no_error_in_all(tmp_path):
    noise = Noise(largest=0.1, overall=0.005)
    assert verdict(tmp_path, RIGHT * 1.1, RIGHT, noise=[noise], allows_noise=True) == "wrong"


def test_an_output_that_is_all_noise_passes_only_by_matching(tmp_path):
    limits = {"noise": [Noise(2, 0.7)], "allows_noise": True}
    assert verdict(tmp_path, DRAW * 10, RIGHT, **limits) == "unchecked"
    with pytest.raises(CaseError, match=r"That is rounding.*cannot meet"):
        verify(tmp_path, [DRAW * 10], [RIGHT], noise=limits["noise"])
    assert verdict(tmp_path, RIGHT, RIGHT, **limits) == "passed"
    assert verdict(tmp_path, DRAW * 1e4, RIGHT, **limits) == "wrong"


def test_fast_kernels_excuse_one_quantisation_step_and_no_more(tmp_path):
    right, limits = np.uint8([100, 50]), {"noise": [Noise(20, 10)], "allows_noise": True}
    assert verdict(tmp_path, right + 1, right, **limits) == "passed"
    assert verdict(tmp_path, right + 2, right, **limits) == "wrong"


def test_a_cosine_that_the_reference_misses_itself_is_remarked_on(tmp_path):
    limits = {"noise": [Noise(1, 0.1, 0.989)], "checks": (Cosine(0, 0.99),)}
    result = verify(tmp_path, [RIGHT + DRAW * 0.05], [RIGHT], **limits)
    assert result.passed and "itself cannot meet the cosine of 0.99" in result.remark


@pytest.mark.parametrize(
    ("actual", "noise", "said"),
    [
        (RIGHT[::-1], Noise(), "a fault, too large for rounding"),
        (np.where(RIGHT > 2, np.nan, RIGHT), NOISE, "NaN or infinity is a fault"),
        (RIGHT * 1.01, Noise(), "The error is small"),
        (RIGHT + DRAW * 0.2, Noise(), "a fault"),
        (RIGHT + DRAW * 0.2, Noise(0.1, 0.04), "--verify cosine=0.97"),
    ],
)
def test_the_message_tells_rounding_from_a_fault(tmp_path, actual, noise, said):
    with pytest.raises(CaseError, match=said) as caught:
        verify(tmp_path, [actual], [RIGHT], noise=[noise], allows_noise=True)
    assert ("COSINE" in str(caught.value)) == ("cosine" in said)


def test_the_worst_value_is_one_that_is_outside_the_tolerance(tmp_path):
    with pytest.raises(CaseError, match=r"1 of the 3 .* The worst, .* is at \[0\]"):
        verify(tmp_path, [[1.1, 1, 100_001]], [[1.0, 1, 100_000]])
