"""How the figures that need no device differ between the two sides of a case."""

from collections.abc import Callable

from iree_bench.compare.comparison import CaseComparison
from iree_bench.report.units import format_change
from iree_bench.run.results import StaticFigures
from iree_bench.text import format_bytes

_FIGURES: dict[str, tuple[Callable[[StaticFigures], int | None], Callable[[int], str]]] = {
    "size": (lambda figures: figures.sizes.total, format_bytes),
    "host code": (lambda figures: figures.sizes.host_code, format_bytes),
    "device code": (lambda figures: figures.sizes.device_code, format_bytes),
    "constants": (lambda figures: figures.sizes.constants, format_bytes),
    "dispatches": (lambda figures: figures.dispatch_count, str),
    "transient memory": (lambda figures: figures.transient_bytes, format_bytes),
}


def static_changes(case: CaseComparison) -> list[str]:
    """Such as "dispatches 12 -> 14 (+16.7%)". Compile time alone is noise, and is no change."""
    base, new = case.base_static, case.new_static
    if not base or not new:
        return []
    changes = []
    for name, (value_in, write) in _FIGURES.items():
        old, now = value_in(base), value_in(new)
        if old is not None and now is not None and old != now:
            change = f" ({format_change(now / old)})" if old else ""
            changes.append(f"{name} {write(old)} -> {write(now)}{change}")
    if changes and base.compile_cpu_s and new.compile_cpu_s:
        changes.append(f"compile CPU time {base.compile_cpu_s:.1f} s -> {new.compile_cpu_s:.1f} s")
    return changes
