"""Runs and comparisons as CSV, with a row for each case."""

import csv
import io
from collections.abc import Iterable, Mapping

from iree_bench.compare.comparison import CaseComparison, Comparison
from iree_bench.results.history import TrackedRun
from iree_bench.results.runs import CaseResult, Percentiles, Results, Versus

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

CsvRow = dict[str, str | float | None]


def runs_as_csv(runs: Mapping[str, Results]) -> str:
    return _table(
        {"file": name, "created": run.created, "commit": run.commit, **_result_row(case)}
        for name, run in runs.items()
        for case in run.cases
    )


def comparison_as_csv(comparison: Comparison) -> str:
    return _table(map(_comparison_row, comparison.worst_first()))


def history_as_csv(runs: Iterable[TrackedRun]) -> str:
    return _table(
        {
            "run": run.name,
            "created": run.about.created,
            "commit": run.about.commit,
            "compiler": run.about.compiler.version,
            "id": case.id,
            "standing": case.standing,
            "ratio": case.ratio,
            "low": case.interval[0] if case.interval else None,
            "high": case.interval[1] if case.interval else None,
            "level": case.level,
            "ms": case.ms,
            "peak_memory_bytes": case.peak_memory_bytes,
            "module_bytes": case.module_bytes,
            "compile_cpu_s": case.compile_cpu_s,
            "reason": case.reason,
        }
        for run in runs
        for case in run.cases
    )


def _result_row(case: CaseResult) -> CsvRow:
    latency, check = case.latency_ms or Percentiles(), case.verification
    ratio_notes = dict.fromkeys(note for versus in case.rivals for note in versus.notes)
    return {
        "id": case.id,
        "status": case.status,
        "engine": case.engine,
        "inputs": " ".join(case.inputs),
        "median_ms": case.median_ms if case.samples_ms else None,
        "p50_ms": latency.p50,
        "p90_ms": latency.p90,
        "p99_ms": latency.p99,
        "startup_ms": case.startup_ms,
        "peak_memory_bytes": case.peak_memory_bytes,
        "per_second": case.per_second,
        "unit": case.throughput.unit if case.throughput else None,
        "largest_error": check.largest_error if check else None,
        **_versus_cells("versus", case.versus),
        **_versus_cells("versus_plain", case.versus_plain),
        "reason": case.reason,
        "verified": check.passed if check else False,
        "relative_error": check.relative_error if check else None,
        "noise": check.noise if check else None,
        "notes": " ".join([*case.caveats.values(), *ratio_notes]),
        **_versus_cells("versus_fastest", next(iter(case.rivals), None)),
        "compile_ms": case.compile_ms,
    }


def _versus_cells(prefix: str, versus: Versus | None) -> CsvRow:
    values = (versus.id, versus.ratio, *versus.interval) if versus else (None,) * 4
    names = (f"{prefix}_{name}" for name in ("id", "ratio", "low", "high"))
    return dict(zip(names, values, strict=True))


def _comparison_row(case: CaseComparison) -> CsvRow:
    low, high = case.interval or (None, None)
    return {
        "id": case.id,
        "verdict": case.verdict,
        "base_ms": case.base_ms,
        "new_ms": case.new_ms,
        "ratio": case.ratio,
        "low": low,
        "high": high,
        "code": case.code,
        "reason": case.reason,
        "notes": " ".join(case.caveats.values()),
    }


def _table(rows: Iterable[CsvRow]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for number, row in enumerate(rows):
        if number == 0:
            writer.writerow(row)
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row.values()
        )
    return text.getvalue()
