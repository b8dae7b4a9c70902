"""The most that a case's cores can compute."""

import sys

from iree_bench.devices.base import Launch
from iree_bench.timing.staged import StagedCase


def peak_operations_per_s(staged: StagedCase) -> float | None:
    """In f32, on as many threads. None for a GPU, and for a device that lacks our Python."""
    device = staged.station.device
    if staged.case.is_on_gpu or not device.runs_our_python or not staged.threads:
        return None
    command = [sys.executable, "-P", "-m", "iree_bench.workers.peak"]
    pools = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    env = dict.fromkeys(pools, str(staged.threads))
    (launched,) = device.run([Launch(command, staged.timeout_s, staged.cores, env)])
    return float(launched.finished.stdout) if launched.finished.ok else None
