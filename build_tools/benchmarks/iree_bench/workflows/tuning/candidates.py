"""What a search tries: a table for each backend, and the remedies for known failures."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iree_bench.errors import InputError
from iree_bench.text import count, did_you_mean
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import name_and_value, normalize


class Candidate(NamedTuple):
    name: str
    flags: tuple[str, ...] = ()
    threads: int | None = None
    # A pattern for the operators that it is about. A model without them tries it last.
    operators: bytes = b""
    lowers_precision: bool = False


def _row(name: str, *flags: str, on: bytes = b"", lowers_precision: bool = False) -> Candidate:
    return Candidate(name, flags, operators=on, lowers_precision=lowers_precision)


def _preprocessing(name: str) -> str:
    return f"--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-{name})"


_CONVOLUTION = rb"conv(_\dd|\dd|olution)|onnx\.\w*Conv"
_CHANNELS_FIRST = rb"conv_\dd_nc|aten\.conv|onnx\.\w*Conv|convolution"
_QUANTIZED = rb"[Qq]uantize"
_DISPATCH = "--iree-dispatch-creation-"
_DATA_TILING = "--iree-opt-data-tiling"
_IM2COL = "--iree-global-opt-use-im2col-for-convs"

_O3 = _row("O3", "--iree-opt-level=O3")
_CHANNELS_LAST = _row(
    "channels last", _preprocessing("convert-conv-to-channels-last"), on=_CHANNELS_FIRST
)
_FUSE_PADDING = _row(
    "fuse padding", f"{_DISPATCH}enable-fuse-padding-into-linalg-consumer-ops", on=_CONVOLUTION
)
_FUSION = (
    _row("aggressive fusion", f"{_DISPATCH}enable-aggressive-fusion"),
    _row("generalize matmul", "--iree-opt-generalize-matmul"),
    _row("propagate transposes", "--iree-opt-aggressively-propagate-transposes"),
    _row("outer concat", "--iree-opt-outer-dim-concat", on=rb"[Cc]oncat|aten\.cat"),
    _row("horizontal fusion", f"{_DISPATCH}enable-fuse-horizontal-contractions"),
)
_F16 = _row("f16", "--iree-input-demote-f32-to-f16", lowers_precision=True)


def _narrow_products(element: str) -> Candidate:
    demote = "--iree-global-opt-demote-contraction-inputs"
    flags = f"{demote}-type={element}", f"{demote}-operations=all"
    return _row(f"{element} products", *flags, lowers_precision=True)


_GPU = (
    _O3,
    _F16,
    _narrow_products("f16"),
    _CHANNELS_LAST,
    _FUSE_PADDING,
    _row("im2col", _IM2COL, on=_CONVOLUTION),
    *_FUSION,
    _row("split reductions", f"{_DISPATCH}enable-split-reduction"),
    _row("max concurrency", "--iree-stream-partitioning-favor=max-concurrency"),
    _row("direct command buffers", "--iree-hal-indirect-command-buffers=false"),
)
_LLVM_GPU = (
    *_GPU,
    _row("no implicit GEMM", "--iree-codegen-llvmgpu-use-igemm=false", on=_CONVOLUTION),
)

# The likeliest come first, since a short budget ends before the last. Any other backend gets O3.
CANDIDATES: dict[str, Sequence[Candidate]] = {
    "llvm-cpu": (
        # Flags that work best together are one row. Pruning removes what this model does not need.
        _row("channels last at O3", *_CHANNELS_LAST.flags, *_O3.flags, on=_CHANNELS_FIRST),
        _row("im2col", _DATA_TILING, _IM2COL, on=_CONVOLUTION),
        _O3,
        _row("data tiling", _DATA_TILING),
        _row("integer math", "--iree-global-opt-enable-qdq-to-integer-math", on=_QUANTIZED),
        _narrow_products("bf16"),
        _F16,
        _FUSE_PADDING,
        _row("early data tiling", "--iree-opt-experimental-early-data-tiling"),
        _row("no distribution", "--iree-llvmcpu-disable-distribution"),
        _row("microkernels", _DATA_TILING, "--iree-llvmcpu-enable-ukernels=all"),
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
    "rocm": (*_LLVM_GPU, _row("data tiling", _DATA_TILING)),
    "vulkan-spirv": _GPU,
    "metal-spirv": _GPU,
}


class Remedy(NamedTuple):
    name: str
    error: str  # What the compiler says.
    flag: str
    is_likely: bool = True  # Otherwise it waits for the other candidates.


_STACK, _STACK_LIMIT = "stack allocation limit", "--iree-llvmcpu-stack-allocation-limit"
# Those for one error are tried in this order.
REMEDIES = (
    Remedy("larger stack", _STACK, f"{_STACK_LIMIT}=131072"),
    Remedy("larger stack", _STACK, f"{_STACK_LIMIT}=1048576"),
    Remedy(
        "large vectors", "large vector sizes", "--iree-llvmcpu-fail-on-large-vector=false", False
    ),
)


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


def remedy_for(error: str, flags: Sequence[str]) -> Remedy | None:
    """The next one to try, if the error is a known one."""
    steps = [remedy for remedy in REMEDIES if remedy.error in error]
    done = max((n + 1 for n, remedy in enumerate(steps) if remedy.flag in flags), default=0)
    return next(iter(steps[done:]), None)
