import io

import numpy as np
import pytest

from iree_bench.run.cases import CaseError
from iree_bench.run.verify import verify_outputs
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
    ],
)
def test_what_counts_as_right(tmp_path, actual, expected, tolerance, is_right):
    assert passes(tmp_path, actual, expected, tolerance) == is_right
