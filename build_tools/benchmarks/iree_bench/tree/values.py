"""The notation of inputs and outputs: `1x3xf32`, `2xi32=1 2`, `7` and `data.npy`."""

import math
import re
from typing import NamedTuple

from iree_bench.errors import InputError

# IREE's element types, and NumPy's name for those that a .npy file can hold.
NUMPY_TYPES = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "complex<f32>": "complex64",
}

_ELEMENT = r"[su]?i\d+|b?f\d+(?:E\w+)?|complex<f\d+>"
_TENSOR = re.compile(rf"((?:\d+x)*)({_ELEMENT})(?:\s*=\s*(.*))?", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|nan)")
_ELEMENTS = re.compile(rf"(?:[\s\[\]]|{_NUMBER.pattern}(?![\d.]))+")


class Tensor(NamedTuple):
    """A tensor type, with its elements as they were written if there are any."""

    shape: tuple[int, ...]
    element: str
    contents: str = ""

    @property
    def type(self) -> str:
        return "x".join([*map(str, self.shape), self.element])

    def __str__(self) -> str:
        return f"{self.type}={self.contents}" if self.contents else self.type


def parse_tensor(text: str) -> Tensor | None:
    match = _TENSOR.fullmatch(text.strip())
    if not match:
        return None
    dimensions, element, contents = match.groups()
    shape = tuple(int(size) for size in dimensions.lower().split("x")[:-1])
    # Only the 8-bit float types, such as f8E4M3FN, have capitals of their own.
    element = element if re.match(r"f\d+E", element) else element.lower()
    return Tensor(shape, element, (contents or "").strip())


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_npy_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def split_values(text: str) -> list[str]:
    """Split a list at its commas, but not at those between the elements of one tensor."""
    values: list[str] = []
    for piece in filter(None, (piece.strip() for piece in text.split(","))):
        previous = parse_tensor(values[-1]) if values else None
        if previous and _lacks_elements(previous) and _ELEMENTS.fullmatch(piece):
            values[-1] += " " + piece
        elif piece.startswith("@") or is_npy_file(piece) or is_number(piece):
            values.append(piece)
        elif tensor := parse_tensor(piece):
            values.append(str(tensor))
        else:
            raise InputError(
                f'"{piece}" is not a tensor. Write a shape and a type as 1x224x224x3xf32, add '
                "values as 2xi32=1 2, or name a .npy file."
            )
    return values


def elements_of(tensor: Tensor) -> list[str]:
    return re.findall(r"[^\s\[\],]+", tensor.contents)


def signless(element: str) -> str:
    """IREE does not tell signed from unsigned integers at a function's boundary."""
    return re.sub(r"^[su]i", "i", element)


def _lacks_elements(tensor: Tensor) -> bool:
    written = len(elements_of(tensor))
    return not tensor.contents.startswith("@") and 0 < written < math.prod(tensor.shape)
