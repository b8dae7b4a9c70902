"""PyTorch on the CPU: the exported operators, one by one, in inference mode."""

import torch

from iree_bench.baselines.engine import Loaded, LoadRequest
from iree_bench.workers.pt2_programs import Programs, arrays_from


def load(request: LoadRequest) -> Loaded:
    torch.set_num_threads(request.threads)
    function = Programs(request.model, request.side_files).load(request.function)
    arrays = [array for _, array in request.inputs_for(function.inputs)]
    arguments = function.bound(function.tensors_from(arrays))
    return Loaded(torch.inference_mode()(lambda: function.run(arguments)), arrays_from)
