"""Reading a case's outputs, and comparing them with the right ones."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.answers.similarity import score
from iree_bench.errors import BenchError
from iree_bench.results.runs import Verification
from iree_bench.timing.cases import CaseError
from iree_bench.tree.arrays import byte_size, from_bytes
from iree_bench.tree.elements import ELEMENTS
from iree_bench.tree.manifest import Cosine, Expectation
from iree_bench.tree.values import Tensor, parse_tensor

_KINDS = {"b": "i", "u": "i"}
_CLOSE_COSINE = 0.95
_FEWEST_FOR_A_HINT = 10


def output_names(types: list[str]) -> list[str]:
    """The file to ask for with `--output=@FILE`, for each of a function's result types."""
    return [f"output{n}{'.bin' if _raw_tensor(t) else '.npy'}" for n, t in enumerate(types)]


def read_output(content: bytes, type_: str, what: str = "An output") -> NDArray[Any]:
    """The numbers in such a file. Raw bytes of a dynamic shape come back in one dimension."""
    tensor = _raw_tensor(type_)
    if tensor is None:
        return _load(io.BytesIO(content), what)
    try:
        flat, size = from_bytes(content, tensor.element), math.prod(tensor.shape)
    except BenchError as error:
        raise CaseError(str(error)) from error
    # A scalar comes in at least four bytes, and a buffer may be larger than its contents.
    is_padded = (tensor.is_buffer or not tensor.shape) and flat.size >= size
    if "?" not in type_ and (is_padded or len(content) == byte_size(tensor)):
        return flat[:size].reshape(tensor.shape or 1)
    return flat


def verify_outputs(outputs: list[bytes], expectation: Expectation, root: Path) -> Verification:
    """A float may be off by tolerance * (1 + |expected|), and an integer by the tolerance."""
    tolerance, origin = expectation.tolerance, expectation.origin
    largest, worst = 0.0, (0.0, "")
    figures: dict[str, float] = {}
    listed = zip(outputs, expectation.outputs, expectation.output_types, strict=True)
    for number, (content, name, type_) in enumerate(listed):
        actual, expected = read_output(content, type_, f"Output {number}"), _load(root / name, name)
        if mismatch := _mismatch(actual, expected, type_, origin):
            raise CaseError(
                f"Wrong answer: output {number} has {mismatch}.",
                verification=Verification(False, None, tolerance, origin),
            )
        if not expected.size:
            continue
        actual = _with_sign_of(expected, actual)
        errors = _errors(actual, expected)
        largest = max(largest, float(errors.max()))
        if scores := [score(c, actual, expected) for c in expectation.checks if c.output == number]:
            figures |= {f"{found.name} of output {number}": found.value for found in scores}
            for problem in filter(None, (found.problem for found in scores)):
                worst = (math.inf, f"Wrong answer: against {origin}, output {number} {problem}.")
            continue
        wrong = errors > tolerance * _scale(expected)
        index = np.unravel_index(np.where(wrong, errors, -1).argmax(), errors.shape)
        if wrong.any() and errors[index] > worst[0]:
            worst = (
                float(errors[index]),
                f"Wrong answer: the largest error is {errors[index]:.6g}, in output {number} at "
                f"{[int(i) for i in index]}: {_shown(actual[index])} where {origin} says "
                f"{_shown(expected[index])}. {wrong.sum():,} of its {wrong.size:,} values are "
                f"outside the tolerance of {tolerance:g}.{_hint(actual, expected)}",
            )
    result = Verification(
        not worst[1], largest if math.isfinite(largest) else None, tolerance, origin, figures
    )
    if not result.passed:
        raise CaseError(worst[1], verification=result)
    return result


def _hint(actual: NDArray[Any], expected: NDArray[Any]) -> str:
    close = score(Cosine(0, _CLOSE_COSINE), actual, expected)
    if close.problem or expected.size < _FEWEST_FOR_A_HINT:
        return ""
    return f" Its {close.name} is {close.value:.4f}: for a quantised model, see VERIFY_COSINE."


def _raw_tensor(type_: str) -> Tensor | None:
    """The result, if the runtime cannot write it as .npy or would widen it there."""
    tensor = parse_tensor(type_.replace("?", "0"))
    if tensor is None or tensor.element not in ELEMENTS:
        return None
    is_narrow_scalar = not tensor.shape and ELEMENTS[tensor.element].bits < 32
    return tensor if is_narrow_scalar or not tensor.fits_npy else None


def _load(file: Path | io.BytesIO, what: str) -> NDArray[Any]:
    try:
        return np.atleast_1d(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise CaseError(f"{what} is missing or damaged ({error}). Build the tree again.") from error


def _mismatch(actual: NDArray[Any], expected: NDArray[Any], type_: str, origin: str) -> str:
    if actual.shape != expected.shape:
        return f"the shape {actual.shape}, and {origin} says {expected.shape}"
    if tensor := parse_tensor(type_):
        wanted = np.dtype(ELEMENTS[tensor.element].dtype)
        fits = _kind(actual.dtype) == _kind(wanted) and actual.itemsize == wanted.itemsize
    else:
        # A tree without types may hold a bare number as float64, and flags may change a width.
        wanted, is_bare = expected.dtype, expected.size == 1 and expected.dtype == np.float64
        fits = is_bare or _kind(actual.dtype) == _kind(wanted)
    return "" if fits else f"the type {actual.dtype}, and {origin} says {wanted}"


def _kind(dtype: np.dtype[Any]) -> str:
    return _KINDS.get(dtype.kind, dtype.kind)


def _with_sign_of(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
    """IREE's integers have no sign, so a uint8 comes back as an int8."""
    if expected.dtype.kind in "iu" and actual.dtype.kind in "iu":
        return actual.view(f"{expected.dtype.kind}{actual.itemsize}")
    return actual


def _scale(expected: NDArray[Any]) -> NDArray[np.float64] | int:
    if expected.dtype.kind not in "fc":
        return 1
    wide = expected.astype(np.result_type(expected, np.float64))
    return np.asarray(1 + np.abs(np.nan_to_num(wide, posinf=0, neginf=0)), np.float64)


def _shown(number: np.generic) -> str:
    return f"{number:.9g}" if number.dtype.kind in "fc" else str(int(number.item()))


def _errors(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    """Absolute errors. NaN and infinity are right only where they are expected."""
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
