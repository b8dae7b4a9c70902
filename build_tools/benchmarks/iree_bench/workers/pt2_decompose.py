"""From a program as it was exported to one that IREE's importer takes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

from iree_bench.errors import BenchError
from iree_bench.tree.values import shape_fits
from iree_bench.workers.pt2_programs import TorchFunction, exported, laid_out_like
from iree_bench.workers.pt2_state import keep_tensor_results

_aten = torch.ops.aten
# IREE knows these by name, and fails to compile them.
_ALSO_DECOMPOSED = (
    _aten._native_batch_norm_legit,
    _aten._native_batch_norm_legit_no_training,
    _aten._native_batch_norm_legit_functional,
    _aten.upsample_bilinear2d,
)


def pinned(function: TorchFunction, shapes: Sequence[Sequence[int]]) -> Any:
    """The program with each dynamic size taken from `shapes`, or else from its example."""
    if not _is_dynamic(function):
        return function.program
    declared = [[n if isinstance(n, int) else None for n in like.shape] for like in function.inputs]
    are_given = len(shapes) == len(declared) and all(map(shape_fits, shapes, declared))
    if not are_given:  # That is reported later, beside the function's signature.
        shapes = [list(map(exported, like.shape)) for like in function.inputs]
    pairs = list(zip(shapes, function.inputs, strict=True))
    for shape, like in pairs:
        _check_ranges(shape, like, function.program.range_constraints)
    inputs = [laid_out_like(torch.zeros(shape, dtype=like.dtype), like) for shape, like in pairs]
    try:
        return torch.export.export(function, tuple(inputs))
    except RuntimeError as error:
        cause, advice = str(error).splitlines()[0], "\nCheck FUNCTION_INPUTS." if are_given else ""
        raise BenchError(
            f"PyTorch cannot run it with the shapes {list(shapes)}: {cause}{advice}"
        ) from error


def decomposed(program: Any, is_known: Callable[[Any], bool]) -> Any:
    """In PyTorch's core operators, and in simpler ones wherever IREE lacks one of those."""
    table = torch.export.default_decompositions()
    more = get_decompositions(_ALSO_DECOMPOSED)
    while more:
        table.update(more)
        program = program.run_decompositions(table)
        used = {node.target for node in program.graph.nodes}
        lacking = [op for op in used if isinstance(op, torch._ops.OpOverload) and not is_known(op)]
        more = {op: how for op, how in get_decompositions(lacking).items() if op not in table}
    keep_tensor_results(program)
    return program


def _is_dynamic(function: TorchFunction) -> bool:
    values = (node.meta.get("val") for node in function.program.graph.find_nodes(op="placeholder"))
    sizes = (size for value in values for size in getattr(value, "shape", [value]))
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _check_ranges(shape: Sequence[int], like: torch.Tensor, ranges: dict[Any, Any]) -> None:
    for size, declared in zip(shape, like.shape, strict=True):
        allowed = ranges.get(declared.node.expr) if isinstance(declared, torch.SymInt) else None
        # The exporter writes 2 where there is no lower limit.
        if allowed and (size > allowed.upper or (size < allowed.lower and allowed.lower > 2)):
            raise BenchError(
                f"It was exported for sizes from {allowed.lower} to {allowed.upper}, and "
                f"FUNCTION_INPUTS has {size}.\nCorrect that, or export it with a wider Dim."
            )
