import io

import numpy as np
import pytest

from iree_bench.timing.cases import CaseError
from iree_bench.timing.verify import verify_outputs
from iree_bench.tree.manifest import Expectation


def passes(tmp_path, actual, expected, tolerance):
    np.save(tmp_path / "expected.npy", expected)
    np.save(output := io.BytesIO(), actual)
    try:
        expectation = Expectation(["expected.npy"], tolerance, "test")
        return verify_outputs([output.getvalue()], expectation, tmp_path).passed
    except CaseError as error:
        assert "Wrong answer" in str(error)
        return False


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
    assert passes(tmp_path, actual, expected, tolerance) == is_right
