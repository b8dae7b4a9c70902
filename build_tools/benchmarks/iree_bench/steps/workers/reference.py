"""A model's outputs according to its own framework."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.steps.workers.protocol import Request, serve


def write_reference(request: Request, output: Path) -> None:
    inputs = [np.load(path) for path in request["inputs"]]
    if request["format"] == "tflite":
        from iree_bench.steps.workers.litert import Function

        results = Function(Path(request["model"]).read_bytes(), request["entry"])(inputs)
    else:
        results = _run_onnx(request, inputs, output)
    for position, result in enumerate(results):
        np.save(output / f"{position}.npy", result)


def _run_onnx(request: Request, inputs: list[NDArray[Any]], output: Path) -> list[NDArray[Any]]:
    import onnxruntime

    from iree_bench.steps.workers.onnx_files import gather

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The same sums in the same order, on any machine.
    with tempfile.TemporaryDirectory(dir=output) as folder:
        model = gather(request, Path(folder))
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return list(session.run(None, dict(zip(names, inputs, strict=True))))


if __name__ == "__main__":
    serve(write_reference)
