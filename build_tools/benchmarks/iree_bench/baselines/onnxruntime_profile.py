"""onnxruntime's profiler. Its optimised graph tells where in the model each kernel ends."""

import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from iree_bench.toolchain.kernels import Kernel

_TIMED = "_kernel_time"
_NAME = "iree-bench-{}-"
_NAMED = re.compile(r"iree-bench-(\d+)-")
# A kernel for blocked channels has results of its own, and is named after the model's.
_BLOCKED = re.compile(r"(.*?)(_bn|_mul)?_nchwc(_token_\d+)?")
_LAYOUT_CHANGES = ("ReorderInput", "ReorderOutput")


def kernel_times(
    model: onnx.ModelProto, options: Any, inputs: dict[str, Any], calls: int
) -> dict[Kernel, list[float]]:
    for number, node in enumerate(model.graph.node):  # Its own may be missing, or equal.
        node.name = _NAME.format(number)
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.optimized_model_filepath = f"{folder}/optimised.onnx"
        weights = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(weights, "weights")
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        for _ in range(1 + calls):
            session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_bytes())
        graph = onnx.load(options.optimized_model_filepath, load_external_data=False).graph
    nodes, times = {node.name: node for node in graph.node}, defaultdict[str, list[float]](list)
    for event in events:
        # What runs in a branch or a loop is part of the time of the node around it.
        if event["name"].endswith(_TIMED) and (name := event["name"][: -len(_TIMED)]) in nodes:
            times[name].append(event["dur"] / 1000)
    known = {name for node in model.graph.node for name in node.output}
    return {
        Kernel(position, nodes[name].op_type, _ends_of(nodes[name], model.graph, known)): ms[1:]
        for position, (name, ms) in enumerate(times.items())
    }


def _ends_of(kernel: onnx.NodeProto, graph: onnx.GraphProto, known: set[str]) -> tuple[str, ...]:
    if kernel.op_type in _LAYOUT_CHANGES:
        return ()
    blocked, named = _BLOCKED.fullmatch(kernel.name), _NAMED.search(kernel.name)
    ends = [name for name in (*kernel.output, blocked[1] if blocked else "") if name in known]
    return tuple(ends or (graph.node[int(named[1])].output if named else ()))
