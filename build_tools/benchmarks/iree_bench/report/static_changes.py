"""What differs between the two sides of a case, other than the time."""

from collections.abc import Callable

from iree_bench.compare.comparison import CaseComparison, MetricChange
from iree_bench.report.units import format_change, format_ms
from iree_bench.results.runs import StaticFigures
from iree_bench.text import format_bytes

# A figure with one reading a side is shown only if it moved by both the factor and the amount.
_MEMORY_FACTOR, _MEMORY_BYTES = 1.1, 1_000_000
_COMPILE_FACTOR, _COMPILE_S = 2.0, 0.5
_SAID_BY_A_GATE = ("not-finite", "outputs-differ", "gate-not-measured")
_FIGURES: dict[str, tuple[Callable[[StaticFigures], int | None], Callable[[float], str]]] = {
    "size": (lambda figures: figures.sizes.total, format_bytes),
    "host code": (lambda figures: figures.sizes.host_code, format_bytes),
    "device code": (lambda figures: figures.sizes.device_code, format_bytes),
    "constants": (lambda figures: figures.sizes.constants, format_bytes),
    "dispatches": (lambda figures: figures.dispatch_count, "{:.0f}".format),
    "transient memory": (lambda figures: figures.transient_bytes, format_bytes),
}


def static_changes(case: CaseComparison) -> list[str]:
    """Such as "dispatches 12 -> 14 (+16.7%)"."""
    changes = []
    for name, memory in (("peak memory", case.memory), ("device memory", case.device_memory)):
        is_gated = case.code == "memory" or (memory and memory.interval)
        if memory and (is_gated or _stands_out(memory, _MEMORY_FACTOR, _MEMORY_BYTES)):
            changes.append(_line(name, memory, format_bytes))
    base, new = case.base_static, case.new_static
    if not base or not new:
        return changes
    for name, (value_in, write) in _FIGURES.items():
        old, now = value_in(base), value_in(new)
        if old is not None and now is not None and old != now:
            changes.append(_line(name, MetricChange(old, now), write))
    if case.compile_time:
        changes.append(_line("compile CPU time", case.compile_time, "{:.2f} s".format))
    elif base.compile_cpu_s and new.compile_cpu_s:
        recorded = MetricChange(base.compile_cpu_s, new.compile_cpu_s)
        if _stands_out(recorded, _COMPILE_FACTOR, _COMPILE_S):
            changes.append(
                f"compile CPU time {recorded.base:.1f} s -> {recorded.new:.1f} s as recorded, "
                "perhaps in a cache or on another machine (--compile-time-threshold measures it)"
            )
    return changes


def remarks_about(case: CaseComparison) -> list[str]:
    """Whole sentences that its reason does not hold."""
    remarks = list(case.caveats.values())
    if case.lost == "output-check":
        remarks.append("Its output check was dropped or loosened.")
    if case.answers and case.answers.text and case.code not in _SAID_BY_A_GATE:
        remarks.append(case.answers.text)
    if case.compile_time and (grown := case.compile_time.grown):
        passes = (f"{p.name} {format_ms(p.base_ms)} -> {format_ms(p.new_ms)}" for p in grown)
        remarks.append(f"The passes that grew: {'; '.join(passes)}.")
    return remarks


def _stands_out(change: MetricChange, factor: float, amount: float) -> bool:
    less, more = sorted((change.base, change.new))
    return more > less * factor and more > less + amount


def _line(name: str, change: MetricChange, write: Callable[[float], str]) -> str:
    ratio = f" ({format_change(change.new / change.base)})" if change.base else ""
    return f"{name} {write(change.base)} -> {write(change.new)}{ratio}"
