"""The nodes of a TFLite model. A tensor is known by its number, as names need not be distinct."""

import copy
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from iree_bench.answers.errors import Array
from iree_bench.tree.values import Tensor
from iree_bench.workers.graph_terms import LABEL, CutOrder, Listing, Node, Written, weight_bytes
from iree_bench.workers.litert import pin_shapes
from iree_bench.workers.protocol import WorkerRequest

_Type = schema.TensorType
_ELEMENTS = {
    _Type.BOOL: "i1",
    _Type.COMPLEX64: "complex<f32>",
    **{getattr(_Type, f"FLOAT{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{getattr(_Type, f"INT{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(_Type, f"UINT{bits}"): f"ui{bits}" for bits in (8, 16, 32, 64)},
}
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_ABSENT = -1  # An optional operand.


def read(request: WorkerRequest, _scratch: Path) -> "TfliteGraph":
    content = Path(request["model"]).read_bytes()
    return TfliteGraph(pin_shapes(content, request["entry"], request["shapes"]), request["entry"])


class TfliteGraph:
    def __init__(self, content: bytes, entry: str) -> None:
        self._content, self._model = content, schema.ModelT.InitFromPackedBuf(content)
        indexes = {
            s.signatureKey.decode(): s.subgraphIndex for s in self._model.signatureDefs or ()
        }
        self._function = entry or "main"
        self._graph = self._model.subgraphs[indexes.get(entry, 0)]
        self._operators = self._graph.operators or []
        made = (index for operator in self._operators for index in operator.outputs)
        self._varying = {*_numbers(self._graph.inputs), *map(int, made)}

    def listing(self) -> Listing:
        tensors = {str(index): self._graph.tensors[index] for index in self._varying}
        nodes = list(map(self._describe, self._operators))
        return Listing(
            nodes=nodes,
            count=len(nodes),
            function=self._function,
            inputs=list(map(str, _numbers(self._graph.inputs))),
            outputs=list(map(str, _numbers(self._graph.outputs))),
            types={
                name: Tensor(tuple(_numbers(tensor.shape)), _ELEMENTS[tensor.type])
                for name, tensor in tensors.items()
                if tensor.type in _ELEMENTS
            },
            opaque=[name for name, tensor in tensors.items() if tensor.type not in _ELEMENTS],
            shapes=[node.outputs[0] for node in nodes if node.op == "SHAPE"],
        )

    def write(self, order: CutOrder, constants: Mapping[str, Array], target: Path) -> Written:
        graph = copy.copy(self._graph)
        graph.operators = [self._operators[number] for number in order.nodes]
        graph.inputs, graph.outputs = list(map(int, order.inputs)), list(map(int, order.outputs))
        graph.tensors = list(map(copy.copy, graph.tensors))
        for name, tensor in order.inputs.items():
            graph.tensors[int(name)].shape = list(tensor.shape)
        for name, array in constants.items():
            graph.tensors[int(name)].shape = list(array.shape)
            graph.tensors[int(name)].buffer = len(self._model.buffers)
            self._model.buffers.append(_buffer(array.tobytes()))
        writer = _Writer(self._model, self._content)
        writer.add(graph)
        target.write_bytes(_packed(writer.model))
        return Written(writer.weight_bytes)

    def label(self, _imported: Path, target: Path) -> None:
        """The converter takes an operator's location from the names of its results."""
        from iree_bench.workers.import_tflite import convert

        for number, operator in enumerate(self._operators):
            for index in _numbers(operator.outputs):
                self._graph.tensors[index].name = f"{LABEL}{number}".encode()
        for buffer in self._model.buffers:
            if buffer.data is None and buffer.size:
                buffer.data = np.frombuffer(self._content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
        (renamed := target.with_suffix(".tflite")).write_bytes(_packed(self._model))
        convert(renamed, target, keep_locations=True)

    def _describe(self, operator: Any) -> Node:
        code = self._model.operatorCodes[operator.opcodeIndex]
        builtin = _OPERATORS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN")
        op = code.customCode.decode(errors="replace") if code.customCode else builtin
        outputs = _numbers(operator.outputs)
        names = (self._graph.tensors[index].name or b"" for index in outputs)
        return Node(
            next(names, b"").decode(errors="replace") or op,
            op,
            [str(index) for index in _numbers(operator.inputs) if index in self._varying],
            list(map(str, outputs)),
            str([vars(options) for options in _options(operator)]),
        )


class _Writer:
    """A new model, with only the subgraphs, tensors, buffers and operator codes that are used."""

    def __init__(self, whole: Any, content: bytes) -> None:
        self.model, self.weight_bytes = schema.ModelT(), 0
        self.model.version, self.model.subgraphs, self.model.operatorCodes = whole.version, [], []
        self.model.buffers = [schema.BufferT()]
        self._whole, self._content = whole, content

    def add(self, source: Any) -> int:
        graph, position = copy.copy(source), len(self.model.subgraphs)
        self.model.subgraphs.append(graph)
        numbers = {_ABSENT: _ABSENT}

        def renumbered(indexes: Any) -> list[int]:
            return [numbers.setdefault(index, len(numbers) - 1) for index in _numbers(indexes)]

        graph.inputs, graph.outputs = renumbered(source.inputs), renumbered(source.outputs)
        graph.operators = list(map(self._operator, source.operators or ()))
        for operator in graph.operators:
            for field in ("inputs", "outputs", "intermediates"):
                setattr(operator, field, renumbered(getattr(operator, field)))
        graph.tensors = [self._tensor(source.tensors[n]) for n in numbers if n != _ABSENT]
        return position

    def _operator(self, source: Any) -> Any:
        operator, codes = copy.deepcopy(source), self.model.operatorCodes
        if (code := self._whole.operatorCodes[source.opcodeIndex]) not in codes:
            codes.append(code)
        operator.opcodeIndex = codes.index(code)
        for options in _options(operator):
            for field in [name for name in vars(options) if name.endswith("SubgraphIndex")]:
                setattr(options, field, self.add(self._whole.subgraphs[getattr(options, field)]))
        return operator

    def _tensor(self, source: Any) -> Any:
        tensor, stored = copy.copy(source), self._whole.buffers[source.buffer]
        # A large model keeps its weights behind the FlatBuffer.
        outside = self._content[stored.offset : stored.offset + stored.size]
        content = outside if stored.data is None else stored.data.tobytes()
        tensor.buffer, tensor.shapeSignature = len(self.model.buffers) if content else 0, None
        if content:
            self.model.buffers.append(_buffer(content))
            size = max(1, math.prod(_numbers(tensor.shape)))
            is_float = not _ELEMENTS.get(tensor.type, "f").startswith(("i", "ui"))
            if weight_bytes(size, 1, is_float=is_float):
                self.weight_bytes += len(content)
        return tensor


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _buffer(content: bytes) -> Any:
    buffer = schema.BufferT()
    buffer.data = np.frombuffer(content, np.uint8)
    return buffer


def _numbers(vector: Any) -> list[int]:
    return [] if vector is None else list(map(int, vector))


def _options(operator: Any) -> Iterator[Any]:
    return filter(None, (operator.builtinOptions, operator.builtinOptions2))
