"""Each runtime in a loop, as its own guide shows it, for baselines.py. It runs in a case's folder.

For each number on its input, it makes that many calls and prints their median in ms. It has
the baseline's settings, and of its code only the reader of a tree's .pt2 and OpenVINO's import.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iree_bench.tree.flagfile import FLAGFILE, flag_values, parse_flagfile

Call = Callable[[], object]


class Work(NamedTuple):
    flags: list[str]
    model: str
    inputs: list[np.ndarray]
    threads: int
    on_gpu: bool


def litert_call(work: Work) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=work.model, num_threads=work.threads)
    interpreter.allocate_tensors()
    for tensor, array in zip(interpreter.get_input_details(), work.inputs, strict=True):
        interpreter.set_tensor(tensor["index"], array)
    return lambda: interpreter.invoke()


def onnxruntime_call(work: Work) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = work.threads
    session = onnxruntime.InferenceSession(work.model, options, ["CPUExecutionProvider"])
    feed = {a.name: array for a, array in zip(session.get_inputs(), work.inputs, strict=True)}
    return lambda: session.run(None, feed)


def openvino_call(work: Work) -> Call:
    from iree_bench.baselines.openvino import import_openvino

    core = import_openvino().Core()
    model = core.read_model(work.model)
    model.reshape({number: list(array.shape) for number, array in enumerate(work.inputs)})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": work.threads}
    compiled = core.compile_model(model, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
    return lambda: compiled(work.inputs)


def pytorch_call(work: Work, *, compiled: bool = False) -> Call:
    import torch
    from torch._inductor import config
    from torch.export.passes import move_to_device_pass

    from iree_bench.workers.pt2_programs import Programs

    torch.set_num_threads(work.threads)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    files = dict(value.split("=") for value in flag_values(work.flags, "parameters"))
    program = Programs(Path(work.model), files).load(*flag_values(work.flags, "function")).program
    device = "cuda" if work.on_gpu else "cpu"
    model = move_to_device_pass(program, device).module(check_guards=False)
    for weight in (*model.parameters(), *model.buffers()):
        weight.data = weight.data.clone()  # In memory of its own, and not in a mapped file.
    inputs = [torch.from_numpy(array).to(device) for array in work.inputs]
    model = model.forward  # Without the export's checks of the inputs, which a model lacks.
    if compiled:
        config.freezing = True
        model = torch.compile(model, mode="reduce-overhead" if work.on_gpu else None)

    def call() -> None:
        with torch.inference_mode():
            model(*inputs)
        if work.on_gpu:
            torch.cuda.synchronize()

    return call


def jax_call(work: Work) -> Call:
    os.environ |= {"NPROC": str(work.threads), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    import jax

    function = jax.jit(jax.export.deserialize(bytearray(Path(work.model).read_bytes())).call)
    inputs = jax.device_put(work.inputs)
    return lambda: jax.block_until_ready(function(*inputs))


CALLS: dict[str, Callable[[Work], Call]] = {
    "litert": litert_call,
    "onnxruntime": onnxruntime_call,
    "openvino": openvino_call,
    "pytorch": pytorch_call,
    "torch-compile": partial(pytorch_call, compiled=True),
    "jax": jax_call,
}


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    flags = parse_flagfile(Path(FLAGFILE).read_bytes())
    (engine,), (model,) = flag_values(flags, "engine"), flag_values(flags, "module")
    (threads,) = flag_values(flags, "threads") or [str(os.cpu_count())]
    # The model needs VERIFY, so that each input is a .npy file.
    inputs = [np.load(value.removeprefix("@")) for value in flag_values(flags, "input")]
    call = CALLS[engine](
        Work(flags, model, inputs, int(threads), bool(flag_values(flags, "device")))
    )
    for calls in map(int, sys.stdin):
        times = []
        for _ in range(calls):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        print(statistics.median(times[calls // 4 :]) * 1000, flush=True)


if __name__ == "__main__":
    main()
