"""Comparing a case's outputs with the right ones."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.run.cases import CaseError
from iree_bench.run.results import Verification
from iree_bench.tree.manifest import Expectation


def verify_outputs(outputs: list[bytes], expectation: Expectation, root: Path) -> Verification:
    """A float may be off by tolerance * (1 + |expected|), and an integer by the tolerance."""
    tolerance, origin = expectation.tolerance, expectation.origin
    largest, worst = 0.0, (0.0, "")
    for number, (content, name) in enumerate(zip(outputs, expectation.outputs, strict=True)):
        actual, expected = _load(io.BytesIO(content), f"Output {number}"), _load(root / name, name)
        if actual.shape != expected.shape:
            raise CaseError(
                f"Wrong answer: output {number} has the shape {actual.shape}, and {origin} says "
                f"{expected.shape}.",
                verification=Verification(False, None, tolerance, origin),
            )
        if not expected.size:
            continue
        actual = _with_sign_of(expected, actual)
        errors = _errors(actual, expected)
        scale = (
            1 + np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
            if expected.dtype.kind in "fc"
            else 1
        )
        wrong = errors > tolerance * scale
        largest = max(largest, float(errors.max()))
        index = np.unravel_index(np.where(wrong, errors, -1).argmax(), errors.shape)
        if wrong.any() and errors[index] > worst[0]:
            worst = (
                float(errors[index]),
                f"Wrong answer: the largest error is {errors[index]:.6g}, in output {number} at "
                f"{[int(i) for i in index]}: {actual[index]:.9g} where {origin} says "
                f"{expected[index]:.9g}. {wrong.sum():,} of its {wrong.size:,} values are outside "
                f"the tolerance of {tolerance:g}.",
            )
    result = Verification(
        not worst[1], largest if math.isfinite(largest) else None, tolerance, origin
    )
    if not result.passed:
        raise CaseError(worst[1], verification=result)
    return result


def _load(file: Path | io.BytesIO, what: str) -> NDArray[Any]:
    try:
        return np.atleast_1d(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise CaseError(f"{what} is missing or damaged ({error}). Build the tree again.") from error


def _with_sign_of(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
    """IREE's integers have no sign, so a uint8 comes back as an int8."""
    both_integers = expected.dtype.kind in "iu" and actual.dtype.kind in "iu"
    same_width = expected.dtype.itemsize == actual.dtype.itemsize
    return actual.view(expected.dtype) if both_integers and same_width else actual


def _errors(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    """Absolute errors. NaN and infinity are right only where they are expected."""
    wide = np.result_type(actual, expected, np.float64)
    with np.errstate(invalid="ignore"):
        errors = np.abs(actual.astype(wide) - expected.astype(wide))
    errors[np.isnan(errors)] = np.inf
    errors[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return np.asarray(errors, np.float64)
