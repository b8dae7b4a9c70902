"""JAX: the function as XLA compiles it, ahead of the first call. On a CPU it flushes denormals."""

import os
import time
from typing import Any

import jax
from jax.interpreters.mlir import ir
from numpy.typing import NDArray

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.workers.jax_exports import arrays_from, lowered, placed, read_export, use_threads

_PRODUCTS = ("stablehlo.dot_general", "stablehlo.dot", "stablehlo.convolution")
_IN_FULL = "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"


def load(request: LoadRequest) -> Loaded:
    platform = "cuda" if request.on_gpu else "cpu"
    # By default it would take three quarters of the GPU's memory, which IREE needs too.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    use_threads(request.threads)
    exported = read_export(request.model, platform)
    inputs = placed(exported, [array for _, array in request.inputs_for(exported.in_avals)])
    started = time.perf_counter()
    program = lowered(exported, inputs, platform)
    if request.on_gpu and not request.tf32:
        _forbid_tf32(program.compiler_ir())
    function = program.compile()
    compile_s = time.perf_counter() - started

    def feed(arrays: list[NDArray[Any]]) -> None:
        inputs[:] = placed(exported, arrays)

    return Loaded(lambda: jax.block_until_ready(function(*inputs)), arrays_from, feed, compile_s)


def _forbid_tf32(module: Any) -> None:
    """An export has each product's precision written in, so no setting of JAX reaches it."""

    def visit(operation: Any) -> Any:
        if operation.name in _PRODUCTS and "algorithm" not in operation.attributes:
            operation.attributes["precision_config"] = ir.Attribute.parse(_IN_FULL, module.context)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
