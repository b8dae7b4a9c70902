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
from iree_bench.toolchain.kernels import Kernel

_ERRORS_ONLY = 3


def load(request: LoadRequest) -> Loaded:
    onnxruntime.disable_telemetry_events()
    # It refuses external data behind a link, and a tree names its files by their digests.
    mapped = {name: np.memmap(path, mode="r") for name, path in request.side_files.items()}
    path = request.model.resolve()  # The launch's folder, with its link, is soon gone.
    started = time.perf_counter()
    session, is_upgraded = _session(request.model, _options(request.threads, mapped))
    compile_s = time.perf_counter() - started
    inputs: dict[str, NDArray[Any]] = {}

    def feed(arrays: list[NDArray[Any]]) -> None:
        for argument, array in request._replace(inputs=arrays).inputs_for(session.get_inputs()):
            inputs[argument.name] = array.view(bool) if argument.type == "tensor(bool)" else array

    def profile(calls: int) -> dict[Kernel, list[float]]:
        from iree_bench.baselines.onnxruntime_profile import kernel_times
        from iree_bench.workers.onnx_files import load_without_data, upgraded

        model = load_without_data(path)
        options = _options(request.threads, mapped)
        return kernel_times(upgraded(model) if is_upgraded else model, options, inputs, calls)

    feed(request.inputs)
    outputs = [result.name for result in session.get_outputs()]
    return Loaded(partial(session.run, outputs, inputs), list, feed, compile_s, profile=profile)


def _options(threads: int, mapped: dict[str, Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = _ERRORS_ONLY
    # With a count, it leaves the threads on the cores that the runner chose. They spin between
    # operators, as by default: that is its fastest setting, and one thread has no pool to spin.
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # As IREE does.
    if mapped:
        files = list(mapped.values())
        options.add_external_initializers_from_files_in_memory(
            list(mapped), files, list(map(len, files))
        )
    return options


def _session(model: Path, options: Any) -> tuple[Any, bool]:
    """And whether the opset had to be upgraded."""
    open_ = partial(
        onnxruntime.InferenceSession, sess_options=options, providers=["CPUExecutionProvider"]
    )
    try:
        return open_(model), False
    except native.NotImplemented:
        # It lacks the operators of opsets below 7. To look first would add onnx to its memory.
        from iree_bench.workers.onnx_files import load_without_data, upgraded

        return open_(upgraded(load_without_data(model)).SerializeToString()), True
