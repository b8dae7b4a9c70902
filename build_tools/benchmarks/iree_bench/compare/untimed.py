"""The verdicts that need no timing. Trees and result files share them."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, Loss, ReasonCode, Verdict
from iree_bench.results.runs import Fingerprint, ResultCode, StaticFigures
from iree_bench.tree.manifest import Check


class State(NamedTuple):
    """How a case stands on one side."""

    status: Literal["absent", "ok", "failed", "timeout", "skipped"]
    reason: str = ""
    code: ResultCode | Literal["not-built"] = ""

    @property
    def is_broken(self) -> bool:
        return self.status in ("failed", "timeout")

    @property
    def is_built(self) -> bool:
        return self.status != "absent" and self.code not in ("build-failed", "expected-failure")


ABSENT, NOT_BUILT, OK = State("absent"), State("absent", "not built", "not-built"), State("ok")
FAILS_ON_BOTH_SIDES = "It fails in the base too. "
FAILS_IN_BASE = "It works now, but fails in the base: "


class Standing(NamedTuple):
    """All that a verdict needs to know of one side of a case, but for its times."""

    state: State
    fingerprint: Fingerprint | None = None
    static: StaticFigures | None = None
    tolerance: float | None = None  # Of its output check: infinite without one, None if unknown.
    was_launched: bool = False
    is_baseline: bool = False
    checks: tuple[Check, ...] = ()  # In place of the tolerance. Only a tree says.


def is_identical(base: Standing, new: Standing) -> bool:
    if base.state.code == new.state.code == "expected-failure":
        return True
    return base.fingerprint is not None and base.fingerprint == new.fingerprint


def verdict_before_timing(
    case_id: str, base: Standing, new: Standing, *, measure_identical: bool
) -> CaseComparison | None:
    """None if both sides are to be timed."""
    is_sound = not base.state.is_broken and not new.state.is_broken
    is_wanted = measure_identical and base.state == new.state == OK
    if is_identical(base, new) and is_sound and not is_wanted:
        return CaseComparison(id=case_id, verdict="identical", ratio=1.0)
    return verdict_without_timing(case_id, base.state, new.state)


def verdict_without_timing(case_id: str, base: State, new: State) -> CaseComparison | None:
    """None if both sides can be timed."""

    def verdict(verdict: Verdict, code: ReasonCode = "", reason: str = "") -> CaseComparison:
        return CaseComparison(id=case_id, verdict=verdict, code=code, reason=reason)

    if new.is_broken and base.is_broken:  # Not this change's doing.
        return verdict("inconclusive", "broken-on-both-sides", FAILS_ON_BOTH_SIDES + new.reason)
    if new.is_broken:
        return verdict("failed", "broken", new.reason)
    if new.status == "absent" and new.code != "not-built":
        return verdict("removed")
    if "not-built" in (base.code, new.code):
        side = "base" if base.code == "not-built" else "new tree"
        reason = f"The {side} declares it, but has not built its target."
        return verdict("inconclusive", "not-built", reason)
    if new.code == "expected-failure":
        word: Verdict = "added" if base == ABSENT else "removed"
        return verdict(word, "expected-failure", f"It is not run: {new.reason}")
    if base == ABSENT:
        return verdict("added")
    if base.code == "expected-failure":
        return verdict("added", reason=f"It builds now. In the base, {base.reason}")
    if new.status == "skipped":
        if base == OK:
            return verdict("failed", "no-longer-runs", f"It no longer runs: {new.reason}")
        return verdict("inconclusive", "unfit-device", f"Not timed: {new.reason}")
    if base.is_broken:
        return verdict("added", "broken-in-base", FAILS_IN_BASE + base.reason)
    if base.status == "skipped":
        return verdict("added", "unfit-device", f"The base does not run here: {base.reason}")
    return None


def loss_between(base: Standing, new: Standing) -> Loss | None:
    if base.state.status == "absent" and base.state.code != "not-built":
        return None
    if new.state == ABSENT:
        return "removed"
    if new.state.code == "expected-failure":
        return None if base.state.code == "expected-failure" else "expected-failure"
    is_looser = (
        base.tolerance is not None and new.tolerance is not None and new.tolerance > base.tolerance
    )
    is_looser = is_looser or (base.tolerance != math.inf and _has_looser_checks(base, new))
    return "output-check" if is_looser else None


def _has_looser_checks(base: Standing, new: Standing) -> bool:
    """An output that has no check is held to the tolerance, which is the strictest."""
    before, now = (
        {replace(check, least=0): check.least for check in side.checks} for side in (base, new)
    )
    outputs = {check.output for check in now}
    return bool(outputs - {check.output for check in before}) or any(
        check.output in outputs and now.get(check, -math.inf) < least
        for check, least in before.items()
    )


def nothing_works(cases: Iterable[tuple[CaseComparison, Standing]]) -> str:
    """Why nothing speaks for the new side, if that is so. Identical cases were not looked at."""
    declared = [(case, new) for case, new in cases if new.state.status != "absent"]
    # That another runtime works says nothing for IREE.
    declared = [(case, new) for case, new in declared if not new.is_baseline]
    if declared and not any(new.state.is_built for _, new in declared):
        return "No case was built, so there is nothing to judge the change by."
    launched = [new for _, new in declared if new.was_launched]
    if any(new.state == OK for new in launched):
        return ""
    has_identical = any(
        case.verdict == "identical" and new.state.is_built for case, new in declared
    )
    if launched or (not has_identical and any(new.state.is_broken for _, new in declared)):
        return "No case that was tried works, so there is nothing to judge the change by."
    return ""


def fail_if_nothing_works(cases: list[CaseComparison]) -> list[CaseComparison]:
    """Old failures do not block a change, unless they leave nothing to judge it by."""
    if any(case.method or case.verdict == "identical" for case in cases):
        return cases
    return list(map(blaming_old_failure, cases))


def blaming_old_failure(case: CaseComparison) -> CaseComparison:
    is_old = case.code == "broken-on-both-sides"
    return replace(case, verdict="failed") if is_old else case
