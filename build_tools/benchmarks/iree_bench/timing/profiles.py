"""What the runtime's own profiler says of a case, read with iree-profile on this machine."""

import dataclasses
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from iree_bench import processes
from iree_bench.errors import UnreachableError
from iree_bench.timing.admission import Entrant
from iree_bench.timing.schedules import ONE_CALL, Schedule, schedule_for
from iree_bench.timing.staged import StagedCase
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUNTIME_FOLDER, find_in, wheel_folder

_PROFILE = "profile.bin"
_READER = "iree-profile"
_READ_TIMEOUT_S = 120
_MOST_PROFILED_CALLS = 20
_PROFILE_LAUNCH_S, _MOST_PROFILES, _PROFILES_S = 0.04, 6, 10.0
_SIGNS = {"queue_alloca": 1, "queue_dealloca": -1}


class ProfileRecord(msgspec.Struct, frozen=True):
    """What we use of a row of ireeperf-jsonl, the form that iree-profile keeps for programs."""

    record_type: str
    physical_device_ordinal: int = 0
    # Of a memory_event.
    event_type: str = ""
    pool_id: int = 0
    memory_type: int = 0
    length: int = 0
    # Of a dispatch_event. It has no duration where the device's clock could not be read.
    key: str = ""
    executable_id: int = 0
    duration_ns: float | None = None
    valid: bool = True


def peak_device_bytes(entrant: Entrant) -> int | None:
    """The allocator's peak leaves out transient memory, where a call takes that from a queue."""
    case, allocated = entrant.case, entrant.trial.peak_allocated_bytes
    if allocated is None or driver_of(case.device) == "local-sync":
        return allocated
    if records := profile(entrant.staged, ONE_CALL, "memory-events"):
        return allocated + transient_bytes(records)
    # The compiler's figure is for all the functions of a module together.
    if (
        case.record
        and case.record.transient_bytes is not None
        and not case.contents.declarations[1:]
    ):
        return allocated + case.record.transient_bytes
    return None


def dispatch_times(
    entrants: Sequence[Entrant], calls_ms: Sequence[float]
) -> list[dict[str, float]]:
    """Each one's dispatches, in all no more than its call. Empty if a driver cannot tell."""
    rounds = round(_PROFILES_S / (sum(calls_ms) / 1000 * 3))
    fastest: list[dict[str, float]] = [{} for _ in entrants]
    for _ in range(max(1, min(_MOST_PROFILES, rounds))):
        for entrant, call_ms, known in zip(entrants, calls_ms, fastest, strict=True):
            times = _one_profile(entrant.staged, schedule_for(call_ms, _PROFILE_LAUNCH_S))
            if not sum(times.values()):
                return [{} for _ in entrants]
            # Noise only ever adds to a dispatch's time.
            known |= {name: min(ms, known.get(name, ms)) for name, ms in times.items()}
    # The profiler has a cost, and threads run dispatches side by side.
    return [
        scaled_to(times, min(call_ms, sum(times.values())))
        for times, call_ms in zip(fastest, calls_ms, strict=True)
    ]


def scaled_to(times: Mapping[str, float], total_ms: float) -> dict[str, float]:
    """A launch's speed is noisy, but the shares of its dispatches are steady."""
    scale = total_ms / sum(times.values())
    return {name: time * scale for name, time in times.items()}


def _one_profile(staged: StagedCase, schedule: Schedule) -> dict[str, float]:
    """Each dispatch's milliseconds in one call. It is empty where the driver cannot tell."""
    if staged.case.tool != BENCHMARK_TOOL:
        return {}
    if driver_of(staged.case.device) != "vulkan":
        return staged.dispatch_times(schedule)
    calls = max(2, min(schedule.timed_iterations, _MOST_PROFILED_CALLS))
    return dispatch_ms(profile(staged, Schedule(calls, 1), "dispatch-events"), calls)


def transient_bytes(records: list[ProfileRecord]) -> int:
    """The sum of each pool's peak."""
    held: Counter[tuple[int, ...]] = Counter()
    peaks: Counter[tuple[int, ...]] = Counter()
    for event in records:
        if event.record_type == "memory_event" and event.event_type in _SIGNS:
            pool = (event.physical_device_ordinal, event.pool_id, event.memory_type)
            held[pool] = max(0, held[pool] + _SIGNS[event.event_type] * event.length)
            peaks[pool] = max(peaks[pool], held[pool])
    return peaks.total()


def dispatch_ms(records: list[ProfileRecord], calls: int) -> dict[str, float]:
    runs: dict[tuple[str, int, int], list[ProfileRecord]] = defaultdict(list)
    for event in records:
        if event.record_type == "dispatch_event":
            runs[event.key, event.physical_device_ordinal, event.executable_id].append(event)
    times: dict[str, float] = defaultdict(float)
    for (name, _, _), events in runs.items():
        if durations := [e.duration_ns for e in events if e.valid and e.duration_ns is not None]:
            # The first call is far slower than the rest, and would decide a mean.
            times[name] += min(durations) * len(events) / calls / 1e6
    return dict(times)


def profile(staged: StagedCase, schedule: Schedule, mode: str) -> list[ProfileRecord]:
    """There are no records where the driver or the tools cannot profile."""
    folders = (wheel_folder(RUNTIME_FOLDER), staged.station.runtime.folder)
    readers = [reader for folder in folders if folder and (reader := find_in(folder, _READER))]
    if not readers or not staged.times_itself:
        return []
    flags = (f"--device_profiling_mode={mode}", f"--device_profiling_output={_PROFILE}")
    launch = dataclasses.replace(staged.launch(schedule, *flags), collect=[_PROFILE])
    (launched,) = staged.station.device.run([launch])
    if not launched.finished.ok or _PROFILE not in launched.files:
        return []
    return read_profile(readers[0], launched.files[_PROFILE])


def read_profile(reader: Path, content: bytes) -> list[ProfileRecord]:
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        file, rows = Path(folder, _PROFILE), Path(folder, "rows.jsonl")
        file.write_bytes(content)
        # A large model's rows are more than a child process may print.
        export = ("export", "--format=ireeperf-jsonl", f"--output={rows}")
        try:
            if not processes.run([reader, *export, file], timeout_s=_READ_TIMEOUT_S).ok:
                return []
            return msgspec.json.Decoder(ProfileRecord).decode_lines(rows.read_bytes())
        except (UnreachableError, ValueError):  # It is built for the device, or has another schema.
            return []
