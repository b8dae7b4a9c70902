"""The notation of inputs and outputs: `1x3xf32`, `2xi32=1 2`, `&4xf32`, `7` and `data.npy`."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from iree_bench.errors import BenchError, InputError
from iree_bench.text import count, shorten
from iree_bench.tree.elements import ELEMENTS, element_named, element_of, runtime_name

# NumPy's name for each element type that a .npy file can hold.
NUMPY_TYPES = {name: e.dtype for name, e in ELEMENTS.items() if e.fits_npy and name[0] != "s"}
ELEMENT_OF_DTYPE = {dtype: name for name, dtype in NUMPY_TYPES.items()}

_ELEMENT = r"[su]?i\d+|[bc]?f\d+(?:E\w+)?|complex<f\d+>|index"
_TENSOR = re.compile(rf"(&?)((?:\d+x)*)({_ELEMENT})(?:\s*=\s*(.*))?", re.DOTALL | re.IGNORECASE)
_UNSIGNED = r"(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,9})?|inf|nan)"
_NUMBER = re.compile(rf"[-+]?{_UNSIGNED}", re.IGNORECASE)
_COMPLEX = re.compile(rf"[-+]?{_UNSIGNED}(?:j|[-+]{_UNSIGNED}j)?", re.IGNORECASE)
_WORD = re.compile(r"[^\s\[\],]+")
# The sizes of float that the runtime reads from text as NumPy does. It refuses or flushes others.
_READABLE_FLOATS = {"f16": (1e-4, 65504.0), **dict.fromkeys(("bf16", "f32", "f64"), (1e-37, 1e38))}
_LONGEST_READABLE_WORD = 30
_MAX_COMMAS_IN_A_PATH = 16


class Tensor(NamedTuple):
    """A tensor type, with its elements as they were written if there are any."""

    shape: tuple[int, ...]
    element: str
    contents: str = ""
    is_buffer: bool = False  # Only its bytes are passed, as a !hal.buffer.

    @property
    def type(self) -> str:
        return ("&" if self.is_buffer else "") + "x".join([*map(str, self.shape), self.element])

    @property
    def fits_npy(self) -> bool:
        return element_of(self.element).fits_npy and not self.is_buffer

    def __str__(self) -> str:
        return f"{self.type}={self.contents}" if self.contents else self.type


def parse_tensor(text: str) -> Tensor | None:
    match = _TENSOR.fullmatch(text.strip())
    if not match:
        return None
    ampersand, dimensions, element, contents = match.groups()
    shape = tuple(int(size) for size in dimensions.lower().split("x")[:-1])
    return Tensor(shape, element_named(element), (contents or "").strip(), bool(ampersand))


def shape_fits(shape: Sequence[int], declared: Sequence[int | None]) -> bool:
    """A declared size of None is dynamic, and takes any."""
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(wanted in (None, size) for size, wanted in pairs)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_npy_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def split_values(text: str, is_file: Callable[[str], bool] | None = None) -> list[str]:
    """Split a list at its commas, but not at those in one tensor's elements or a file's name."""
    pieces, values, start = list(filter(None, map(str.strip, _pieces(text, is_file)))), [], 0
    while start < len(pieces):
        piece, end = pieces[start], start + 1
        if tensor := parse_tensor(piece):
            end = _end_of_elements(tensor, pieces, end)
            values.append(" ".join([str(tensor), *pieces[start + 1 : end]]))
        elif piece.startswith("@") or is_npy_file(piece) or is_number(piece):
            values.append(piece)
        else:
            raise InputError(
                f'"{piece}" is not a tensor. Write a shape and a type as 1x224x224x3xf32, add '
                "values as 2xi32=1 2, or name a .npy file."
            )
        start = end
    return values


def elements_of(tensor: Tensor) -> list[str]:
    return _WORD.findall(tensor.contents)


def numbers_of(tensor: Tensor) -> list[complex]:
    """The values after `=`: none, one for all, or all. Integers stay exact."""
    words, size = elements_of(tensor), math.prod(tensor.shape)
    if len(words) not in (0, 1, size) or not all(map(_COMPLEX.fullmatch, words)):
        raise BenchError(
            f"{tensor.type} needs {count(size, 'number')}, or one for all, but has "
            f'"{tensor.contents[:60]}".'
        )
    return [_number(word, tensor.element) for word in words]


def literal_input(tensor: Tensor) -> str | None:
    """The value of --input for a tensor. None if the runtime would misread its values as text."""
    numbers, words = numbers_of(tensor), [word.lstrip("+") for word in elements_of(tensor)]
    if not numbers:
        # Without a shape, only the `=` tells a tensor from a scalar.
        return _runtime_type(tensor) + ("" if tensor.shape else "=")
    if tensor.element in _READABLE_FLOATS:
        least, most = _READABLE_FLOATS[tensor.element]
        is_short = max(map(len, words)) <= _LONGEST_READABLE_WORD
        nonzero = (n for n, word in zip(numbers, words, strict=True) if not Decimal(word).is_zero())
        if not is_short or not all(least <= abs(n) <= most for n in nonzero):
            return None
    elif (element := element_of(tensor.element)).kind == "integer" and element.fits_npy:
        # The runtime reads 010 as octal, an i1 as hex, and an i64 only as a signed number.
        is_wrapped = tensor.element == "i64"
        words = [str(n - 2**64 if is_wrapped and n.real >= 2**63 else n) for n in numbers]
        tensor = tensor._replace(element="i8") if tensor.element == "i1" else tensor
    else:
        return None
    return f"{_runtime_type(tensor)}={' '.join(words)}"


def file_input(tensor: Tensor, path: str) -> str:
    """The value of --input for a tensor in a file: .npy, or raw bytes."""
    return f"@{path}" if is_npy_file(path) else f"{_runtime_type(tensor)}=@{path}"


def signless(element: str) -> str:
    """IREE does not tell signed from unsigned integers at a function's boundary."""
    return re.sub(r"^[su]i", "i", element)


def _pieces(text: str, is_file: Callable[[str], bool] | None) -> Iterator[str]:
    parts, start = text.split(","), 0
    while start < len(parts):
        first = parts[start].strip()
        is_value = "@" not in first and (parse_tensor(first) or _is_list_of_numbers(first))
        end = start + 1
        if is_file and not is_value:
            ends = range(end, min(len(parts), start + _MAX_COMMAS_IN_A_PATH) + 1)
            end = next((n for n in ends if is_file(_path_in(",".join(parts[start:n])))), end)
        yield ",".join(parts[start:end])
        start = end


def _path_in(value: str) -> str:
    tensor = parse_tensor(value)
    return (tensor.contents if tensor else value.strip()).removeprefix("@")


def _runtime_type(tensor: Tensor) -> str:
    return tensor._replace(element=runtime_name(tensor.element)).type


def _number(word: str, name: str) -> complex:
    element, shown = element_of(name), shorten(word, 60)
    if element.kind != "complex" and not is_number(word):
        raise BenchError(f"{shown} is complex, and the type {name} is not. Correct one.")
    if element.kind != "integer":
        number = complex(word) if element.kind == "complex" else float(word)
        if math.inf in (abs(number.real), abs(number.imag)) and "inf" not in word.lower():
            raise BenchError(f"{shown} is out of range for {name}. Correct the value or the type.")
        return number
    exact, (least, most) = Decimal(word), element.limits
    if not (exact.is_finite() and least <= exact <= most and exact == int(exact)):
        raise BenchError(
            f"{shown} is out of range for {name}, which holds whole numbers from {least} to "
            f"{most}. Correct the value or the type."
        )
    return int(exact)


def _is_list_of_numbers(text: str) -> bool:
    return all(map(_COMPLEX.fullmatch, _WORD.findall(text)))


def _end_of_elements(tensor: Tensor, pieces: list[str], start: int) -> int:
    """Numbers after a comma go on with a tensor, unless one value stood for all its elements."""
    first = 0 if tensor.contents.startswith("@") else len(elements_of(tensor))
    written, end, size = first, start, math.prod(tensor.shape)
    while 0 < written < size and end < len(pieces) and _is_list_of_numbers(pieces[end]):
        written += len(_WORD.findall(pieces[end]))
        end += 1
    are_scalars = first == 1 and written < size and all(map(is_number, pieces[start:end]))
    return start if are_scalars else end
