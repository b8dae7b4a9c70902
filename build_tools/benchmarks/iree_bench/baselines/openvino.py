"""OpenVINO on the CPU, set up for latency, in the model's own precision."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.errors import BenchError, InputError
from iree_bench.files import stays_inside

# `import openvino` loads its model converter, which sends a usage event to its maker.
_REPORTING_MODULES = ("openvino.tools.ovc", "openvino_telemetry")
_SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # By default it computes in bf16 where the CPU can, and quantises activations by itself.
    "EXECUTION_MODE_HINT": "ACCURACY",
    "INFERENCE_PRECISION_HINT": "f32",
    "CPU_DENORMALS_OPTIMIZATION": True,  # They are flushed, as in IREE.
    "ENABLE_HYPER_THREADING": True,  # Or it would use fewer threads than it is given.
}


def import_openvino() -> Any:
    sys.modules.update(dict.fromkeys(_REPORTING_MODULES))  # type: ignore[arg-type]
    import openvino

    return openvino


def load(request: LoadRequest) -> Loaded:
    openvino = import_openvino()
    core = openvino.Core()
    if request.model.suffix == ".tflite" and request.function != "main":
        raise BenchError("OpenVINO cannot choose among a TFLite file's signatures.")
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        path, started = _with_side_files(request, Path(folder)), time.perf_counter()
        model = core.read_model(path)
        model.reshape({port: list(array.shape) for port, array in request.inputs_for(model.inputs)})
        settings = {**_SETTINGS, "INFERENCE_NUM_THREADS": request.threads}
        compiled = core.compile_model(model, "CPU", settings)
    inference = compiled.create_infer_request()
    compile_s = time.perf_counter() - started

    def feed(arrays: list[NDArray[Any]]) -> None:
        inference.reset_state()
        for tensor, array in zip(inference.input_tensors, arrays, strict=True):
            np.copyto(tensor.data, array, casting="unsafe")

    feed(request.inputs)
    call = partial(inference.infer, share_outputs=True)
    types = (out.get_element_type() for node in model.get_ops() for out in node.outputs())
    notes = ["OpenVINO computes f64 values in f32."] if openvino.Type.f64 in types else []
    return Loaded(
        call, lambda _: [t.data for t in inference.output_tensors], feed, compile_s, notes=notes
    )


def _with_side_files(request: LoadRequest, folder: Path) -> Path:
    """It looks for external data beside the model, and follows no link out of that folder."""
    if not request.side_files:
        return request.model
    from iree_bench.workers.onnx_files import gather

    if not all(map(stays_inside, request.side_files)):
        raise InputError("A name in --parameters leaves the model's folder. Correct it.")
    return gather({"model": request.model, "external_data": request.side_files}, folder)
