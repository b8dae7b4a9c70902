"""A program without its writes to buffers and inputs, so that every call does the same work."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.export.graph_signature import OutputKind, TensorArgument
from torch.utils._pytree import tree_leaves, tree_structure

from iree_bench.errors import BenchError
from iree_bench.workers.pt2_programs import TorchFunction

_WRITES = (
    OutputKind.BUFFER_MUTATION,
    OutputKind.PARAMETER_MUTATION,
    OutputKind.USER_INPUT_MUTATION,
)


def keep_tensor_results(program: Any) -> list[str]:
    """Drop all else from a program without in-place operators. Return what it wrote to."""
    signature, output = program.graph_signature, program.graph.output_node()
    written = [spec.target for spec in signature.output_specs if spec.kind in _WRITES]
    kept = [
        (spec, node)
        for spec, node in zip(signature.output_specs, output.args[0], strict=True)
        if spec.kind == OutputKind.USER_OUTPUT and isinstance(spec.arg, TensorArgument)
    ]
    if not kept:
        raise BenchError("It returns no tensor, so nothing is left to time.\nReturn its result.")
    signature.output_specs = [spec for spec, _ in kept]
    output.args = (tuple(node for _, node in kept),)
    program.graph.eliminate_dead_code()
    # Tracing it again would put the results back into the structure that the model gave them.
    program.module_call_graph[0].signature.out_spec = tree_structure(output.args[0])
    return written


def stateless(function: TorchFunction) -> tuple[TorchFunction, list[str]]:
    """The work that IREE's import keeps, in the program's own operators; and what it wrote to."""
    program, written = function.program, keep_tensor_results(function.program)
    graphs = (
        m.graph for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)
    )
    # Tracing it again takes seconds, and turns harmless in-place operators into slower ones.
    if any(map(_has_lasting_or_unread_write, graphs)):
        program = program.run_decompositions({})
        written += keep_tensor_results(program)
    return TorchFunction(program), written


def _has_lasting_or_unread_write(graph: Any) -> bool:
    graph.eliminate_dead_code()
    owners: dict[Any, Any] = {}  # For each node, the one that made its memory.
    unread: set[Any] = set()
    for node in graph.nodes:
        unread -= {owners[source] for source in node.all_input_nodes}
        shared = list(_shared_arguments(node))
        owners[node] = owners[shared[0][0]] if shared else node
        for source, is_written in shared:
            if is_written and owners[source].op == "placeholder":
                return True
            if is_written:
                unread.add(owners[source])
    return bool(unread)


def _shared_arguments(node: Any) -> Iterator[tuple[Any, bool]]:
    """Those whose memory a node's result may share, and whether it writes to each."""
    if node.target is operator.getitem:
        yield node.args[0], False
    elif isinstance(node.target, torch._ops.OpOverload):
        declared = node.target._schema.arguments
        given = dict(zip((each.name for each in declared), node.args, strict=False)) | node.kwargs
        for each in (each for each in declared if each.alias_info):
            sources = tree_leaves(given.get(each.name))
            yield from (
                (s, each.alias_info.is_write) for s in sources if isinstance(s, torch.fx.Node)
            )
