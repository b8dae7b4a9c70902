"""Our figures from a profile's export, against those of iree-profile's own reports."""

import json
import subprocess
from contextlib import nullcontext

import pytest

from iree_bench.timing.profiles import (
    ProfileRecord,
    _combined,
    _Launched,
    dispatch_ms,
    read_profile,
    transient_bytes,
)
from iree_bench.toolchain.tools import COMPILER_FOLDER, RUNTIME_FOLDER, wheel_folder
from tests.rigs.vulkan import lavapipe

RUNTIME = wheel_folder(RUNTIME_FOLDER)
CALLS = 3
CHAIN = """
!t = tensor<32x32xf32>
func.func @main(%a: !t) -> !t {
  %z = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%z : !t) -> !t
  %1 = linalg.matmul ins(%0, %a : !t, !t) outs(%z : !t) -> !t
  %2 = linalg.matmul ins(%1, %0 : !t, !t) outs(%z : !t) -> !t
  return %2 : !t
}
"""


def output_of(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=True, **options
    ).stdout


def profiled(folder, device, mode, view):
    """The export's records, and the rows of the report."""
    target = ["--iree-hal-target-device=vulkan"]
    if device != "vulkan":
        target = ["--iree-hal-target-backends=vmvx"]
    module, file = folder / "module.vmfb", folder / "profile.bin"
    compiler = wheel_folder(COMPILER_FOLDER) / "iree-compile"
    output_of(compiler, "-", *target, "-o", module, input=CHAIN)
    with lavapipe() if device == "vulkan" else nullcontext() as env:
        output_of(
            RUNTIME / "iree-benchmark-module",
            *(f"--module={module}", f"--device={device}", "--function=main", "--input=32x32xf32=1"),
            f"--benchmark_min_time={CALLS}x",
            *(f"--device_profiling_mode={mode}", f"--device_profiling_output={file}"),
            env=env,
        )
    report = output_of(RUNTIME / "iree-profile", view, "--format=jsonl", file)
    records = read_profile(RUNTIME / "iree-profile", file.read_bytes())
    return records, list(map(json.loads, report.splitlines()))


@pytest.mark.parametrize("device", ["local-sync", "local-task", "vulkan"])
def test_transient_memory_is_that_of_the_memory_report(tmp_path, device):
    records, report = profiled(tmp_path, device, "memory-events", "memory")
    # The report lists the same bytes again by allocation. They count once.
    pools = [row for row in report if row["type"] == "memory_pool"]
    peaks = [p["lifecycle_high_water_bytes"] for p in pools if p["kind"] == "queue_allocation"]
    assert transient_bytes(records) == sum(peaks) > 0


def test_dispatch_times_are_those_of_the_dispatch_report(tmp_path):
    records, report = profiled(tmp_path, "vulkan", "dispatch-events", "dispatch")
    groups = [row for row in report if row["type"] == "dispatch_group"]
    expected = {row["key"]: row["min_ns"] * row["count"] / CALLS / 1e6 for row in groups}
    assert len(expected) == 2
    assert dispatch_ms(records, CALLS) == pytest.approx(expected)


def test_dispatch_without_a_duration_has_no_time():
    assert dispatch_ms([ProfileRecord("dispatch_event", key="a")], 1) == {}


def test_damaged_profile_has_no_records():
    assert read_profile(RUNTIME / "iree-profile", b"not a profile") == []


def launches(*shares):
    """Of a 10 ms call, whose two dispatches take that share of it."""
    return [_Launched({"a": 7.5 * share, "b": 2.5 * share}, 10.0) for share in shares]


def test_noisy_launches_do_not_blame_the_runtime():
    found = _combined(launches(0.7, 0.75, 0.8, 0.85, 0.99, 1.2), call_ms=10.0)
    assert found.times == pytest.approx({"a": 7.425, "b": 2.475})


def test_runtime_keeps_the_share_that_most_launches_agree_on():
    found = _combined(launches(0.8, 0.8, 0.8, 0.8, 0.8, 1.0), call_ms=20.0)
    assert found.times == pytest.approx({"a": 12.0, "b": 4.0})
