"""How far an output is from the right one, in the units of a tolerance.

A float's error is divided by the right value's size, or by the output's typical size if that is
larger. So no change of unit changes it. An integer's error is its difference.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Errors = NDArray[np.float64]

_MOST_SAMPLED = 1 << 16
_FEWEST_FOR_A_PATTERN = 4
# Values that lie fewer rounding steps apart than this have no pattern to lose.
_CLEAR_STEPS = 64
# Logits under a mask of -10000 are distinct, but all lie this close to the largest size.
_MASKED = 0.98


def absolute_errors(actual: Array, expected: Array) -> Errors:
    """NaN and infinity are right only where they are expected."""
    if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
        # Subtract first: as floats, large integers that differ would be equal.
        high, low = np.maximum(actual, expected), np.minimum(actual, expected)
        return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)
    wide = np.result_type(actual, expected, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(actual.astype(wide) - expected.astype(wide))
    errors[np.isnan(errors)] = np.inf
    errors[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return np.asarray(errors, np.float64)


def relative_errors(actual: Array, expected: Array, tolerance: float = 0.0) -> Errors:
    """With a `tolerance`, a value may underflow if it is that small beside the largest one."""
    errors = absolute_errors(actual, expected)
    if expected.dtype.kind not in "fc":
        return errors
    sizes = np.abs(expected.astype(np.result_type(expected, np.float64)))
    sizes[~np.isfinite(sizes)] = 0
    if actual.dtype.kind in "fc":
        underflow = min(float(np.finfo(actual.dtype).tiny), tolerance * sizes.max())
        errors[errors < max(underflow, _flushed_below(expected))] = 0
    with np.errstate(over="ignore"):
        return np.asarray(errors / np.maximum(sizes, _typical(sizes)), np.float64)


def root_mean_square(errors: Errors) -> float:
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(np.square(errors))))


def holds_numbers(output: Array) -> bool:
    """Whether it has anything but zeros, NaN and infinity, which a broken module gives too."""
    return bool(
        (
            np.isfinite(output)
            & (np.abs(output.astype(np.result_type(output, np.float32))) > _flushed_below(output))
        ).any()
    )


def overall_error(errors: Errors, expected: Array) -> float:
    """How far apart two indices are says nothing, so there it is the share that differ."""
    return float(np.mean(errors > 0)) if holds_indices(expected) else root_mean_square(errors)


def holds_indices(output: Array) -> bool:
    """As opposed to floats, or the steps of a quantised value."""
    return output.dtype.kind == "b" or (output.dtype.kind in "iu" and output.itemsize > 2)


def loses_the_pattern(actual: Array, expected: Array) -> bool:
    """Whether most values are off by much of what sets them apart, as a large offset can hide."""
    is_finite = np.isfinite(expected) & np.isfinite(actual)
    if expected.dtype.kind != "f" or is_finite.sum() < _FEWEST_FOR_A_PATTERN:
        return False
    right = expected[is_finite].astype(np.float64)
    spread, error = (_spread(values) for values in (right, actual[is_finite] - right))
    resolution = float(np.finfo(np.result_type(actual, np.float16)).eps * np.median(np.abs(right)))
    return spread > _CLEAR_STEPS * resolution and error > spread / 4


def with_sign_of(expected: Array, actual: Array) -> Array:
    """IREE's integers have no sign, so a uint8 comes back as an int8."""
    if expected.dtype.kind in "iu" and actual.dtype.kind in "iu":
        return actual.view(f"{expected.dtype.kind}{actual.itemsize}")
    return actual


def _flushed_below(output: Array) -> float:
    """IREE flushes denormals to zero. Half precision is computed in a wider type."""
    is_wide_float = output.dtype.kind in "fc" and output.itemsize > 2
    return float(np.finfo(output.dtype).tiny) if is_wide_float else 0.0


def _spread(values: Errors) -> float:
    return float(np.median(np.abs(values - np.median(values))))


def _typical(sizes: Array) -> float:
    """The median of the distinct sizes, which neither an outlier nor a mask's -1e9 can move.

    An output of zeros has no size of its own, so its errors are absolute.
    """
    nonzero = np.minimum(sizes[sizes > 0], _MASKED * sizes.max())
    distinct = np.unique(nonzero[:: 1 + nonzero.size // _MOST_SAMPLED])
    return float(distinct[(distinct.size - 1) // 2]) if distinct.size else 1.0
