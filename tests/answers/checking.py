"""Checking arrays as a run checks a tool's outputs."""

import io

import numpy as np

from iree_bench.timing.cases import CaseError
from iree_bench.timing.verify import verify_outputs
from iree_bench.tree.manifest import Expectation


def as_files(arrays):
    files = [io.BytesIO() for _ in arrays]
    for file, array in zip(files, arrays, strict=True):
        np.save(file, array)
    return [file.getvalue() for file in files]


def verify(folder, actual, expected, tolerance=1e-3, **limits):
    names = [f"expected{number}.npy" for number in range(len(expected))]
    for name, array in zip(names, expected, strict=True):
        np.save(folder / name, array)
    expectation = Expectation(names, tolerance, "test", **limits)
    return verify_outputs(as_files(actual), expectation, folder)


def verdict(folder, actual, expected, tolerance=1e-3, **limits):
    try:
        result = verify(folder, [actual], [expected], tolerance, **limits)
    except CaseError as error:
        assert "Wrong answer" in str(error) and error.verification.is_wrong
        return "wrong"
    return "passed" if result.passed else "unchecked"
