"""How much worse a case may get, as the user set it for all cases or for some."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from iree_bench.compare.comparison import VERDICTS, CaseComparison, ReasonCode, Verdict
from iree_bench.errors import InputError
from iree_bench.text import parse_amount
from iree_bench.tree.reader import matching_ids


def parse_percent(text: str) -> float:
    return _number(text.strip().removesuffix("%"), text, "a percentage", "5 or 2.5%") / 100


def parse_tolerance(text: str) -> float:
    is_percent = text.strip().endswith("%")
    return parse_percent(text) if is_percent else _number(text, text, "a tolerance", "1e-3")


def _number(digits: str, text: str, what: str, example: str) -> float:
    if (number := parse_amount(digits)) is None:
        raise InputError(f'"{text}" is not {what}. Write it as {example}.')
    return number


def by_case(
    rules: Sequence[str], ids: list[str], parse: Callable[[str], float] = parse_percent
) -> dict[str, float]:
    """Read rules of the form VALUE or REGEX=VALUE. The last pattern that matches decides."""
    parsed = [rule.rpartition("=") for rule in rules]
    thresholds: dict[str, float] = {}
    for pattern, equals, value in sorted(parsed, key=lambda rule: rule[1]):
        matches = matching_ids(ids, pattern if equals else None)
        thresholds |= dict.fromkeys(matches, parse(value))
    return thresholds


def worsened(case: CaseComparison, verdict: Verdict, code: ReasonCode, why: str) -> CaseComparison:
    """A case has the worst verdict of all its gates, and every gate's reason."""
    if VERDICTS.index(verdict) < VERDICTS.index(case.verdict):
        return msgspec.structs.replace(
            case, verdict=verdict, code=code, reason=f"{why}\n{case.reason}".strip()
        )
    return msgspec.structs.replace(case, reason=f"{case.reason}\n{why}".strip())


@dataclass(frozen=True)
class Thresholds:
    """By case id. Only the time is gated for a case that has no entry."""

    time: dict[str, float] = field(default_factory=dict)
    size: dict[str, float] = field(default_factory=dict)
    dispatch_count: dict[str, float] = field(default_factory=dict)
    memory: dict[str, float] = field(default_factory=dict)
    compile_time: dict[str, float] = field(default_factory=dict)
    outputs: dict[str, float] = field(default_factory=dict)

    def gate_static_figures(self, case: CaseComparison) -> CaseComparison:
        """These figures are exact, so any growth past the threshold is a regression."""
        if case.verdict == "failed":
            return case
        sides = case.base_static, case.new_static
        if (limit := self.size.get(case.id)) is not None:
            old, now = (side.sizes.total if side else None for side in sides)
            case = gate_exact(case, "The module's size in bytes", "size", old, now, limit)
        if (limit := self.dispatch_count.get(case.id)) is not None:
            old, now = (side.dispatch_count if side else None for side in sides)
            case = gate_exact(case, "The dispatch count", "dispatch-count", old, now, limit)
        return case


def gate_exact(
    case: CaseComparison,
    what: str,
    code: ReasonCode,
    old: float | None,
    now: float | None,
    limit: float,
) -> CaseComparison:
    if old is None or now is None:
        return not_measured(case, f"{what} is not known for both sides.") if case.method else case
    if now - old <= old * limit:
        return case
    why = f"{what} grew from {old:,.0f} to {now:,.0f}, by more than {limit * 100:g}%."
    return worsened(case, "regressed", code, why)


def not_measured(case: CaseComparison, why: str) -> CaseComparison:
    """A gate that was asked for and could not look has not passed."""
    return worsened(case, "inconclusive", "gate-not-measured", why)
