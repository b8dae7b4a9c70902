"""The output file of IREE's old Android runner, read as a results file of format 1."""

from pathlib import Path
from typing import Any

import msgspec

from iree_bench.errors import InputError
from iree_bench.results.benchmark_output import Row
from iree_bench.toolchain.cpu import architecture_in

_GPU_LABELS = {"adreno": "GPU-Adreno", "mali": "GPU-Mali-Valhall"}


class DeviceInfo(msgspec.Struct):
    model: str = ""
    cpu_abi: str = ""
    cpu_features: list[str] = []
    gpu_name: str = ""


class BenchmarkInfo(msgspec.Struct):
    model_name: str
    model_tags: list[str]
    model_source: str
    bench_mode: list[str]
    runner: str
    device_info: DeviceInfo


class _Benchmark(msgspec.Struct):
    benchmark_info: BenchmarkInfo
    results: list[Row]
    context: dict[str, Any] = {}
    case_id: str = ""  # Only our own run_benchmarks_on_android.py writes it.


def is_old_results(document: dict[str, Any]) -> bool:
    return "format" not in document and "benchmarks" in document and "commit" in document


def convert_old_results(path: Path, document: dict[str, Any]) -> dict[str, Any]:
    try:
        benchmarks = msgspec.convert(document["benchmarks"], list[_Benchmark])
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a results file of the old runner: {error}.") from error
    device = benchmarks[0].benchmark_info.device_info if benchmarks else DeviceInfo()
    architecture = architecture_in(device.cpu_abi)
    return {
        "format": 1,
        "created": str(benchmarks[0].context.get("date", "")) if benchmarks else "",
        "commit": document["commit"] or "",
        "machine": {
            "model": device.model,
            "system": "Android",
            "architecture": architecture.name if architecture else device.cpu_abi,
            "cpu_features": device.cpu_features,
            "gpus": [device.gpu_name] if device.gpu_name else [],
        },
        "cases": [_case(benchmark) for benchmark in benchmarks],
    }


def _case(benchmark: _Benchmark) -> dict[str, Any]:
    info = benchmark.benchmark_info
    suite = "-".join(filter(None, [info.model_name, ",".join(info.model_tags)]))
    folder = "__".join([info.runner, _architecture_label(info), ",".join(info.bench_mode)])
    rows = [row for row in benchmark.results if not row.error_occurred and row.real_time]
    repetitions = [
        row for row in rows if not row.name.endswith(("_mean", "_median", "_stddev", "_cv"))
    ]
    samples = [
        row.wall_ms for row in repetitions or rows if not row.name.endswith(("_stddev", "_cv"))
    ]
    return {
        "id": benchmark.case_id or f"{info.model_source}/{suite}/{folder}",
        "status": "ok" if samples else "failed",
        "reason": "" if samples else "The old runner recorded no time.",
        "samples_ms": samples,
    }


def _architecture_label(info: BenchmarkInfo) -> str:
    """The file does not keep the case's architecture, but the old runner had one for each phone."""
    device = info.device_info
    if "vulkan" in info.runner:
        labels = (label for word, label in _GPU_LABELS.items() if word in device.gpu_name.lower())
        return next(labels, "GPU-Vulkan")
    architecture = architecture_in(device.cpu_abi)
    return architecture.label if architecture else "CPU"
