"""Reading the files in which a tool gives a case's outputs."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.errors import BenchError
from iree_bench.timing.cases import CaseError
from iree_bench.tree.arrays import byte_size, from_bytes
from iree_bench.tree.elements import ELEMENTS
from iree_bench.tree.values import Tensor, parse_tensor

_KINDS = {"b": "i", "u": "i"}


def output_names(types: list[str]) -> list[str]:
    """The file to ask for with `--output=@FILE`, for each of a function's result types."""
    return [f"output{n}{'.bin' if _raw_tensor(t) else '.npy'}" for n, t in enumerate(types)]


def read_output(content: bytes, type_: str, what: str = "An output") -> NDArray[Any]:
    """The numbers in such a file. Raw bytes of a dynamic shape come back in one dimension."""
    tensor = _raw_tensor(type_)
    if tensor is None:
        return load_array(io.BytesIO(content), what)
    try:
        flat, size = from_bytes(content, tensor.element), math.prod(tensor.shape)
    except BenchError as error:
        raise CaseError(str(error)) from error
    # A scalar comes in at least four bytes, and a buffer may be larger than its contents.
    is_padded = (tensor.is_buffer or not tensor.shape) and flat.size >= size
    if "?" not in type_ and (is_padded or len(content) == byte_size(tensor)):
        return flat[:size].reshape(tensor.shape or 1)
    return flat


def _raw_tensor(type_: str) -> Tensor | None:
    """The result, if the runtime cannot write it as .npy or would widen it there."""
    tensor = parse_tensor(type_.replace("?", "0"))
    if tensor is None or tensor.element not in ELEMENTS:
        return None
    is_narrow_scalar = not tensor.shape and ELEMENTS[tensor.element].bits < 32
    return tensor if is_narrow_scalar or not tensor.fits_npy else None


def load_array(file: Path | io.BytesIO, what: str) -> NDArray[Any]:
    try:
        return np.atleast_1d(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise CaseError(f"{what} is missing or damaged ({error}). Build the tree again.") from error


def mismatch_of(actual: NDArray[Any], expected: NDArray[Any], type_: str, origin: str) -> str:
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
