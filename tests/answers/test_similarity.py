"""VERIFY_COSINE and VERIFY_TOP_K: what passes, and the wrong answers that must not."""

import numpy as np
import pytest

from iree_bench.answers.similarity import score
from iree_bench.errors import BenchError
from iree_bench.suite.checks import for_each_output, parse_checks
from iree_bench.timing.cases import CaseError
from iree_bench.tree.manifest import Cosine, TopK
from tests.answers.checking import verify

RIGHT = np.random.RandomState(0).normal(size=(4, 100))
NOISY = RIGHT + np.random.RandomState(1).normal(scale=0.05, size=RIGHT.shape)
COSINE = Cosine(0, 0.99)


def softmax(winner):
    """As a quantised model gives it."""
    return np.where(np.arange(1000) == winner, 127, -128).astype(np.int8)


@pytest.mark.parametrize(
    ("check", "actual", "expected", "problem"),
    [
        (COSINE, NOISY, RIGHT, ""),
        (Cosine(0, 1), RIGHT, RIGHT, ""),
        (Cosine(0, 0.9999), NOISY, RIGHT, "cosine similarity of 0.998"),
        (COSINE, -RIGHT, RIGHT, "of -1,"),
        (COSINE, RIGHT * 2, RIGHT, "2 times as large"),
        (COSINE, RIGHT * 0, RIGHT, "of 0,"),
        (COSINE, RIGHT * 0, RIGHT * 0, ""),
        (COSINE, softmax(3), softmax(4), "cosine similarity"),
        (COSINE, softmax(4), softmax(4), ""),
        (COSINE, np.uint8([101]), np.uint8([101]), ""),
        (COSINE, [1, np.nan], [1.0, 2], "NaN"),
        (COSINE, [1, -np.inf], [1, -np.inf], ""),
        (TopK(0, 2), [0.0, 5, 6, 1], [1.0, 9, 8, 0], ""),
        (TopK(0, 1), [0.0, 5, 6, 1], [1.0, 9, 8, 0], "0 of its 1"),
        (TopK(0, 1, 0.5), [[0, 1], [0, 1]], [[0, 1], [1, 0]], ""),
        (TopK(0, 1, 0.6), [[0, 1], [0, 1]], [[0, 1], [1, 0]], "1 of its 2"),
        (TopK(0, 5), softmax(4), softmax(4), ""),
        (TopK(0, 5), softmax(3), softmax(4), "0 of its 1"),
        (TopK(0, 5), softmax(-1), softmax(0), "0 of its 1"),
        (TopK(0, 1), [0, 9, 8], [0, 9, 9], ""),
        (TopK(0, 1), [0, 0, 0], [0, 9, 9], "0 of its 1"),
        (TopK(0, 3), [1, 2, 3], [3, 2, 1], "any would pass"),
    ],
)
def test_verdicts(check, actual, expected, problem):
    found = score(check, np.array(actual), np.array(expected)).problem
    assert problem in found and bool(found) == bool(problem)


def test_only_the_chosen_output_is_excused_from_the_tolerance(tmp_path):
    def check(*arrays):
        return verify(tmp_path, arrays, [RIGHT] * 2, checks=(COSINE,))

    assert check(NOISY, RIGHT).scores == {
        "cosine similarity of output 0": pytest.approx(0.9987, abs=3e-4)
    }
    with pytest.raises(CaseError, match="of output 1 are outside the tolerance"):
        check(NOISY, NOISY)
    with pytest.raises(CaseError, match="output 0 has a cosine similarity"):
        check(RIGHT[::-1], RIGHT)


def test_spelling():
    checks = parse_checks({"VERIFY_COSINE": ["0.9", "1=.99"], "VERIFY_TOP_K": ["1=5:0.8"]})
    assert for_each_output(checks, 2) == (Cosine(0, 0.9), Cosine(1, 0.99), TopK(1, 5, 0.8))
    with pytest.raises(BenchError, match="the model has 1 output"):
        for_each_output(checks, 1)
    for bad in ([], ["0"], ["0.0"], ["99"], ["a=0.9"]):
        with pytest.raises(BenchError, match="not a similarity"):
            parse_checks({"VERIFY_COSINE": bad})
