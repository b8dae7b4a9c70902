"""torch.compile, as for a deployment: static shapes, frozen weights, and on a GPU CUDA graphs."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._dynamo.utils import counters
from torch._inductor import config

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.baselines.pytorch import load_with
from iree_bench.workers.pt2_programs import TorchFunction

# The first call compiles. With CUDA graphs the second records, and the third replays.
_GPU_WARM_UP_CALLS = 3


def load(request: LoadRequest) -> Loaded:
    config.freezing = True  # The weights are constants, as they are for IREE.
    mode = "reduce-overhead" if request.on_gpu else None

    def bind(function: TorchFunction, inputs: list[torch.Tensor]) -> Callable[[], Any]:
        # With fullgraph, what it cannot compile is an error, and does not silently run eagerly.
        compiled = torch.compile(function.forward, fullgraph=True, dynamic=False, mode=mode)
        return partial(compiled, *inputs)

    loaded, started = load_with(request, bind), time.perf_counter()
    for _ in range(_GPU_WARM_UP_CALLS if request.on_gpu else 1):
        loaded.call()
    return loaded._replace(
        compile_s=time.perf_counter() - started,
        is_from_cache=bool(counters["inductor"]["fxgraph_cache_hit"]),
    )
