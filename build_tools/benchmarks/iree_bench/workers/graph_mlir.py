"""The operations of a function in MLIR. A value is known by its number in the function."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from iree.compiler import ir, passmanager

from iree_bench.answers.errors import Array
from iree_bench.errors import BenchError
from iree_bench.text import shorten
from iree_bench.tree.elements import ELEMENTS
from iree_bench.tree.signatures import parse_type
from iree_bench.tree.values import Tensor
from iree_bench.workers.graph_terms import CutOrder, Listing, Node, Written, weight_bytes
from iree_bench.workers.mlir_labels import walk, write_labelled
from iree_bench.workers.protocol import WorkerRequest


def read(request: WorkerRequest, _scratch: Path) -> "MlirGraph":
    context = ir.Context()
    try:
        module = ir.Module.parse(Path(request["model"]).read_bytes(), context)
        # Exporters put all the work behind one call. An empty pipeline leaves the rest as it is.
        _run_pass(module, "inline{default-pipeline=}")
    except ir.MLIRError as error:
        raise BenchError(
            f"It is not valid MLIR: {shorten(' '.join(str(error).split()))}"
        ) from error
    return MlirGraph(module, request["entry"])


class MlirGraph:
    def __init__(self, module: Any, entry: str) -> None:
        self._module = module
        functions = {op.attributes["sym_name"].value: op for op in _functions(module)}
        if entry not in functions or len(functions[entry].regions[0].blocks) != 1:
            raise BenchError("Only a function of one block, at the top of a module, can be cut.")
        self._entry, self._function = entry, functions[entry]
        self._block = self._function.regions[0].blocks[0]
        *operations, self._return = (each.operation for each in self._block)
        self._count = len(operations)
        values = [*self._block.arguments, *(v for op in operations for v in op.results)]
        self._names = {value: str(number) for number, value in enumerate(values)}
        # A weight from a file is as unknown to the compiler as an argument.
        self._inputs = [*self._block.arguments]
        self._inputs += [op.result for op in operations if _loads_parameter(op, module)]
        self._constants: set[Any] = set()
        self._nodes: list[Any] = []
        for op in (op for op in operations if not _loads_parameter(op, module)):
            if _is_constant(op, self._constants):
                self._constants.update(op.results)
            else:
                self._nodes.append(op)

    def listing(self) -> Listing:
        types = {name: _tensor_of(value.type) for value, name in self._names.items()}
        return Listing(
            nodes=list(map(self._describe, self._nodes)),
            count=self._count,
            function=self._entry,
            inputs=[self._names[value] for value in self._inputs],
            outputs=[self._names[value] for value in self._return.operands],
            types={name: tensor for name, tensor in types.items() if tensor},
            opaque=[name for name, tensor in types.items() if tensor is None],
        )

    def write(self, order: CutOrder, _constants: Mapping[str, Array], target: Path) -> Written:
        """With no framework to compute any, an order has no constants."""
        block, values = self._block, {name: value for value, name in self._names.items()}
        with self._module.context, ir.Location.unknown():
            results = [values[name] for name in order.outputs]
            ir.Operation.create(
                self._return.name, operands=results, ip=ir.InsertionPoint(self._return)
            )
            self._return.erase()
            own = len(block.arguments)
            for value in map(values.__getitem__, order.inputs):
                value.replace_all_uses_with(block.add_argument(value.type, ir.Location.unknown()))
            self._keep_only({self._nodes[number] for number in order.nodes})
            for position in reversed(range(own)):
                if not list(block.arguments[position].uses):
                    block.erase_argument(position)
            self._retype([value.type for value in results])
        _run_pass(self._module, "symbol-dce")
        with target.open("wb") as file:
            self._module.operation.print(file=file, binary=True)
        return Written(sum(_weight_bytes(self._module.operation)))

    def label(self, _imported: Path, target: Path) -> None:
        write_labelled(self._module, enumerate(self._nodes), target)

    def _keep_only(self, kept: set[Any]) -> None:
        for op in reversed([each.operation for each in self._block][:-1]):
            if op not in kept and not any(list(value.uses) for value in op.results):
                op.erase()
        for function in _functions(self._module):
            if function != self._function:
                function.attributes["sym_visibility"] = ir.StringAttr.get("private")

    def _retype(self, results: list[Any]) -> None:
        attributes = self._function.attributes
        signature = ir.FunctionType.get([value.type for value in self._block.arguments], results)
        attributes["function_type"] = ir.TypeAttr.get(signature)
        for name in ("arg_attrs", "res_attrs", "tied_operands", "iree.reflection"):
            if name in attributes:
                del attributes[name]

    def _describe(self, op: Any) -> Node:
        read = (value for inner in walk(op) for value in inner.operands)
        inputs = [self._names[v] for v in read if v in self._names and v not in self._constants]
        name = op.results[0].get_name() if len(op.results) else op.name
        settings = (str(op.attributes[index].attr) for index in range(len(op.attributes)))
        # An importer's one operation for all of ONNX names the operator in an attribute.
        kind = op.attributes["name"].value if op.name == "torch.operator" else op.name
        outputs = [self._names[value] for value in op.results]
        return Node(name, kind, list(dict.fromkeys(inputs)), outputs, shorten(" ".join(settings)))


def _run_pass(module: Any, name: str) -> None:
    passmanager.PassManager.parse(f"builtin.module({name})", module.context).run(module.operation)


def _functions(module: Any) -> list[Any]:
    return [each.operation for each in module.body if each.operation.name.endswith(".func")]


def _loads_parameter(op: Any, module: Any) -> bool:
    if op.name != "util.global.load":
        return False
    attributes = ir.SymbolTable(module.operation)[op.attributes["global"].value].attributes
    has_value = "initial_value" in attributes
    if not has_value or isinstance(attributes["initial_value"], ir.DenseElementsAttr):
        return False
    return "parameter.named" in str(attributes["initial_value"])[:40]


def _is_constant(op: Any, constants: set[Any]) -> bool:
    """It has no operands, or builds a list or a number from constants."""
    if not len(op.results) or len(op.regions) or not constants.issuperset(op.operands):
        return False
    return not len(op.operands) or not any("tensor<" in str(value.type) for value in op.results)


def _tensor_of(type_: Any) -> Tensor | None:
    """A dynamic size counts as 1, as it does for a case's inputs."""
    argument = parse_type(str(type_))
    if argument.shape is None or argument.element not in ELEMENTS:
        return None
    return Tensor(tuple(1 if size is None else size for size in argument.shape), argument.element)


def _weight_bytes(top: Any) -> Iterator[int]:
    for op in walk(top):
        for value in (op.attributes[index].attr for index in range(len(op.attributes))):
            is_dense = isinstance(value, ir.DenseElementsAttr) and not value.is_splat
            if is_dense or isinstance(value, ir.DenseResourceElementsAttr):
                element = value.type.element_type
                size, width = math.prod(value.type.shape), getattr(element, "width", 64)
                yield weight_bytes(size, -(-width // 8), is_float=isinstance(element, ir.FloatType))
