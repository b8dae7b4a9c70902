"""The pages of a comparison and of one run."""

from collections import Counter

from iree_bench.compare.comparison import CaseComparison, Comparison, Side
from iree_bench.report.cases_page import about_unknown_trees, render_cases_page
from iree_bench.report.commands import Command, after_regression, compare_again, run_again
from iree_bench.report.frame import Opening, Tone, format_moment
from iree_bench.report.ratios import fairness, geometric_means, ranking_of, ratios_of
from iree_bench.report.run_table import UNFINISHED
from iree_bench.report.static_changes import remarks_about
from iree_bench.report.summary import NOT_JUDGED, remarks_on
from iree_bench.results.intervals import EITHER_WAY
from iree_bench.results.runs import Results, Status
from iree_bench.text import count

_STATUSES_WORST_FIRST: tuple[Status, ...] = ("failed", "timeout", "ok", "skipped")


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


def render_run_page(name: str, results: Results) -> str:
    counted = Counter(case.status for case in results.cases)
    broken = counted["failed"] + counted["timeout"]
    cases = sorted(results.cases, key=lambda c: (_STATUSES_WORST_FIRST.index(c.status), c.id))
    added = [
        {
            "ratios": ratios_of(case),
            "ranking": ranking_of(case),
            "fastest": next(iter(case.rivals), None),
            "command": run_again(results.invocation, case),
        }
        for case in cases
    ]
    measured = f"{count(counted['ok'], 'case')} measured"
    opening = Opening(
        "run",
        f"{measured}, {broken:,} failed" if broken else measured,
        "bad" if broken else "plain" if results.complete else "unsure",
        summary=[f"One run of {count(len(cases), 'case')}", format_moment(results.created)],
        notes=[] if results.complete else [UNFINISHED],
    )
    return render_cases_page(
        opening,
        template="run.html.j2",
        scripts=["figures", "run"],
        means=geometric_means(cases),
        footnotes=[*fairness(cases), *about_unknown_trees([results])],
        sides={"Run": Side.of_run(name, results)},
        dirty=[results.dirty],
        counts=[(status, counted[status]) for status in _STATUSES_WORST_FIRST if counted[status]],
        data={"cases": cases, "added": added},
    )
