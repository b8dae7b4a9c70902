"""Inputs and outputs as .npy files. NumPy is loaded only by suites that have such data."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.errors import BenchError
from iree_bench.tree.values import NUMPY_TYPES, Tensor, elements_of


def tensor_in_npy(path: Path) -> Tensor:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        elements = {name: element for element, name in NUMPY_TYPES.items()}
        return Tensor(array.shape, elements[array.dtype.name])
    except (ValueError, EOFError, KeyError, AttributeError) as error:
        raise BenchError(
            f"{path.name} is not a whole .npy file of numbers ({error}). Write it with numpy.save."
        ) from error


def array_of(tensor: Tensor, file: Path | None) -> NDArray[Any]:
    """The values in the file, or else those written after `=`, or else zeros."""
    dtype = _dtype(tensor.element)
    if file and file.suffix.lower() == ".npy":
        return np.asarray(np.load(file, allow_pickle=False))
    if file:
        flat = np.fromfile(file, dtype)
        if flat.size != np.prod(tensor.shape):
            raise BenchError(f"{file.name} does not have the size of a {tensor.type}. Correct one.")
        return flat.reshape(tensor.shape)
    words = elements_of(tensor) or ["0"]
    numbers = [int(word) if word.lstrip("+-").isdigit() else float(word) for word in words]
    flat = np.array(numbers).astype(dtype)
    return np.full(tensor.shape, flat[0]) if len(flat) == 1 else flat.reshape(tensor.shape)


def seeded_array(tensor: Tensor, seed: int) -> NDArray[Any]:
    # RandomState's stream is frozen, so that every NumPy release gives the same inputs.
    random, dtype = np.random.RandomState(seed), _dtype(tensor.element)
    if dtype.kind in "fc":
        return np.asarray(random.uniform(0, 1, tensor.shape)).astype(dtype)
    if dtype.itemsize == 1 and dtype.kind != "b":  # Quantised values.
        return np.asarray(random.randint(0, 256, tensor.shape)).astype(dtype)
    # Wider integers are indices or masks, for which only 0 and 1 are sure to be valid.
    return np.asarray(random.randint(0, 2, tensor.shape)).astype(dtype)


def save(array: NDArray[Any], element: str, path: Path) -> None:
    """Write the only layout that IREE reads: little-endian, in C order."""
    np.save(path, array.astype(_dtype(element).newbyteorder("<"), order="C"))


def _dtype(element: str) -> np.dtype[Any]:
    name = NUMPY_TYPES.get(element.replace("si", "i"))
    if name is None:
        raise BenchError(
            f"A .npy file cannot hold {element}, so such a tensor cannot be stored or checked. "
            "Remove VERIFY and EXPECTED_OUTPUTS, or give the function another type."
        )
    return np.dtype(name)
