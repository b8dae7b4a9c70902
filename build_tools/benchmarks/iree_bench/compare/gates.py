"""The gates beside the time: outputs, memory and compile time. They read a case's figures."""

from collections.abc import Callable

from iree_bench.compare.comparison import CaseComparison, MetricChange, ReasonCode
from iree_bench.compare.thresholds import Thresholds, gate_exact, not_measured, worsened
from iree_bench.text import format_bytes


def apply_gates(case: CaseComparison, thresholds: Thresholds) -> CaseComparison:
    if case.verdict == "failed":
        return case
    case = thresholds.gate_static_figures(case)
    if case.method and (limit := thresholds.memory.get(case.id)) is not None:
        case = _gate_metric(case, "Peak memory", "memory", case.memory, limit, format_bytes)
        if device := case.device_memory:
            what = "The device's peak memory in bytes"
            case = gate_exact(case, what, "memory", device.base, device.new, limit)
    if case.compile_time and (limit := thresholds.compile_time.get(case.id)) is not None:
        seconds = "{:.2f} s".format
        case = _gate_metric(case, "Compile time", "compile-time", case.compile_time, limit, seconds)
    return case


def gate_answers(case: CaseComparison, tolerance: float | None) -> CaseComparison:
    """Without a tolerance, a difference is only shown."""
    answers = case.answers
    if answers and answers.kind == "not finite":
        return worsened(case, "failed", "not-finite", answers.text)
    if not answers or tolerance is None:
        return case
    if answers.kind == "not compared":
        return not_measured(case, answers.text)
    if answers.largest is None or answers.largest > tolerance:
        why = f"{answers.text} That is past the --output-tolerance of {tolerance:g}."
        return worsened(case, "failed", "outputs-differ", why)
    return case


def _gate_metric(
    case: CaseComparison,
    what: str,
    code: ReasonCode,
    change: MetricChange | None,
    limit: float,
    write: Callable[[float], str],
) -> CaseComparison:
    percent = f"{limit * 100:g}%"
    if change is None or change.interval is None:
        return not_measured(case, f"{what} was not measured on both sides.")
    if change.verdict == "regressed":
        why = (
            f"{what} grew from {write(change.base)} to {write(change.new)}, by more than {percent}."
        )
        return worsened(case, "regressed", code, why)
    # Only growth is gated, so how far it may have fallen does not matter.
    if change.verdict == "inconclusive" and change.interval[1] > 1 + limit:
        why = (
            f"{what} is too noisy to hold to {percent}: it may have grown by "
            f"{change.interval[1] - 1:.0%}. Raise that threshold, or --budget."
        )
        return worsened(case, "inconclusive", "noisy", why)
    return case
