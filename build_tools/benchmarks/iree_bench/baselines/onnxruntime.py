"""onnxruntime on the CPU, with all its graph optimisations."""

from functools import partial

import numpy as np
import onnxruntime

from iree_bench.baselines.engine import Loaded, LoadRequest

_ERRORS_ONLY = 3


def load(request: LoadRequest) -> Loaded:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = _ERRORS_ONLY
    # With a count, it leaves the threads on the cores that the runner chose. They spin between
    # operators, as by default: that is its fastest setting, and one thread has no pool to spin.
    options.intra_op_num_threads = request.threads
    # It refuses external data behind a link, and a tree names its files by their digests.
    mapped = [np.memmap(path, mode="r") for path in request.side_files.values()]
    if mapped:
        options.add_external_initializers_from_files_in_memory(
            list(request.side_files), mapped, list(map(len, mapped))
        )
    session = onnxruntime.InferenceSession(request.model, options, ["CPUExecutionProvider"])
    inputs = {
        argument.name: array.view(bool) if argument.type == "tensor(bool)" else array
        for argument, array in request.inputs_for(session.get_inputs())
    }
    outputs = [result.name for result in session.get_outputs()]
    return Loaded(partial(session.run, outputs, inputs), list)
