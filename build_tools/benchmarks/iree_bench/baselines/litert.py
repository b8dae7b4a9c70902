"""LiteRT, with its default kernels and the XNNPACK delegate that it applies to them."""

import time
from collections.abc import Callable
from functools import partial

from ai_edge_litert.interpreter import Interpreter

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.toolchain.kernels import Kernel


def load(request: LoadRequest) -> Loaded:
    """It has no `feed`, since only a new interpreter resets all of a model's variables."""
    started = time.perf_counter()
    interpreter = Interpreter(model_path=str(request.model), num_threads=request.threads)
    if len(interpreter.get_signature_list()) > 1:
        return _one_of_several(interpreter, request)
    inputs = request.inputs_for(interpreter.get_input_details())
    for tensor, array in inputs:
        if tuple(tensor["shape"]) != array.shape:
            interpreter.resize_tensor_input(tensor["index"], array.shape, strict=True)
    interpreter.allocate_tensors()  # This applies the delegate.
    compile_s = time.perf_counter() - started
    for tensor, array in inputs:
        interpreter.set_tensor(tensor["index"], array.view(tensor["dtype"]))
    outputs = [tensor["index"] for tensor in interpreter.get_output_details()]
    return Loaded(
        interpreter.invoke,
        lambda _: list(map(interpreter.get_tensor, outputs)),
        compile_s=compile_s,
        profile=_profiler(request),
    )


def _profiler(request: LoadRequest) -> Callable[[int], dict[Kernel, list[float]]]:
    # The launch's folder, with its link to the model, is soon gone.
    request = request._replace(model=request.model.resolve())

    def profile(calls: int) -> dict[Kernel, list[float]]:
        from iree_bench.baselines.litert_profile import kernel_times

        return kernel_times(request, calls)

    return profile


def _one_of_several(interpreter: Interpreter, request: LoadRequest) -> Loaded:
    """Only a signature's runner reaches the other subgraphs. It copies the inputs in each call."""
    from iree_bench.workers.litert import subgraph_of

    runner = interpreter.get_signature_runner(request.function)
    _, input_order, output_order = subgraph_of(request.model.read_bytes(), request.function)
    arrays = dict(request.inputs_for(input_order))
    inputs = {
        name: arrays[tensor["index"]].view(tensor["dtype"])
        for name, tensor in runner.get_input_details().items()
    }
    names = {tensor["index"]: name for name, tensor in runner.get_output_details().items()}
    return Loaded(
        partial(runner, **inputs),
        lambda results: [results[names[i]] for i in output_order],
        profile=_profiler(request),
    )
