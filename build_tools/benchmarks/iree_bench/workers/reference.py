"""A model's outputs according to its own framework."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.errors import BenchError
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.workers.protocol import WorkerRequest, serve

Arrays = list[NDArray[Any]]


def write_reference(request: WorkerRequest, output: Path) -> None:
    inputs = [np.load(path) for path in request["inputs"]]
    results = _RUNNERS[FORMATS[request["format"]].engine](request, inputs, output)
    for position, result in enumerate(results):
        np.save(output / f"{position}.npy", result)


def _run_litert(request: WorkerRequest, inputs: Arrays, _: Path) -> Arrays:
    from iree_bench.workers.litert import Function

    return Function(Path(request["model"]).read_bytes(), request["entry"])(inputs)


def _run_onnx(request: WorkerRequest, inputs: Arrays, output: Path) -> Arrays:
    import onnxruntime

    from iree_bench.workers.onnx_files import gather

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The same sums in the same order, on any machine.
    with tempfile.TemporaryDirectory(dir=output) as folder:
        model = gather(request, Path(folder))
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return list(session.run(None, dict(zip(names, inputs, strict=True))))


def _run_pytorch(request: WorkerRequest, inputs: Arrays, _: Path) -> Arrays:
    import torch

    from iree_bench.workers.pt2_programs import Programs, arrays_from

    torch.set_num_threads(1)
    function = Programs(Path(request["model"]), request["external_data"]).load(request["entry"])
    before = torch.get_rng_state()
    with torch.no_grad():
        results = function(*function.tensors_from(inputs))
    if not torch.equal(before, torch.get_rng_state()):
        raise BenchError(
            "it draws random numbers, so no output is the right one. For dropout, call "
            "model.eval() before the export."
        )
    return arrays_from(results)


def _run_jax(request: WorkerRequest, inputs: Arrays, _: Path) -> Arrays:
    from iree_bench.workers import jax_exports

    jax_exports.use_threads(1)
    exported = jax_exports.read_export(Path(request["model"]))
    function, arguments = jax_exports.compiled_for_cpu(exported, inputs)
    return jax_exports.arrays_from(function(*arguments))


_RUNNERS = {
    "litert": _run_litert,
    "onnxruntime": _run_onnx,
    "pytorch": _run_pytorch,
    "jax": _run_jax,
}

if __name__ == "__main__":
    serve(write_reference)
