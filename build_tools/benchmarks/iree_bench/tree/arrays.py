"""Values as arrays, and the files that hold them. Only suites with such data load NumPy.

An array of a type that NumPy lacks, such as bf16 or i4, holds the same numbers in a wider type.
"""

import importlib
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.errors import BenchError
from iree_bench.tree.elements import Element, element_of
from iree_bench.tree.values import ELEMENT_OF_DTYPE, Tensor, is_npy_file, numbers_of, signless

_MAX_ELEMENTS = 2**30
_MAX_RANK = 32


def tensor_in_npy(path: Path) -> Tensor:
    array = _load(path)
    if array.dtype.name not in ELEMENT_OF_DTYPE:
        raise BenchError(
            f"{path.name} holds {array.dtype.str}, which names no type of IREE's. If it is one "
            f"that NumPy lacks, say which, as in 4xbf16=@{path.name}."
        )
    return Tensor(array.shape, ELEMENT_OF_DTYPE[array.dtype.name])


def array_of(tensor: Tensor, file: Path | None) -> NDArray[Any]:
    """The values in the file, or else those written after `=`, or else zeros."""
    element, size = element_of(tensor.element), math.prod(tensor.shape)
    if file and is_npy_file(file.name):
        return _from_npy(tensor, file)
    if file:
        if (found := file.stat().st_size) != byte_size(tensor):
            raise BenchError(
                f"{file.name} does not have the size of a {tensor.type}: it has {found:,} bytes, "
                f"not {byte_size(tensor):,}. Correct one."
            )
        # Read as bytes, an i1 that is neither 0 nor 1 is noticed.
        flat = from_bytes(file.read_bytes(), "ui8" if tensor.element == "i1" else tensor.element)
        return converted(flat[:size], tensor.element).reshape(tensor.shape)
    _check_size(tensor)
    numbers = numbers_of(tensor)
    if element.kind == "integer":
        unsigned = np.array([int(n.real) % 2**64 for n in numbers or [0]], np.uint64)
        flat = _wrapped(unsigned, element)
    else:
        flat = (
            converted(np.array(numbers), tensor.element) if numbers else np.zeros(1, element.dtype)
        )
    return np.full(tensor.shape, flat[0]) if len(flat) == 1 else flat.reshape(tensor.shape)


def seeded_array(tensor: Tensor, seed: int, low: float = 0, high: float = 1) -> NDArray[Any]:
    """`low` and `high` are the range of floats."""
    _check_size(tensor)
    # RandomState's stream is frozen, so that every NumPy release gives the same inputs.
    random, element = np.random.RandomState(seed), element_of(tensor.element)
    if element.kind != "integer":
        return converted(np.asarray(random.uniform(low, high, tensor.shape)), tensor.element)
    # Narrow integers are quantised values. Wider ones are indices or masks, for which only 0 and 1
    # are sure to be valid.
    end = 2**element.bits if element.bits <= 8 and tensor.element != "i1" else 2
    return _wrapped(np.asarray(random.randint(0, end, tensor.shape)), element)


def precision_of(name: str) -> tuple[float, float]:
    """A float type's rounding step at 1, and its largest value."""
    element = element_of(name)
    # That package is slow to load, and only its own types need it.
    finfo = importlib.import_module("ml_dtypes").finfo if element.ml_dtype else np.finfo
    facts = finfo(_stored_dtype(element))
    return float(facts.eps), float(facts.max)


def converted(array: NDArray[Any], name: str) -> NDArray[Any]:
    """The same numbers in another type. Floats are rounded, and what does not fit is an error."""
    element = element_of(name)
    if element.kind == "integer":
        result = _wrapped(array, element)
        # At the same width only the sign differs, which the runtime does not look at.
        is_same_width = array.dtype.itemsize * 8 == element.bits and name != "i1"
        is_narrowed = element.bits >= 8  # By a compile flag, which keeps each number.
        least, most = element.limits
        unfit = result != array if is_narrowed else (array < least) | (array > most)
        unfit &= not is_same_width
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            result = array.astype(_stored_dtype(element)).astype(element.dtype)
        unfit = (np.isnan(result) != np.isnan(array)) | (np.isinf(result) != np.isinf(array))
    if unfit.any():
        raise BenchError(
            f"{array[unfit].flat[0]} is out of range for {name}. Correct the value or the type."
        )
    return result


def save(array: NDArray[Any], element: str, path: Path) -> None:
    """Write .npy or raw bytes, by the suffix, as IREE reads them: little-endian, in C order."""
    array = converted(array, element)
    if is_npy_file(path.name):
        np.save(path, array.astype(array.dtype.newbyteorder("<"), order="C"))
    else:
        path.write_bytes(_to_bytes(array, element_of(element)))


def scalar_input(array: NDArray[Any], name: str) -> str:
    """The value of --input for a scalar. The runtime takes a narrow float by its bits."""
    element, array = element_of(name), converted(array, name)
    if element.kind == "float" and element.bits >= 32:
        return float(array.item()).hex()  # In decimal it would refuse the tiniest.
    is_signed = element.bits >= 32 or element.dtype.startswith("int")
    if element.bits < 8:
        return str(array.item())
    return str(int.from_bytes(_to_bytes(array, element), "little", signed=is_signed))


def byte_size(tensor: Tensor) -> int:
    return (math.prod(tensor.shape) * element_of(tensor.element).bits + 7) // 8


def from_bytes(content: bytes, name: str) -> NDArray[Any]:
    """Every whole element in a buffer, in one dimension."""
    element = element_of(name)
    if element.bits < 8 or name == "i1":
        fields = np.frombuffer(content, np.uint8)[:, None] >> _shifts(element)
        return _wrapped(fields.ravel(), element)
    whole = len(content) * 8 // element.bits
    return np.frombuffer(content, _stored_dtype(element), whole).astype(element.dtype)


def _check_size(tensor: Tensor) -> None:
    if math.prod(tensor.shape) > _MAX_ELEMENTS or len(tensor.shape) > _MAX_RANK:
        raise BenchError(
            f"{tensor.type} is too large to fill with values: the limits are {_MAX_ELEMENTS:,} "
            f"elements and {_MAX_RANK} dimensions. Correct its shape, or give a file."
        )


def _to_bytes(array: NDArray[Any], element: Element) -> bytes:
    if element.bits >= 8:
        return array.astype(_stored_dtype(element)).tobytes()
    shifts = _shifts(element)
    fields = array.astype(np.uint8).ravel() & (2**element.bits - 1)
    rows = np.pad(fields, (0, -fields.size % shifts.size)).reshape(-1, shifts.size)
    return bytes((rows << shifts).sum(axis=1, dtype=np.uint8))


def _shifts(element: Element) -> NDArray[np.uint8]:
    """Where the elements of one byte lie: the first in its lowest bits."""
    return np.arange(0, 8, element.bits, dtype=np.uint8)


def _wrapped(integers: NDArray[Any], element: Element) -> NDArray[Any]:
    """The low bits of each integer, with the element's sign."""
    result, spare = integers.astype(element.dtype), 8 - element.bits
    return np.asarray(result << spare >> spare, element.dtype) if spare > 0 else result


def _stored_dtype(element: Element) -> np.dtype[Any]:
    if not element.ml_dtype:
        return np.dtype(element.dtype).newbyteorder("<")
    try:
        import ml_dtypes
    except ImportError as error:  # A machine that only runs cases may lack it.
        raise BenchError(
            f"Values of the type {element.runtime_name} need a package: pip install ml_dtypes"
        ) from error
    narrow: type[np.generic] = getattr(ml_dtypes, element.ml_dtype)
    return np.dtype(narrow)


def _from_npy(tensor: Tensor, file: Path) -> NDArray[Any]:
    array, element = _load(file), element_of(tensor.element)
    if element.ml_dtype and array.dtype.kind == "V" and array.itemsize * 8 == element.bits:
        # This is how numpy.save writes the types of ml_dtypes.
        array = from_bytes(array.tobytes(), tensor.element).reshape(array.shape)
    elif array.dtype.kind == "V" and array.itemsize == 1 and element.bits < 8:
        array = _wrapped(array.view(np.uint8), element)
    stored = signless(ELEMENT_OF_DTYPE.get(array.dtype.name, ""))
    if array.shape != tensor.shape or stored != signless(ELEMENT_OF_DTYPE[element.dtype]):
        raise BenchError(
            f"{file.name} holds {array.dtype.name} of the shape {array.shape}, which is not a "
            f"{tensor.type}. Correct one."
        )
    return converted(array, tensor.element)


def _load(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        return np.asarray(array.view(np.ndarray))
    except (ValueError, EOFError, AttributeError) as error:
        raise BenchError(
            f"{path.name} is not a whole .npy file of numbers ({error}). Write it with numpy.save."
        ) from error
