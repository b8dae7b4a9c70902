"""onnxruntime on the CPU, with all its graph optimisations."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as native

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
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # As IREE does.
    # It refuses external data behind a link, and a tree names its files by their digests.
    mapped = [np.memmap(path, mode="r") for path in request.side_files.values()]
    if mapped:
        options.add_external_initializers_from_files_in_memory(
            list(request.side_files), mapped, list(map(len, mapped))
        )
    started = time.perf_counter()
    session = _session(request.model, options)
    compile_s = time.perf_counter() - started
    inputs: dict[str, NDArray[Any]] = {}

    def feed(arrays: list[NDArray[Any]]) -> None:
        for argument, array in request._replace(inputs=arrays).inputs_for(session.get_inputs()):
            inputs[argument.name] = array.view(bool) if argument.type == "tensor(bool)" else array

    feed(request.inputs)
    outputs = [result.name for result in session.get_outputs()]
    return Loaded(partial(session.run, outputs, inputs), list, feed, compile_s)


def _session(model: Path, options: Any) -> Any:
    open_ = partial(
        onnxruntime.InferenceSession, sess_options=options, providers=["CPUExecutionProvider"]
    )
    try:
        return open_(model)
    except native.NotImplemented:
        # It lacks the operators of opsets below 7. To look first would add onnx to its memory.
        from iree_bench.workers.onnx_files import load_without_data, upgraded

        return open_(upgraded(load_without_data(model)).SerializeToString())
