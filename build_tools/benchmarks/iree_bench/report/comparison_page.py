"""The page of a comparison."""

from iree_bench.compare.comparison import CaseComparison, Comparison
from iree_bench.report.cases_page import render_cases_page
from iree_bench.report.commands import Command, after_regression, compare_again
from iree_bench.report.frame import Opening, Tone, format_moment
from iree_bench.report.static_changes import remarks_about
from iree_bench.report.summary import NOT_JUDGED, remarks_on
from iree_bench.results.intervals import EITHER_WAY
from iree_bench.text import count


def render_comparison_page(comparison: Comparison) -> str:
    counts = comparison.counts
    timed = sum(case.method is not None for case in comparison.cases)
    unjudged = sum(case.is_unjudged for case in comparison.cases)
    worse = [f"{counts[word]:,} {word}" for word in counts if word in ("failed", "regressed")]
    open_question = f"{count(unjudged, 'case')} not judged" if unjudged else "it did not finish"
    answers: dict[str, tuple[str, Tone]] = {
        "passed": ("Passed: no regression found", "good"),
        "undecided": (f"Undecided: {open_question}", "unsure"),
        "failed": (f"Did not pass: {', '.join(worse) or 'nothing was built'}", "bad"),
    }
    title, tone = answers[comparison.outcome or "undecided"]
    if comparison.fails_only_by_strict:
        title, tone = "Did not pass with --strict", "bad"

    def added_to(case: CaseComparison) -> dict[str, object]:
        return {
            "remarks": remarks_about(case),
            "unjudged": case.is_unjudged and NOT_JUDGED.get(case.code, "not judged"),
            "command": compare_again(comparison, case),
            "next": after_regression(comparison, case),
        }

    cases = comparison.worst_first()
    opening = Opening(
        "comparison",
        title,
        tone,
        lead=" ".join(remarks_on(comparison)),
        commands=_after_comparison(comparison, cases[0]),
        summary=[count(len(cases), "case"), f"{timed:,} timed", format_moment(comparison.created)],
        notes=comparison.notes,
    )
    return render_cases_page(
        opening,
        scripts=["figures", "comparison"],
        sides={"Base": comparison.base, "New": comparison.new},
        counts=counts.items(),
        data={"cases": cases, "added": list(map(added_to, cases)), "margin": EITHER_WAY},
    )


def _after_comparison(comparison: Comparison, worst: CaseComparison) -> list[Command]:
    """A comparison that passed needs none."""
    if comparison.outcome == "passed":
        return []
    again = Command("Compare the worst case again", compare_again(comparison, worst))
    return after_regression(comparison, worst) or [again]
