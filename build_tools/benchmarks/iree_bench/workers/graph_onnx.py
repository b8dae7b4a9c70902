"""The nodes of an ONNX model."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from iree_bench.alignment import align
from iree_bench.answers.errors import Array
from iree_bench.files import bytes_digest
from iree_bench.tree.values import NUMPY_TYPES, Tensor
from iree_bench.workers.graph_terms import CutOrder, Listing, Node, Written, weight_bytes
from iree_bench.workers.onnx_files import gather, load_without_data
from iree_bench.workers.onnx_shapes import inputs_of, pin_shapes, tensors_sized_by_data
from iree_bench.workers.protocol import WorkerRequest

_DATA_FILE = "model.data"
_MOST_BYTES_INSIDE = 1_500_000_000  # Protobuf's limit is 2 GB.
_IR_WITH_PLAIN_WEIGHTS = 4  # Before it, every weight is an input too.
_UNKNOWN = onnx.TensorProto.UNDEFINED


class _Argument(NamedTuple):
    """How one tensor comes into a cut."""

    inputs: list[onnx.ValueInfoProto]  # Its values, and perhaps its sizes.
    nodes: list[onnx.NodeProto] = []  # noqa: RUF012 - never changed, nor is the next
    constants: list[onnx.TensorProto] = []  # noqa: RUF012
    sizes: str = ""


def read(request: WorkerRequest, scratch: Path) -> "OnnxGraph":
    return OnnxGraph(load_without_data(gather(request, scratch)), request["shapes"], scratch)


class OnnxGraph:
    def __init__(self, model: onnx.ModelProto, shapes: list[list[int]], data_folder: Path) -> None:
        pin_shapes(model.graph, shapes)
        self._model, self._data_folder = model, data_folder
        self._weights = {tensor.name: tensor for tensor in model.graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        for node in model.graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._weights[node.output[0]] = node.attribute[0].t
            else:
                self._nodes.append(node)
        self._codes = {element: _code_of(dtype) for element, dtype in NUMPY_TYPES.items()}
        self._sized_by_data = tensors_sized_by_data(model.graph)

    @cached_property
    def _inferred(self) -> dict[str, onnx.TypeProto]:
        return _inferred_types(self._model)

    def listing(self) -> Listing:
        graph, sized_by_data = self._model.graph, self._sized_by_data
        elements = {code: element for element, code in self._codes.items()}
        types, opaque = {}, []
        for name, type_ in self._inferred.items():
            tensor = type_.tensor_type
            is_other = type_.WhichOneof("value") not in (None, "tensor_type")
            if is_other or tensor.elem_type not in (_UNKNOWN, *elements):
                opaque.append(name)
            elif tensor.elem_type and _is_static(tensor):
                shape = tuple(dimension.dim_value for dimension in tensor.shape.dim)
                types[name] = Tensor(shape, elements[tensor.elem_type])
        measuring = (node for node in self._nodes if node.op_type in ("Shape", "Size"))
        return Listing(
            nodes=[self._describe(node, number) for number, node in enumerate(self._nodes)],
            count=len(graph.node),
            function=graph.name,
            inputs=[value.name for value in inputs_of(graph)],
            outputs=[value.name for value in graph.output],
            types=types,
            opaque=opaque,
            shapes=[node.output[0] for node in measuring if node.input[0] not in sized_by_data],
        )

    def write(self, order: CutOrder, constants: Mapping[str, Array], target: Path) -> Written:
        whole, nodes = self._model, [self._nodes[number] for number in order.nodes]
        read = dict.fromkeys(name for node in nodes for name in _reads(node))
        weights = [self._weight(name) for name in read if name in self._weights]
        weights += [numpy_helper.from_array(array, name) for name, array in constants.items()]
        made = {name for node in nodes for name in node.output}
        declared = {v.name: v for v in (*whole.graph.value_info, *whole.graph.output)}
        arguments = [self._argument(name, tensor) for name, tensor in order.inputs.items()]
        inputs = [each.inputs[0] for each in arguments]
        inputs += [sizes for each in arguments for sizes in each.inputs[1:]]
        nodes = [*(node for each in arguments for node in each.nodes), *nodes]
        weights += [constant for each in arguments for constant in each.constants]
        graph = helper.make_graph(nodes, whole.graph.name or "main", inputs, [], weights)
        for name in (node.output[0] for each in arguments for node in each.nodes):
            graph.value_info.append(self._as_in_the_model(name, order.inputs[name]))
        graph.value_info.extend(v for n, v in declared.items() if n in made - order.outputs.keys())
        graph.output.extend(declared.get(n) or onnx.ValueInfoProto(name=n) for n in order.outputs)
        ir_version = max(whole.ir_version, _IR_WITH_PLAIN_WEIGHTS)
        cut = onnx.ModelProto(ir_version=ir_version, opset_import=whole.opset_import, graph=graph)
        cut.functions.extend(whole.functions)
        size = sum(map(_weight_bytes, _with_inner(weights, nodes)))
        is_large = size > _MOST_BYTES_INSIDE
        onnx.save(cut, target, "protobuf", save_as_external_data=is_large, location=_DATA_FILE)
        self._type_outputs(cut, order)
        target.write_bytes(cut.SerializeToString())
        sizes = [each.sizes for each in arguments if each.sizes]
        return Written(size, [_DATA_FILE] if is_large else [], sizes)

    def label(self, imported: Path, target: Path) -> None:
        """The importer keeps the order. An upgrade of the opset may add nodes, or replace one."""
        from iree.compiler import ir

        from iree_bench.workers.mlir_labels import write_labelled

        module = ir.Module.parse(imported.read_bytes(), ir.Context())
        function = next(op for op in module.body if op.operation.name == "func.func")
        body = (each.operation for each in function.regions[0].blocks[0])
        named = [(op.attributes["name"].value, op) for op in body if op.name == "torch.operator"]
        computing = [(name, op) for name, op in named if name != "onnx.Constant"]
        ours = [f"onnx.{node.op_type}" for node in self._nodes]
        pairs = align(ours, [[name] for name, _ in computing])
        write_labelled(module, [(number, computing[at][1]) for number, at in pairs], target)

    def _argument(self, name: str, tensor: Tensor) -> _Argument:
        """An import pins the sizes of inputs. One that depends on data stays open by a Slice."""
        value = helper.make_tensor_value_info(name, self._codes[tensor.element], tensor.shape)
        if name not in self._sized_by_data:
            return _Argument([value])
        dimensions = self._as_in_the_model(name, tensor).type.tensor_type.shape.dim
        if not (axes := [n for n, each in enumerate(dimensions) if not each.HasField("dim_value")]):
            return _Argument([value])
        operands = [f"{name}:{role}" for role in ("values", "starts", "sizes", "axes")]
        value.name, starts, sizes, axes_name = operands
        constants = {starts: [0] * len(axes), axes_name: axes}
        return _Argument(
            [value, helper.make_tensor_value_info(sizes, onnx.TensorProto.INT64, [len(axes)])],
            [helper.make_node("Slice", operands, [name], f"{name}:dynamic")],
            [numpy_helper.from_array(np.array(v, np.int64), n) for n, v in constants.items()],
            f"{len(axes)}xi64={' '.join(str(tensor.shape[axis]) for axis in axes)}",
        )

    def _as_in_the_model(self, name: str, tensor: Tensor) -> onnx.ValueInfoProto:
        known = self._inferred[name].tensor_type.shape.dim if name in self._inferred else []
        sizes = [each.dim_value or None for each in known] or [None] * len(tensor.shape)
        return helper.make_tensor_value_info(name, self._codes[tensor.element], sizes)

    def _type_outputs(self, cut: onnx.ModelProto, order: CutOrder) -> None:
        """A file must give each a type and a rank. More than inference finds would be a change."""
        inferred = _inferred_types(cut)
        for value, tensor in zip(cut.graph.output, order.outputs.values(), strict=True):
            if value.name in inferred:
                value.type.CopyFrom(inferred[value.name])
            if tensor and not value.type.tensor_type.HasField("shape"):
                code, sizes = self._codes[tensor.element], [None] * len(tensor.shape)
                value.type.CopyFrom(helper.make_tensor_type_proto(code, sizes))

    def _describe(self, node: onnx.NodeProto, number: int) -> Node:
        attributes = b"".join(attribute.SerializeToString() for attribute in node.attribute)
        return Node(
            node.name or f"{node.op_type}_{number}",
            node.op_type,
            [name for name in dict.fromkeys(_reads(node)) if name not in self._weights],
            [name for name in node.output if name],
            bytes_digest(attributes)[:16],
        )

    def _weight(self, name: str) -> onnx.TensorProto:
        tensor = onnx.TensorProto()
        tensor.CopyFrom(self._weights[name])
        tensor.name = name
        if onnx.external_data_helper.uses_external_data(tensor):
            onnx.external_data_helper.load_external_data_for_tensor(tensor, str(self._data_folder))
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return tensor


def _code_of(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _inferred_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    with suppress(onnx.shape_inference.InferenceError):  # The model may be at fault just there.
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    values = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    return {value.name: value.type for value in values if value.type.WhichOneof("value")}


def _is_static(tensor: onnx.TypeProto.Tensor) -> bool:
    return tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim)


def _branches(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from attribute.graphs
        if attribute.HasField("g"):
            yield attribute.g


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """Its operands, and what its branches take from around them."""
    yield from filter(None, node.input)
    for graph in _branches(node):
        own = {value.name for value in graph.input} | {value.name for value in graph.initializer}
        own |= {name for inner in graph.node for name in inner.output}
        used = [name for inner in graph.node for name in _reads(inner)]
        yield from (n for n in (*used, *(value.name for value in graph.output)) if n not in own)


def _with_inner(
    weights: list[onnx.TensorProto], nodes: list[onnx.NodeProto]
) -> Iterator[onnx.TensorProto]:
    yield from weights
    for node in nodes:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for graph in _branches(node):
            yield from _with_inner(list(graph.initializer), list(graph.node))


def _weight_bytes(tensor: onnx.TensorProto) -> int:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return weight_bytes(math.prod(tensor.dims), dtype.itemsize, is_float=dtype.kind not in "iub")
