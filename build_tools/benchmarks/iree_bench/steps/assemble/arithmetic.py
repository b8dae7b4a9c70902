"""What a model computes in, and where IREE's module departs from that."""

import re
from pathlib import Path
from typing import NamedTuple

from iree_bench.files import mapped
from iree_bench.steps.cache.entries import HeldFile, Key
from iree_bench.steps.context import Context
from iree_bench.toolchain.flags import last_value, switch
from iree_bench.workers.protocol import write_info

# Parts of operators' names, which MLIR's bytecode spells out too.
_QUANTISED = (b"rescale", b"uantize", b"QLinear", b"MatMulInteger", b"ConvInteger")
# A tensor with dimensions. PyTorch gives many a plain number this type.
_F64_TENSOR = re.compile(rb"f64>(?:(?<=xf64>)|(?<=\d\],f64>))")
_CONVERSIONS = {
    "iree-input-demote-f32-to-f16": ("f32", "f16"),
    "iree-input-demote-i64-to-i32": ("i64", "i32"),
    "iree-input-promote-f16-to-f32": ("f16", "f32"),
    "iree-input-promote-bf16-to-f32": ("bf16", "f32"),
}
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
    changes = [types for flag, types in _CONVERSIONS.items() if switch(compile_flags, flag)]
    if arithmetic.has_f64 and switch(compile_flags, "iree-input-demote-f64-to-f32") is not False:
        changes.append(("f64", "f32"))
    sentences = [f"IREE computes {own} values in {ours}, {_KEEPS}" for own, ours in changes]
    narrow = last_value(compile_flags, "iree-global-opt-demote-contraction-inputs-type")
    if narrow not in (None, "none"):
        sentences.append(f"IREE multiplies in {narrow}, {_KEEPS}")
    return sentences
