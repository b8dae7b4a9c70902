"""The element types that IREE's tools can pass to a function, by their names in MLIR."""

from typing import Literal, NamedTuple

from iree_bench.errors import BenchError


class Element(NamedTuple):
    kind: Literal["integer", "float", "complex"]
    bits: int  # Of one element in a buffer.
    dtype: str  # The NumPy type that holds every value.
    runtime_name: str
    ml_dtype: str = ""  # For a float that NumPy lacks, its name in ml_dtypes.
    limits: tuple[int, int] = (0, 0)  # Of an integer.

    @property
    def fits_npy(self) -> bool:
        """Whether the runtime reads and writes it as .npy. Other types travel as raw bytes."""
        return self.bits >= 8 and not self.ml_dtype


def _integers(bits: int) -> dict[str, Element]:
    width, half = max(8, bits), 2 ** (bits - 1)
    limits = {"i": (-half, 2 * half - 1), "si": (-half, half - 1), "ui": (0, 2 * half - 1)}
    dtypes = {"i": f"int{width}", "si": f"int{width}", "ui": f"uint{width}"}
    return {
        f"{sign}{bits}": Element("integer", bits, dtypes[sign], f"{sign}{bits}", limits=span)
        for sign, span in limits.items()
    }


ELEMENTS = {
    "i1": Element("integer", 8, "bool", "i1", limits=(0, 1)),
    **{name: row for bits in (2, 4, 8, 16, 32, 64) for name, row in _integers(bits).items()},
    **{f"f{bits}": Element("float", bits, f"float{bits}", f"f{bits}") for bits in (16, 32, 64)},
    "bf16": Element("float", 16, "float32", "bf16", "bfloat16"),
    **{
        f"f8{form}": Element("float", 8, "float32", f"f8{form}", f"float8_{form.lower()}")
        for form in ("E5M2", "E4M3FN", "E5M2FNUZ", "E4M3FNUZ", "E8M0FNU")
    },
    "complex<f32>": Element("complex", 64, "complex64", "cf64"),
    "complex<f64>": Element("complex", 128, "complex128", "cf128"),
}
# The runtime can make zeros of these, under the second name. NumPy cannot hold their values.
ZEROS_ONLY = {"i128": "i128", "complex<f16>": "cf32"}

_RUNTIME_NAMES = {name: row.runtime_name for name, row in ELEMENTS.items()} | ZEROS_ONLY
_BY_SPELLING = {
    "index": "i64",
    **{spelt.lower(): name for name, other in _RUNTIME_NAMES.items() for spelt in (name, other)},
}


def element_named(spelling: str) -> str:
    """Our name for a type, from MLIR's or the runtime's in any letter case."""
    return _BY_SPELLING.get(spelling.lower(), spelling)


def element_of(name: str) -> Element:
    if name not in ELEMENTS:
        raise BenchError(
            f"IREE's tools cannot pass values of the type {name}. Use one of the types in "
            "docs/rule.md, and convert it inside the function."
        )
    return ELEMENTS[name]


def runtime_name(name: str) -> str:
    return ZEROS_ONLY.get(name) or element_of(name).runtime_name
