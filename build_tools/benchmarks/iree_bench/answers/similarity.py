"""How close an output is to the right one, where single values may be far off."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iree_bench.tree.manifest import Check, Cosine, TopK

_ROUNDING = 1e-9


class Score(NamedTuple):
    name: str
    value: float  # At best 1.
    problem: str  # Empty if the check is passed.


def score(check: Check, actual: NDArray[Any], expected: NDArray[Any]) -> Score:
    # A masked logit is -inf on both sides. Any other value that is no number is a fault.
    is_finite = np.isfinite(expected)
    if not np.isfinite(actual[is_finite]).all() or not np.array_equal(
        actual[~is_finite], expected[~is_finite], equal_nan=True
    ):
        return Score(_name(check), 0.0, "has NaN or infinity in the wrong places")
    if isinstance(check, Cosine):
        return _cosine(check, actual[is_finite], expected[is_finite])
    return _top_k(check, actual, expected)


def _name(check: Check) -> str:
    return "cosine similarity" if isinstance(check, Cosine) else f"top-{check.k} agreement"


def _cosine(check: Cosine, actual: NDArray[Any], expected: NDArray[Any]) -> Score:
    # Quantised values lie around a zero point, which would make any two outputs look alike.
    centre = expected.mean() if expected.dtype.kind in "iu" else 0
    wide = np.result_type(expected, np.float64)
    ours, right = actual.astype(wide) - centre, expected.astype(wide) - centre
    length, right_length = float(np.linalg.norm(ours)), float(np.linalg.norm(right))
    if length and right_length:
        cosine = float(np.vdot(right, ours).real) / length / right_length
    else:
        cosine = float(length == right_length)
    # Rounded down, so that a figure never seems to reach a limit that it misses.
    shown = f"{math.floor((cosine + _ROUNDING) * 1e5) / 1e5:g}"
    problem = ""
    if cosine < check.least - _ROUNDING:
        problem = f"has a cosine similarity of {shown}, below {check.least:g}"
    # The cosine cannot see a wrong scale. It may be off by as much as the angle may.
    elif abs(length - right_length) > right_length * math.sqrt(2 * (1 - check.least + _ROUNDING)):
        problem = f"points the right way, but is {length / right_length:.3g} times as large"
    return Score(_name(check), cosine, problem)


def _top_k(check: TopK, actual: NDArray[Any], expected: NDArray[Any]) -> Score:
    k, size = check.k, expected.shape[-1]
    if k >= size:
        return Score(
            _name(check),
            0.0,
            f"has only {size} values in its last dimension, so any would pass VERIFY_TOP_K {k}. "
            "Choose a smaller K, or another output",
        )
    ours, right = actual.reshape(-1, size), expected.reshape(-1, size)
    wanted, found = _surely_in_top(right, k), _surely_in_top(ours, k)
    # Where more than k values tie for the first place, ours must be among them.
    is_tied = ~wanted.any(axis=1)
    is_best, is_our_best = (v == v.max(axis=1, keepdims=True) for v in (right, ours))
    hits = (wanted & found).sum() + (is_tied & (is_best | ~is_our_best).all(axis=1)).sum()
    total = wanted.sum() + is_tied.sum()
    problem = f"agrees on {hits:,} of its {total:,} top-{k} places, below {check.least:.0%}"
    is_enough = hits >= check.least * total - _ROUNDING
    return Score(_name(check), float(hits / total), "" if is_enough else problem)


def _surely_in_top(rows: NDArray[Any], k: int) -> NDArray[np.bool_]:
    """Values that tie with one outside the top k do not count: most of a quantised softmax does."""
    next_best = np.partition(rows, -k - 1, axis=1)[:, -k - 1, None]
    return np.asarray(rows > next_best)
