"""What a model computes in, and where IREE's module departs from that."""

import re
from pathlib import Path
from typing import NamedTuple

from iree_bench.files import mapped
from iree_bench.steps.cache.entries import HeldFile, Key
from iree_bench.steps.context import Context
from iree_bench.toolchain.flags import CONVERSIONS, CONVERTED_BY_DEFAULT, last_value, switch
from iree_bench.workers.protocol import write_info

# Parts of operators' names, which MLIR's bytecode spells out too.
_QUANTISED = (b"rescale", b"uantize", b"QLinear", b"MatMulInteger", b"ConvInteger")
# A tensor with dimensions. PyTorch gives many a plain number this type.
_F64_TENSOR = re.compile(rb"f64>(?:(?<=xf64>)|(?<=\d\],f64>))")
_KEEPS = "unlike the model's own runtime."


class Arithmetic(NamedTuple):
    is_quantised: bool
    has_f64: bool


def arithmetic_of(context: Context, mlir: HeldFile) -> Arithmetic:
    """As a step, since the file may hold all the weights."""

    def produce(folder: Path) -> None:
        with mapped(mlir.path) as content:
            is_quantised = any(content.find(word) >= 0 for word in _QUANTISED)
            write_info(folder, Arithmetic(is_quantised, bool(_F64_TENSOR.search(content))))

    key = Key("arithmetic", {"model": mlir.sha256})
    return context.store.run(key, produce, cached=False).info(Arithmetic)


def uses_tf32(module: HeldFile) -> bool:
    """A module for CUDA holds its kernels as text, in which such instructions name the type."""
    with mapped(module.path) as content:
        return content.find(b".tf32.tf32") >= 0


def changed_types(arithmetic: Arithmetic, compile_flags: list[str]) -> list[str]:
    """A sentence for each."""
    sentences = []
    for own, (flag, ours) in CONVERSIONS.items():
        is_on = switch(compile_flags, flag)
        if own == CONVERTED_BY_DEFAULT:
            is_on = arithmetic.has_f64 and is_on is not False
        if is_on:
            sentences.append(f"IREE computes {own} values in {ours}, {_KEEPS}")
    narrow = last_value(compile_flags, "iree-global-opt-demote-contraction-inputs-type")
    if narrow not in (None, "none"):
        sentences.append(f"IREE multiplies in {narrow}, {_KEEPS}")
    return sentences
