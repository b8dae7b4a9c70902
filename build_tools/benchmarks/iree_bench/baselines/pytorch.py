"""PyTorch: the exported operators, one by one, in inference mode."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch.export.passes import move_to_device_pass

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.baselines.pytorch_profile import kernel_times
from iree_bench.text import some_of
from iree_bench.workers.pt2_programs import Programs, TorchFunction, arrays_from
from iree_bench.workers.pt2_state import stateless

# From a function and its inputs to a call of it.
Binder = Callable[[TorchFunction, list[torch.Tensor]], Callable[[], Any]]


def load(request: LoadRequest) -> Loaded:
    return load_with(
        request, lambda function, inputs: partial(function.run, function.bound(inputs))
    )


def load_with(request: LoadRequest, bind: Binder) -> Loaded:
    _set_up(request)
    function, written = stateless(
        Programs(request.model, request.side_files).load(request.function)
    )
    inputs = function.tensors_from([array for _, array in request.inputs_for(function.inputs)])
    if request.on_gpu:
        function = TorchFunction(move_to_device_pass(function.program, "cuda"))
        inputs = [tensor.cuda() for tensor in inputs]
    run = bind(function, inputs)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def call() -> Any:
        results = run()
        if request.on_gpu:
            torch.cuda.synchronize()
        return results

    def feed(arrays: list[NDArray[Any]]) -> None:
        for tensor, array in zip(inputs, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))

    note = (
        f"The model writes to {some_of(written, 3)}. Both sides leave out those writes, and any "
        "work that only they need."
    )
    profile = None if request.on_gpu else partial(kernel_times, function, inputs)
    return Loaded(call, arrays_from, feed, notes=[note] if written else [], profile=profile)


def _set_up(request: LoadRequest) -> None:
    # As IREE does. It comes first, because a new thread inherits it and a running one does not.
    torch.set_flush_denormal(True)
    torch.set_num_threads(request.threads)
    if request.on_gpu:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = request.tf32
        torch.backends.cudnn.benchmark = True
