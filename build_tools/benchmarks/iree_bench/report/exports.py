"""Figures in the formats of Bencher and of github-action-benchmark."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from iree_bench import stored
from iree_bench.results.history import TrackedCase, TrackedRun
from iree_bench.results.runs import CaseResult, Results
from iree_bench.text import count

# Bencher's built-in measures fix their units. The factor leads there from ours.
_MEASURES = {
    "latency": ("ms", 1e6),
    "ratio-to-anchor": ("ratio", 1),
    "peak-memory": ("bytes", 1),
    "file-size": ("bytes", 1),
    "build-time": ("s", 1),
}


class Figure(NamedTuple):
    case: str
    measure: Literal["latency", "ratio-to-anchor", "peak-memory", "file-size", "build-time"]
    value: float
    bounds: tuple[float, float] | None = None


class ExportedFigures(NamedTuple):
    figures: list[Figure]
    remarks: list[str]


def export_of_run(run: Results) -> ExportedFigures:
    remarks = [] if run.complete else ["The run did not finish."]
    return _export(list(_figures_of_run(run.cases)), len(run.cases), remarks)


def export_of_tracking(run: TrackedRun, notes: Iterable[str]) -> ExportedFigures:
    remarks = list(notes)
    if untimed := sum(bool(case.level and not case.ms) for case in run.cases):
        remarks.append(f"Not timed again, so with a ratio and no time: {count(untimed, 'case')}.")
    return _export(list(_figures_of_tracking(run.cases)), len(run.cases), remarks)


def _export(figures: list[Figure], cases: int, remarks: list[str]) -> ExportedFigures:
    if missing := cases - len({figure.case for figure in figures}):
        remarks.append(f"Left out: {count(missing, 'case has', 'cases have')} no time.")
    return ExportedFigures(figures, remarks)


def _figures_of_run(cases: Iterable[CaseResult]) -> Iterator[Figure]:
    """A wrong answer may have samples too. It is left out, like any failure."""
    for case in (case for case in cases if case.status == "ok"):
        samples, static = case.samples_ms, case.static
        yield Figure(case.id, "latency", case.median_ms, (min(samples), max(samples)))
        size, seconds = (static.sizes.total, static.compile_cpu_s) if static else (None, None)
        yield from _others(case.id, case.peak_memory_bytes, size, seconds)


def _figures_of_tracking(cases: Iterable[TrackedCase]) -> Iterator[Figure]:
    for case in cases:
        if case.level and case.interval:
            low, high = (end * case.scale for end in case.interval)
            yield Figure(case.id, "ratio-to-anchor", case.level, (low, high))
        if case.ms:
            yield Figure(case.id, "latency", case.ms)
        if case.level or case.ms:
            sizes = case.peak_memory_bytes, case.module_bytes
            yield from _others(case.id, *sizes, case.compile_cpu_s)


def as_bencher(figures: Iterable[Figure], version: int) -> bytes:
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for figure in figures:
        values = zip(
            ("value", "lower_value", "upper_value"),
            (figure.value, *(figure.bounds or ())),
            strict=False,
        )
        factor = _MEASURES[figure.measure][1]
        metric = {name: value * factor for name, value in values}
        benchmarks.setdefault(figure.case, {})[figure.measure] = metric
    if version == 0:
        return stored.encode(benchmarks)
    return stored.encode({name: [{"measures": measures}] for name, measures in benchmarks.items()})


def as_github_benchmark(figures: Iterable[Figure]) -> bytes:
    """The action holds every entry to one threshold, so it gets only times and their ratios."""
    entries = []
    for case, measure, value, bounds in figures:
        if measure in ("latency", "ratio-to-anchor"):
            name = case if measure == "latency" else f"{case} (ratio to anchor)"
            spread = {"range": f"± {(bounds[1] - bounds[0]) / 2:.3g}"} if bounds else {}
            entries.append({"name": name, "unit": _MEASURES[measure][0], "value": value, **spread})
    return stored.encode(entries)


def _others(
    case: str, memory: int | None, size: int | None, compile_s: float | None
) -> Iterator[Figure]:
    if memory:
        yield Figure(case, "peak-memory", memory)
    if size:
        yield Figure(case, "file-size", size)
    if compile_s:
        yield Figure(case, "build-time", compile_s)
