"""Timing each operator of an exported program."""

import operator
import time
from collections import defaultdict
from typing import Any

import torch
from torch import fx

from iree_bench.toolchain.kernels import Kernel
from iree_bench.workers.pt2_programs import TorchFunction, op_name

# What an operator is called once a program's writes in place are gone, as in a listing of nodes.
_FUNCTIONAL = {
    "aten.batch_norm": ("aten._native_batch_norm_legit_no_training",),
    "aten.dropout": ("aten.clone",),
    "aten.contiguous": ("aten.clone",),
    "aten.flatten.using_ints": ("aten.view",),
    "aten.reshape": ("aten.view", "aten._unsafe_view"),
}


class _TimedInterpreter(fx.Interpreter):
    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.times: dict[fx.Node, list[float]] = defaultdict(list)

    def run_node(self, node: fx.Node) -> Any:
        if node.op != "call_function" or node.target is operator.getitem:
            return super().run_node(node)
        arguments, keywords = self.fetch_args_kwargs_from_env(node)
        started = time.perf_counter()
        result = node.target(*arguments, **keywords)
        self.times[node].append((time.perf_counter() - started) * 1000)
        return result


def kernel_times(
    function: TorchFunction, inputs: list[torch.Tensor], calls: int
) -> dict[Kernel, list[float]]:
    interpreter = _TimedInterpreter(function.program.graph_module)
    with torch.inference_mode():
        for _ in range(calls):
            interpreter.run(*function.bound(inputs), enable_io_processing=False)
    return {_kernel(at, node): ms for at, (node, ms) in enumerate(interpreter.times.items())}


def _kernel(position: int, node: fx.Node) -> Kernel:
    op = op_name(node)
    pure = ".".join(word.removesuffix("_") for word in op.split("."))
    return Kernel(position, op, ops=(op, pure, *_FUNCTIONAL.get(op, ())))
