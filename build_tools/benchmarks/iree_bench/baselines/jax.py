"""JAX on the CPU: the function as XLA compiles it, ahead of the first call."""

import jax

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.workers.jax_exports import (
    arrays_from,
    compiled_for_cpu,
    read_export,
    use_threads,
)


def load(request: LoadRequest) -> Loaded:
    use_threads(request.threads)
    exported = read_export(request.model)
    arrays = [array for _, array in request.inputs_for(exported.in_avals)]
    function, inputs = compiled_for_cpu(exported, arrays)
    return Loaded(lambda: jax.block_until_ready(function(*inputs)), arrays_from)
