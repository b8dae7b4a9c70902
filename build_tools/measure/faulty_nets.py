"""Writes TFLite and PyTorch nets of about 30 nodes, each with one that IREE 3.14 gets wrong.

python build_tools/measure/faulty_nets.py FOLDER
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

BLOCKS = 5
SHAPE = [1, 4, 8, 8]


class TfliteNet:
    """Every tensor that it computes has the input's shape."""

    def __init__(self, shape: list[int] = SHAPE) -> None:
        self._shape = shape
        self._model, self._graph = schema.ModelT(), schema.SubGraphT()
        self._model.version, self._model.subgraphs = 3, [self._graph]
        self._model.buffers, self._model.operatorCodes = [schema.BufferT()], []
        self._graph.tensors, self._graph.operators = [], []
        self._graph.inputs = [self._tensor("x", shape)]
        self.last: int = self._graph.inputs[0]

    def constant(self, values: Any, dtype: str = "float32") -> int:
        array, buffer = np.asarray(values, dtype), schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self._model.buffers.append(buffer)
        number = self._tensor("constant", list(array.shape), dtype)
        self._graph.tensors[number].buffer = len(self._model.buffers) - 1
        return number

    def add(
        self, op: str, operands: Sequence[int] = (), options: Any = None, name: str = ""
    ) -> None:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, op)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs = len(self._graph.operators), [self.last, *operands]
        if options:
            kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            operator.builtinOptionsType, operator.builtinOptions = kind, options
        self.last = self._tensor(name or f"layer_{len(self._graph.operators) + 1}", self._shape)
        operator.outputs = self._graph.outputs = [self.last]
        self._model.operatorCodes.append(code)
        self._graph.operators.append(operator)

    def add_blocks(self) -> None:
        for _ in range(BLOCKS):
            start = self.last
            weights = self.constant(np.random.default_rng(start).uniform(-2, 1, SHAPE))
            self.add("MUL", [weights], schema.MulOptionsT())
            self.add("TANH")
            self.add("ADD", [start], schema.AddOptionsT())

    def save(self, path: Path) -> None:
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())

    def _tensor(self, name: str, shape: list[int], dtype: str = "float32") -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = name, shape
        tensor.type = getattr(schema.TensorType, dtype.upper())
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1


def cumsum(net: TfliteNet) -> None:
    net.add("CUMSUM", [net.constant(1, "int32")], schema.CumsumOptionsT())


def power(net: TfliteNet) -> None:
    net.add("POW", [net.constant([2, 3] * 4)])


def write_tflite(path: Path, fault: Callable[[TfliteNet], None]) -> None:
    net = TfliteNet()
    net.add_blocks()
    fault(net)
    net.add_blocks()
    net.save(path)


def write_pytorch(folder: Path) -> None:
    import torch
    from torch import nn

    def net_with(fault: Any) -> Any:
        def blocks() -> list[Any]:
            return [m for _ in range(BLOCKS) for m in (nn.Conv2d(4, 4, 3, 1, 1), nn.ReLU(True))]

        return nn.Sequential(*blocks(), fault, *blocks()).eval()

    torch.manual_seed(0)
    faults = {
        "depthwise_transposed": nn.ConvTranspose2d(4, 4, 3, stride=2, groups=4),
        "negative_pad": nn.ConstantPad2d((-1, 2, 1, -1), 0.0),
    }
    for name, fault in faults.items():
        program = torch.export.export(net_with(fault), (torch.zeros(SHAPE),))
        torch.export.save(program, folder / f"{name}.pt2")


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for each in (cumsum, power):
        write_tflite(target / f"{each.__name__}.tflite", each)
    write_pytorch(target)
