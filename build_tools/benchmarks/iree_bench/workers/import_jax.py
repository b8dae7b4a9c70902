"""A serialised jax.export to StableHLO, with static shapes and its large constants outside."""

import io
from pathlib import Path
from typing import Any

import jax
import numpy as np
from iree.compiler import ir
from jax.extend import mlir

from iree_bench.errors import BenchError, InputError
from iree_bench.text import shorten
from iree_bench.tree.values import shape_fits
from iree_bench.workers.jax_exports import flat_function, read_export
from iree_bench.workers.named_weights import NamedWeights
from iree_bench.workers.protocol import MLIR_FILE, WorkerRequest, serve
from iree_bench.workers.weights_file import LARGE_BYTES, WEIGHTS_FILE, write_weights

_PLAIN_TYPES = ("f16", "f32", "f64", "i8", "i16", "i32", "i64")  # Those that NumPy has too.


def import_jax(request: WorkerRequest, output: Path) -> None:
    if request["flags"]:
        raise InputError("The JAX importer has no flags.\nRemove IMPORT_FLAGS.")
    exported = read_export(Path(request["model"]))
    text = _static_text(exported, _pinned_shapes(exported.in_avals, request["shapes"]))
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        del module.operation.attributes["sym_name"]
        if weights := _move_constants_out(module):
            sizes = {key: len(content) for key, content in weights.items()}
            write_weights(output / WEIGHTS_FILE, sizes, lambda key: [weights[key]])
        with (output / MLIR_FILE).open("wb") as file:
            module.operation.print(file=file, binary=True)


def _pinned_shapes(arguments: Any, shapes: list[list[int]]) -> list[list[int]]:
    """Shapes that do not fit are reported later, beside the function's signature."""
    declared = [[None if _is_symbolic(n) else n for n in argument.shape] for argument in arguments]
    fit = len(shapes) == len(declared) and all(map(shape_fits, shapes, declared))
    return shapes if fit else [[1 if n is None else n for n in shape] for shape in declared]


def _is_symbolic(size: Any) -> bool:
    return bool(jax.export.is_symbolic_dim(size))


def _static_text(exported: Any, shapes: list[list[int]]) -> str:
    pairs = zip(shapes, exported.in_avals, strict=True)
    arguments = [jax.ShapeDtypeStruct(shape, like.dtype) for shape, like in pairs]
    try:
        traced = flat_function(exported).trace(*arguments)
        module = traced.lower(lowering_platforms=exported.platforms[:1]).compiler_ir()
        refined = mlir.refine_polymorphic_shapes(
            _bytecode(module),
            enable_shape_assertions=True,
            validate_static_shapes=True,
        )
    except (ValueError, TypeError, RuntimeError) as error:
        declared = ", ".join(argument.str_short() for argument in exported.in_avals)
        has_choice = any(_is_symbolic(size) for like in exported.in_avals for size in like.shape)
        advice = f"\nGive FUNCTION_INPUTS that fit {declared}." if has_choice else ""
        cause = shorten(" ".join(str(error).split()))
        raise BenchError(f"JAX cannot run it with the shapes {shapes}: {cause}{advice}") from error
    # Bytecode is particular to a build of MLIR, and JAX's is not IREE's.
    return str(
        type(module).parse(refined, module.context).operation.get_asm(enable_debug_info=False)
    )


def _bytecode(module: Any) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def _move_constants_out(module: Any) -> dict[str, bytes]:
    weights: dict[str, bytes] = {}
    named = NamedWeights(module)
    blocks = [function.regions[0].blocks[0] for function in module.body if function.regions]
    for constant in [op for block in blocks for op in block if op.name == "stablehlo.constant"]:
        value, type_ = constant.attributes["value"], constant.result.type
        if value.is_splat or str(type_.element_type) not in _PLAIN_TYPES:
            continue
        if (array := np.asarray(value)).nbytes >= LARGE_BYTES:
            key = f"constant{len(weights)}"
            weights[key] = array.tobytes()
            with ir.InsertionPoint(constant):
                constant.result.replace_all_uses_with(named.load(key, type_))
            constant.erase()
    return weights


if __name__ == "__main__":
    serve(import_jax)
