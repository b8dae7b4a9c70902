"""A comparison's outcome in a sentence or three, for the top of every report."""

from collections import Counter

from iree_bench.compare.comparison import Comparison, ComparisonOutcome, Loss, ReasonCode
from iree_bench.text import count

OUTCOME_WORDS: dict[ComparisonOutcome | None, str] = {
    "passed": "Passed",
    "failed": "FAILED",
    "undecided": "Undecided",
}
NOT_JUDGED: dict[ReasonCode, str] = {
    "noisy": "too noisy",
    "unfit-device": "cannot run on this device",
    "broken-in-base": "broken in the base",
    "broken-on-both-sides": "broken on both sides",
    "not-built": "not built",
    "machines-differ": "timed on unlike machines",
    "gate-not-measured": "with a gate that could not be measured",
    "interrupted": "not reached",
}
_LOSSES: dict[Loss, tuple[str, str]] = {
    "removed": ("case removed or renamed", "cases removed or renamed"),
    "expected-failure": ("new XFAIL", "new XFAILs"),
    "output-check": ("output check dropped or loosened", "output checks dropped or loosened"),
}


def what_was_judged(comparison: Comparison) -> str:
    """Nothing, if every changed case has a verdict."""
    unjudged = Counter(case.code for case in comparison.cases if case.is_unjudged)
    if not unjudged:
        return ""
    judged = sum(
        case.verdict in ("failed", "regressed", "improved", "unchanged")
        for case in comparison.cases
    )
    why = ", ".join(
        f"{number:,} {NOT_JUDGED.get(code, 'inconclusive')}"
        for code, number in unjudged.most_common()
    )
    total = count(judged + unjudged.total(), "changed case")
    return f"Judged {judged:,} of {total}. Not judged: {why}."


def what_was_lost(comparison: Comparison) -> str:
    lost = Counter(case.lost for case in comparison.cases)
    parts = [count(lost[loss], *nouns) for loss, nouns in _LOSSES.items() if lost[loss]]
    return f"Lost coverage: {', '.join(parts)}." if parts else ""


def why_strict_fails(comparison: Comparison) -> str:
    why = "coverage was lost" if comparison.outcome == "passed" else "it is undecided"
    return f"--strict fails this, because {why}." if comparison.fails_only_by_strict else ""


def remarks_on(comparison: Comparison) -> list[str]:
    remarks = (remark(comparison) for remark in (what_was_judged, what_was_lost, why_strict_fails))
    return list(filter(None, remarks))
