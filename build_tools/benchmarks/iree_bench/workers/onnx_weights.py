"""Keeping a large ONNX model's weights out of its MLIR, where they would cost six times their size.

They go into the weights file. The importer sees them as more inputs, which then become loads.
"""

import math
from pathlib import Path
from typing import Any

import onnx
from iree.compiler import ir

from iree_bench.errors import InputError
from iree_bench.workers.named_weights import NamedWeights
from iree_bench.workers.weights_file import LARGE_BYTES, write_weights

# Below this, weights stay in the module, where the compiler can fold and repack them.
LARGE_MODEL_BYTES = 400_000_000
_Type = onnx.TensorProto
# The element type of a parameter, which has no sign, and its bytes. By default the compiler
# narrows float64, which it could not do to a file.
_ELEMENTS: dict[int, tuple[str, int]] = {
    _Type.FLOAT: ("f32", 4),
    _Type.FLOAT16: ("f16", 2),
    _Type.BFLOAT16: ("bf16", 2),
    _Type.INT8: ("i8", 1),
    _Type.UINT8: ("i8", 1),
}


def move_weights_out(graph: onnx.GraphProto, data_folder: Path, target: Path) -> dict[str, str]:
    """Return the key and the MLIR type of each input that was added. A small model gets none."""
    tensors = {name: tensor for name, tensor in _constants(graph).items() if _can_move(tensor)}
    if sum(map(_size_of, tensors.values())) < LARGE_MODEL_BYTES:
        return {}
    by_key = {f"weight{number}": tensor for number, tensor in enumerate(tensors.values())}
    sizes = {key: _size_of(tensor) for key, tensor in by_key.items()}
    write_weights(target, sizes, lambda key: [_content(by_key[key], data_folder)])
    types = {key: _mlir_type(tensor) for key, tensor in by_key.items()}
    _make_inputs(graph, tensors)
    return types


def load_weights_in(mlir: Path, types: dict[str, str]) -> None:
    """Replace the last arguments of the graph's function with loads from the weights file."""
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse(mlir.read_bytes())
        function, named = module.body.operations[0], NamedWeights(module)
        block = function.regions[0].blocks[0]
        first = len(block.arguments) - len(types)
        with ir.InsertionPoint.at_block_begin(block):
            for key, type_ in types.items():
                _replace(block.arguments[first], named.load(key, ir.Type.parse(type_)))
                block.erase_argument(first)
        signature = ir.FunctionType.get(function.type.inputs[:first], function.type.results)
        function.attributes["function_type"] = ir.TypeAttr.get(signature)
        with mlir.open("wb") as file:
            module.operation.print(file=file, binary=True)


def _replace(argument: Any, loaded: Any) -> None:
    converted = ir.Operation.create("torch_c.from_builtin_tensor", [argument.type], [loaded])
    argument.replace_all_uses_with(converted.result)


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    nodes = (node for node in graph.node if node.op_type == "Constant")
    in_nodes = {node.output[0]: a.t for node in nodes for a in node.attribute if a.name == "value"}
    return {tensor.name: tensor for tensor in graph.initializer} | in_nodes


def _can_move(tensor: onnx.TensorProto) -> bool:
    """Vectors and wide integers can be scales, shapes or indices, which must be constants."""
    return (
        len(tensor.dims) > 1 and tensor.data_type in _ELEMENTS and _size_of(tensor) >= LARGE_BYTES
    )


def _size_of(tensor: onnx.TensorProto) -> int:
    return int(math.prod(tensor.dims)) * _ELEMENTS[tensor.data_type][1]


def _mlir_type(tensor: onnx.TensorProto) -> str:
    return f"tensor<{'x'.join(map(str, tensor.dims))}x{_ELEMENTS[tensor.data_type][0]}>"


def _content(tensor: onnx.TensorProto, data_folder: Path) -> bytes:
    if onnx.external_data_helper.uses_external_data(tensor):
        # Into a copy, because the model would hold on to the bytes.
        tensor = onnx.TensorProto.FromString(tensor.SerializeToString())
        onnx.external_data_helper.load_external_data_for_tensor(tensor, str(data_folder))
    content: bytes = tensor.raw_data or onnx.numpy_helper.to_array(tensor).tobytes()
    if len(content) != _size_of(tensor):
        raise InputError(
            f'The weight "{tensor.name}" has {len(content):,} bytes, and its shape needs '
            f"{_size_of(tensor):,}.\nThe model or its external data is damaged. Get it again."
        )
    return content


def _make_inputs(graph: onnx.GraphProto, tensors: dict[str, onnx.TensorProto]) -> None:
    inputs = [
        onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
        for name, tensor in tensors.items()
    ]
    for values in (graph.initializer, graph.input, graph.value_info):
        for position in reversed(range(len(values))):
            if values[position].name in tensors:
                del values[position]
    for position in reversed(range(len(graph.node))):
        if tensors.keys() & graph.node[position].output:
            del graph.node[position]
    graph.input.extend(inputs)
