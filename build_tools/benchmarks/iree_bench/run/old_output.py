"""Measuring and reporting as IREE's old Android runner did. old_results.py reads the file."""

import json
import statistics
from pathlib import Path
from typing import Any

from iree_bench.files import bytes_digest, write_atomically
from iree_bench.results.benchmark_output import as_valid_json, parse_benchmark_output
from iree_bench.results.runs import CaseResult, Results
from iree_bench.timing.cases import Case
from iree_bench.timing.schedules import Schedule
from iree_bench.timing.staged import StagedCase
from iree_bench.tree.names import parse_case_id

_REPETITIONS = 10
_VMVX_REPETITIONS = 3
_ABIS = {"arm_64": "arm64-v8a", "arm_32": "armeabi-v7a", "x86_32": "x86", "riscv_64": "riscv64"}


def is_vmvx(case: Case) -> bool:
    return any("vmvx" in target.backend for target in case.contents.targets)


class OldReports:
    """Google Benchmark's own report of each case, kept in a folder so that a run can go on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sample(self, staged: StagedCase, schedule: Schedule) -> list[float]:
        """All repetitions are in one launch, where the tool can repeat."""
        repetitions = _VMVX_REPETITIONS if is_vmvx(staged.case) else _REPETITIONS
        if not staged.times_itself:
            return [staged.sample(schedule).wall_ms for _ in range(repetitions)]
        launch = staged.launch(Schedule(schedule.timed_iterations, repetitions))
        (launched,) = staged.station.device.run([launch])
        rows = staged.output_of(launched).repetitions
        (report,) = launched.files.values()
        write_atomically(self._path(staged.case.id), report)
        return [row.wall_ms for row in rows]

    def write_output(self, path: Path, results: Results) -> None:
        machine = results.machine
        device_info = {
            "model": machine.model,
            "cpu_abi": _ABIS.get(machine.architecture, machine.architecture),
            "cpu_features": machine.cpu_features,
            "gpu_name": next(iter(machine.gpus), ""),
        }
        benchmarks = [
            self._benchmark(case, device_info) for case in results.cases if case.status == "ok"
        ]
        document = {"commit": results.commit, "benchmarks": benchmarks}
        write_atomically(path, json.dumps(document, indent=1) + "\n")

    def _benchmark(self, case: CaseResult, device_info: dict[str, Any]) -> dict[str, Any]:
        name = parse_case_id(case.id)
        model, _, tags = name.suite.partition("-")
        path = self._path(case.id)
        content = path.read_bytes() if case.timed == "function" and path.is_file() else b""
        if parse_benchmark_output(content).repetitions:
            report = json.loads(as_valid_json(content))
        else:
            report = {"context": {}, "benchmarks": _rows_for(case.samples_ms)}
        return {
            # An addition: the old fields leave out the architecture.
            "case_id": case.id,
            "benchmark_info": {
                "model_name": model,
                "model_tags": tags.split(",") if tags else [],
                "model_source": name.category,
                "bench_mode": name.modes,
                "runner": name.config,
                "device_info": device_info,
            },
            "context": report["context"],
            "results": report["benchmarks"],
        }

    def _path(self, case_id: str) -> Path:
        return self._folder / f"{bytes_digest(case_id.encode())}.json"


def _rows_for(samples_ms: list[float]) -> list[dict[str, Any]]:
    """Rows in Google Benchmark's form, for a tool that writes none."""
    aggregates = {
        "_mean": statistics.fmean(samples_ms),
        "_median": statistics.median(samples_ms),
        "_stddev": statistics.stdev(samples_ms) if samples_ms[1:] else 0.0,
    }
    return [
        {
            "name": f"BM_process/real_time{suffix}",
            "run_type": "aggregate" if suffix else "iteration",
            "iterations": 1,
            "real_time": time_ms,
            "time_unit": "ms",
        }
        for suffix, time_ms in [*(("", sample) for sample in samples_ms), *aggregates.items()]
    ]
