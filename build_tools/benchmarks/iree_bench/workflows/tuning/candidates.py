"""What a search tries: a table for each backend, and the remedies for known failures."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from iree_bench.errors import InputError
from iree_bench.text import count, did_you_mean
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import name_and_value, normalize
from iree_bench.toolchain.stacks import limit_that_fits

Work = Literal[
    "convolutions",
    "matrix products",
    "attention",
    "reductions",
    "copies",
    "elementwise work",
    "other work",
]


class Candidate(NamedTuple):
    name: str
    flags: tuple[str, ...] = ()
    threads: int | None = None
    # A pattern for the operators that it is about. A model without them tries it last.
    operators: bytes = b""
    lowers_precision: bool = False
    work: tuple[Work, ...] = ()  # The kinds that it is meant to speed up. It is empty for any code.
    share: float | None = None  # Of the plain build's time, in that work.


def _row(
    name: str, *flags: str, on: bytes = b"", work: tuple[Work, ...] = (), lowers: bool = False
) -> Candidate:
    return Candidate(name, flags, operators=on, lowers_precision=lowers, work=work)


def _preprocessing(name: str) -> str:
    return f"--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-{name})"


_CONVOLUTION = rb"conv(_\dd|\dd|olution)|onnx\.\w*Conv"
_CHANNELS_FIRST = rb"conv_\dd_nc|aten\.conv|onnx\.\w*Conv|convolution"
_QUANTIZED = rb"[Qq]uantize"
_DISPATCH = "--iree-dispatch-creation-"
_DATA_TILING = "--iree-opt-data-tiling"
_IM2COL = "--iree-global-opt-use-im2col-for-convs"
_INTEGER_MATH = "--iree-global-opt-enable-qdq-to-integer-math"
_DEMOTE = "--iree-input-demote-f32-to-f16"
_DEMOTE_PRODUCTS = "--iree-global-opt-demote-contraction-inputs"

_CONVOLUTIONS: tuple[Work, ...] = ("convolutions",)
_PRODUCTS: tuple[Work, ...] = ("matrix products",)
_HEAVY = (*_CONVOLUTIONS, *_PRODUCTS)
_COPIES: tuple[Work, ...] = ("copies",)
_LIGHT: tuple[Work, ...] = ("reductions", "copies", "elementwise work")  # What fusion can save.

_O3 = _row("O3", "--iree-opt-level=O3")
_CHANNELS_LAST = _row(
    "channels last",
    _preprocessing("convert-conv-to-channels-last"),
    on=_CHANNELS_FIRST,
    work=_CONVOLUTIONS,
)
_FUSE_PADDING = _row(
    "fuse padding",
    f"{_DISPATCH}enable-fuse-padding-into-linalg-consumer-ops",
    on=_CONVOLUTION,
    work=_COPIES,
)
_FUSION = (
    _row("aggressive fusion", f"{_DISPATCH}enable-aggressive-fusion", work=_LIGHT),
    _row("generalize matmul", "--iree-opt-generalize-matmul", work=_LIGHT),
    _row("propagate transposes", "--iree-opt-aggressively-propagate-transposes", work=_COPIES),
    _row("outer concat", "--iree-opt-outer-dim-concat", on=rb"[Cc]oncat|aten\.cat", work=_COPIES),
    _row("horizontal fusion", f"{_DISPATCH}enable-fuse-horizontal-contractions", work=_PRODUCTS),
)
_F16 = _row("f16", _DEMOTE, work=get_args(Work), lowers=True)


def _narrow_products(element: str) -> Candidate:
    flags = f"{_DEMOTE_PRODUCTS}-type={element}", f"{_DEMOTE_PRODUCTS}-operations=all"
    return _row(f"{element} products", *flags, work=_HEAVY, lowers=True)


_GPU = (
    _O3,
    _F16,
    _narrow_products("f16"),
    _CHANNELS_LAST,
    # A GPU also saves the launch of each copy, which no dispatch's time holds.
    _FUSE_PADDING._replace(work=(*_COPIES, *_CONVOLUTIONS)),
    _row("im2col", _IM2COL, on=_CONVOLUTION, work=_CONVOLUTIONS),
    *_FUSION,
    _row("split reductions", f"{_DISPATCH}enable-split-reduction", work=("reductions", *_HEAVY)),
    _row("max concurrency", "--iree-stream-partitioning-favor=max-concurrency"),
    _row("direct command buffers", "--iree-hal-indirect-command-buffers=false"),
)
_NO_IGEMM = "--iree-codegen-llvmgpu-use-igemm=false"
_LLVM_GPU = (*_GPU, _row("no implicit GEMM", _NO_IGEMM, on=_CONVOLUTION, work=_CONVOLUTIONS))
_TILED = _row("data tiling", _DATA_TILING, work=_PRODUCTS)
_MICROKERNELS = _row(
    "microkernels", _DATA_TILING, "--iree-llvmcpu-enable-ukernels=all", work=_PRODUCTS
)

# The likeliest come first, which counts where the profile ties. Any other backend gets O3.
CANDIDATES: dict[str, Sequence[Candidate]] = {
    "llvm-cpu": (
        # Flags that work best together are one row. Pruning removes what this model does not need.
        _row(
            "im2col with microkernels", *_MICROKERNELS.flags, _IM2COL, on=_CONVOLUTION, work=_HEAVY
        ),
        _CHANNELS_LAST._replace(name="channels last at O3", flags=_CHANNELS_LAST.flags + _O3.flags),
        _row("im2col", _DATA_TILING, _IM2COL, on=_CONVOLUTION, work=_HEAVY),
        _O3,
        _TILED,
        _MICROKERNELS,
        _row("integer math", _INTEGER_MATH, on=_QUANTIZED, work=_HEAVY),
        _narrow_products("bf16"),
        _F16,
        _FUSE_PADDING,
        _row("early data tiling", "--iree-opt-experimental-early-data-tiling", work=_PRODUCTS),
        _row("no distribution", "--iree-llvmcpu-disable-distribution"),
        _row("masked vectors", "--iree-llvmcpu-vector-pproc-strategy=mask"),
        _row(
            "LLVM vectorizers",
            "--iree-llvmcpu-loop-vectorization",
            "--iree-llvmcpu-slp-vectorization",
        ),
        _row("LLVM unrolling", "--iree-llvmcpu-loop-unrolling"),
        _CHANNELS_LAST,
        *_FUSION,
    ),
    "vmvx": (_row("microkernels", _DATA_TILING, "--iree-vmvx-enable-microkernels"), _O3),
    "cuda": _LLVM_GPU,
    "rocm": (*_LLVM_GPU, _TILED),
    "vulkan-spirv": _GPU,
    "metal-spirv": _GPU,
}

# Flags that ask for other arithmetic. One set of inputs may not show it.
_ARITHMETIC = {
    _INTEGER_MATH: "it computes quantized products in integers, which round and overflow otherwise",
    _DEMOTE: "it computes in f16",
    f"{_DEMOTE_PRODUCTS}-type=b?f16": "it rounds the operands of products to 16 bits",
    "--iree-opt-level=O[23]": "it may reorder floating-point sums",
    "--iree-llvmcpu-reassociate-fp-reductions": "it may reorder floating-point sums",
    f"{_DISPATCH}enable-split-reduction": "it may reorder floating-point sums",
}


class Remedy(NamedTuple):
    name: str
    flag: str
    is_likely: bool = True  # Otherwise it waits for the other candidates.


_LARGE_VECTORS = Remedy("large vectors", "--iree-llvmcpu-fail-on-large-vector=false", False)


def built_in(backend: str, *, lower_precision: bool) -> list[Candidate]:
    table = CANDIDATES.get(backend, (_O3,))
    return [each for each in table if lower_precision or not each.lowers_precision]


def thread_counts(most: int, start: int) -> list[Candidate]:
    """The powers of two up to `most`, and `most` itself."""
    counts = {most, *(1 << power for power in range(most.bit_length()))} - {start}
    return [Candidate(count(n, "thread"), threads=n) for n in sorted(counts)]


def own_candidate(number: int, text: str, compiler: Compiler) -> Candidate:
    """A misspelt flag is refused now, and not after minutes of searching."""
    try:
        flags = tuple(normalize(shlex.split(text), compiler.takes_value))
    except ValueError as error:
        raise InputError(f'--candidate "{text}": {error}. Close the quote.') from error
    if not flags or not all(flag.startswith("--") for flag in flags):
        raise InputError(
            f'--candidate "{text}" is not a list of flags. Write it as '
            '--candidate="--iree-opt-level=O2 --iree-opt-data-tiling".'
        )
    for name in unknown_flags(flags, compiler):
        hint = did_you_mean(f"--{name}", (f"--{known}" for known in compiler.flags), 0.8)
        raise InputError(
            f"--candidate: this compiler has no --{name}.{hint} To see all flags: "
            f"{shlex.quote(str(compiler.path))} --help-hidden"
        )
    return Candidate(f"candidate {number}", flags)


def unknown_flags(flags: Iterable[str], compiler: Compiler) -> list[str]:
    return [name for name, _ in map(name_and_value, flags) if name not in compiler.flags]


def arithmetic_notes(flags: Iterable[str]) -> list[str]:
    return [
        f"{flag} changes the numbers: {how}."
        for flag in flags
        for pattern, how in _ARITHMETIC.items()
        if re.fullmatch(rf"{pattern}(=(true|True|TRUE|1))?", flag)
    ]


def remedy_for(error: str, flags: Sequence[str]) -> Remedy | None:
    """None unless the compiler's error is a known one, whose remedy `flags` lack."""
    remedy = _LARGE_VECTORS if "large vector sizes" in error else None
    if limit := limit_that_fits(error):
        remedy = Remedy("larger stack", limit)
    return remedy if remedy and remedy.flag not in flags else None
