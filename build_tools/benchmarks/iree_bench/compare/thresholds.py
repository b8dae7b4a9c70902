"""How much worse a case may get, as the user set it for all cases or for some."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from iree_bench.compare.comparison import CaseComparison
from iree_bench.errors import InputError
from iree_bench.tree.reader import matching_ids


def parse_percent(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise InputError(f'"{text}" is not a percentage. Write it as 5 or 2.5%.')
    return percent / 100


def by_case(rules: Sequence[str], ids: list[str]) -> dict[str, float]:
    """Read rules of the form PERCENT or REGEX=PERCENT. The last pattern that matches decides."""
    parsed = [rule.rpartition("=") for rule in rules]
    thresholds: dict[str, float] = {}
    for pattern, equals, percent in sorted(parsed, key=lambda rule: rule[1]):
        matches = matching_ids(ids, pattern if equals else None)
        thresholds |= dict.fromkeys(matches, parse_percent(percent))
    return thresholds


@dataclass(frozen=True)
class Thresholds:
    """By case id. A case without one for its size or its dispatches is not gated on them."""

    time: dict[str, float] = field(default_factory=dict)
    size: dict[str, float] = field(default_factory=dict)
    dispatch_count: dict[str, float] = field(default_factory=dict)

    def gate_static_figures(self, case: CaseComparison) -> CaseComparison:
        """These figures are exact, so any growth past the threshold is a regression."""
        base, new = case.base_static, case.new_static
        if not base or not new or case.verdict == "failed":
            return case
        figures = (
            ("The module's size in bytes", base.sizes.total, new.sizes.total, self.size),
            ("The dispatch count", base.dispatch_count, new.dispatch_count, self.dispatch_count),
        )
        reasons = [
            f"{what} grew from {old:,} to {now:,}, by more than {limits[case.id] * 100:g}%."
            for what, old, now, limits in figures
            if case.id in limits and old is not None and now is not None
            if now - old > old * limits[case.id]
        ]
        if not reasons:
            return case
        return msgspec.structs.replace(case, verdict="regressed", reason=" ".join(reasons))
