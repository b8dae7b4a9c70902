"""The verdicts that need no timing, because one side or both cannot give a time."""

from typing import Literal, NamedTuple

from iree_bench.compare.comparison import CaseComparison, Verdict
from iree_bench.run.cases import EXPECTED_FAILURE


class State(NamedTuple):
    """How a case stands on one side."""

    status: Literal["absent", "ok", "failed", "timeout", "skipped"]
    reason: str = ""

    @property
    def is_broken(self) -> bool:
        return self.status in ("failed", "timeout")


ABSENT, NOT_BUILT, OK = State("absent"), State("absent", "not built"), State("ok")
FAILS_ON_BOTH_SIDES = "It fails in the base too. "
FAILS_IN_BASE = "It works now, but fails in the base: "


def verdict_without_timing(case_id: str, base: State, new: State) -> CaseComparison | None:
    """None if both sides can be timed."""

    def verdict(verdict: Verdict, reason: str = "") -> CaseComparison:
        return CaseComparison(id=case_id, verdict=verdict, reason=reason)

    if new.is_broken and base.is_broken:  # Not this change's doing.
        return verdict("inconclusive", FAILS_ON_BOTH_SIDES + new.reason)
    if new.is_broken:
        return verdict("failed", new.reason)
    if NOT_BUILT in (base, new):
        side = "base" if base == NOT_BUILT else "new tree"
        return verdict("inconclusive", f"The {side} declares it, but has not built its target.")
    if new == ABSENT:
        return verdict("removed")
    if base == ABSENT:
        return verdict("added")
    if base.is_broken:
        return verdict("added", FAILS_IN_BASE + base.reason)
    if new.status == "skipped":
        if base == OK:  # Only XFAIL says that this was meant.
            is_meant = new.reason.startswith(EXPECTED_FAILURE)
            return verdict("removed" if is_meant else "failed", f"It no longer runs: {new.reason}")
        return verdict("inconclusive", f"Not timed: {new.reason}")
    if base.status == "skipped":
        return verdict("added", f"The base does not run here: {base.reason}")
    return None


def fail_if_nothing_works(cases: list[CaseComparison]) -> list[CaseComparison]:
    """Old failures do not block a change, unless they leave nothing to judge it by."""
    if any(case.method or case.verdict == "identical" for case in cases):
        return cases
    return [
        CaseComparison(id=case.id, verdict="failed", reason=case.reason)
        if case.reason.startswith(FAILS_ON_BOTH_SIDES)
        else case
        for case in cases
    ]
