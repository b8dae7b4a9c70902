"""What the runtime's own profiler says of a case, read with iree-profile on this machine."""

import dataclasses
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from iree_bench import processes
from iree_bench.errors import UnreachableError
from iree_bench.results.runs import StaticFigures
from iree_bench.timing.staged import ONE_CALL, Schedule, StagedCase, Trial
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUNTIME_FOLDER, find_in, wheel_folder

_PROFILE = "profile.bin"
_READER = "iree-profile"
_READ_TIMEOUT_S = 120
_MOST_PROFILED_CALLS = 20


def peak_device_bytes(staged: StagedCase, trial: Trial, static: StaticFigures | None) -> int | None:
    """The allocator's peak leaves out transient memory, which a call takes from its queue."""
    if trial.peak_allocated_bytes is None:
        return None
    if records := profile(staged, ONE_CALL, "memory-events", "memory"):
        pools = (record for record in records if record.get("kind") == "queue_allocation")
        transient = sum(pool.get("lifecycle_high_water_bytes", 0) for pool in pools)
        return trial.peak_allocated_bytes + int(transient)
    # The compiler's figure is for all the functions of a module together.
    if static and static.transient_bytes is not None and not staged.case.contents.declarations[1:]:
        return trial.peak_allocated_bytes + static.transient_bytes
    return None


def dispatch_times(staged: StagedCase, schedule: Schedule) -> dict[str, float]:
    """Each dispatch's milliseconds in one call. It is empty where the driver cannot tell."""
    if staged.case.tool != BENCHMARK_TOOL:
        return {}
    if driver_of(staged.case.device) != "vulkan":
        return staged.dispatch_times(schedule)
    calls = max(2, min(schedule.timed_iterations, _MOST_PROFILED_CALLS))
    records = profile(staged, Schedule(calls, 1), "dispatch-events", "dispatch")
    times: dict[str, float] = defaultdict(float)
    for group in (record for record in records if record.get("type") == "dispatch_group"):
        # The first call is far slower than the rest, and would decide a mean.
        times[group["key"]] += group["min_ns"] * group["count"] / calls / 1e6
    return dict(times)


def profile(staged: StagedCase, schedule: Schedule, mode: str, view: str) -> list[dict[str, Any]]:
    """The records of one view. There are none where the driver or the tools cannot profile."""
    folders = (wheel_folder(RUNTIME_FOLDER), staged.station.runtime.folder)
    readers = [reader for folder in folders if folder and (reader := find_in(folder, _READER))]
    if not readers or not staged.times_itself:
        return []
    flags = (f"--device_profiling_mode={mode}", f"--device_profiling_output={_PROFILE}")
    launch = dataclasses.replace(staged.launch(schedule, *flags), collect=[_PROFILE])
    (launched,) = staged.station.device.run([launch])
    if not launched.finished.ok or _PROFILE not in launched.files:
        return []
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        file = Path(folder, _PROFILE)
        file.write_bytes(launched.files[_PROFILE])
        try:
            read = processes.run(
                [readers[0], view, "--format=jsonl", file], timeout_s=_READ_TIMEOUT_S
            )
            return msgspec.json.Decoder(dict[str, Any]).decode_lines(read.stdout) if read.ok else []
        except (UnreachableError, ValueError):  # It is built for the device, or said too much.
            return []
