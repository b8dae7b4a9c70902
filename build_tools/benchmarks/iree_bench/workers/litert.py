"""Running a TFLite model with LiteRT, with arguments in the order in which IREE takes them."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from iree_bench.errors import BenchError, InputError
from iree_bench.tree.values import shape_fits


class Function:
    """One entry point of a model."""

    def __init__(self, content: bytes, entry: str, *, optimised: bool = False) -> None:
        # LiteRT's default kernels differ from the reference ones by many quantisation steps.
        kernels = OpResolverType.AUTO if optimised else OpResolverType.BUILTIN_REF
        self._interpreter = Interpreter(
            model_content=content,
            num_threads=1,
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors=not optimised,
        )
        has_signature = entry in self._interpreter.get_signature_list()
        self._runner = self._interpreter.get_signature_runner(entry) if has_signature else None
        self.subgraph_index, self._inputs, self._outputs = subgraph_of(content, entry)

    def tensors(self) -> dict[int, dict[str, Any]]:
        details = self._interpreter.get_tensor_details(self.subgraph_index)
        return {tensor["index"]: tensor for tensor in details}

    def inputs(self) -> list[dict[str, Any]]:
        tensors = self.tensors()
        return [tensors[index] for index in self._inputs]

    def float_values(self) -> Iterator[NDArray[Any]]:
        """Of the last call's tensors, which only the reference kernels keep."""
        for index, tensor in self.tensors().items():
            if np.issubdtype(tensor["dtype"], np.floating) and tensor["name"]:
                with suppress(ValueError):  # It is empty.
                    yield self._interpreter.get_tensor(index, self.subgraph_index)

    def __call__(self, arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
        # An int8 array may stand for a uint8 one, as it does for IREE.
        by_index = {
            tensor["index"]: array.view(tensor["dtype"])
            for tensor, array in zip(self.inputs(), arrays, strict=True)
        }
        if self._runner:
            inputs, outputs = self._runner.get_input_details(), self._runner.get_output_details()
            results = self._runner(**{name: by_index[d["index"]] for name, d in inputs.items()})
            names = {details["index"]: name for name, details in outputs.items()}
            return [results[names[index]] for index in self._outputs]
        for index, array in by_index.items():
            self._interpreter.resize_tensor_input(index, array.shape)
        self._interpreter.allocate_tensors()
        for index, array in by_index.items():
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]


def subgraph_of(content: bytes, entry: str) -> tuple[int, list[int], list[int]]:
    """Its index, and its inputs and outputs. IREE follows their order, and not a signature's."""
    model = schema.Model.GetRootAs(content)
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    index = next((s.SubgraphIndex() for s in signatures if s.SignatureKey().decode() == entry), 0)
    graph = model.Subgraphs(index)
    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]
    return index, inputs, outputs


def pin_shapes(content: bytes, entry: str, shapes: list[list[int]]) -> bytes:
    """Make every dimension static: from `shapes` where they fit, otherwise the stored default."""
    pinned = bytearray(content)
    try:
        model = schema.Model.GetRootAs(pinned)
        subgraphs = [model.Subgraphs(i) for i in range(model.SubgraphsLength())]
        tensors = [[s.Tensors(i) for i in range(s.TensorsLength())] for s in subgraphs]
        if shapes:
            _resize(Function(content, entry), shapes, tensors)
        for tensor in (tensor for subgraph in tensors for tensor in subgraph):
            # These arrays are views into the file's bytes.
            if tensor.ShapeSignatureLength() == tensor.ShapeLength() > 0:
                tensor.ShapeSignatureAsNumpy()[:] = tensor.ShapeAsNumpy()
    except (struct.error, IndexError, TypeError, ValueError) as error:
        raise InputError(
            "The file is cut off or damaged: it is not a whole TFLite model. Get it again."
        ) from error
    return bytes(pinned)


def _resize(function: Function, shapes: list[list[int]], tensors: list[list[Any]]) -> None:
    inputs = function.inputs()
    declared = [[None if n == -1 else n for n in tensor["shape_signature"]] for tensor in inputs]
    fit = len(shapes) == len(declared) and all(map(shape_fits, shapes, declared))
    # Shapes that do not fit are reported later, beside the function's signature.
    if not fit or shapes == [list(tensor["shape"]) for tensor in inputs]:
        return
    try:
        function([np.zeros(s, tensor["dtype"]) for s, tensor in zip(shapes, inputs, strict=True)])
    except (RuntimeError, ValueError) as error:
        raise BenchError(
            f"LiteRT cannot run the model with the shapes in FUNCTION_INPUTS: {error}"
        ) from error
    stored = tensors[function.subgraph_index]
    for index, tensor in function.tensors().items():
        if index < len(stored) and stored[index].ShapeLength() == len(tensor["shape"]) > 0:
            stored[index].ShapeAsNumpy()[:] = tensor["shape"]
