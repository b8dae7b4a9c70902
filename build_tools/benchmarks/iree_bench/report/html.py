"""Self-contained pages. Jinja2 writes the frame; a script draws the cases from embedded JSON."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import get_args

import msgspec

from iree_bench.compare.comparison import CaseComparison, Comparison, Side
from iree_bench.compare.trend import Trend
from iree_bench.report.commands import UNKNOWN_TREE, after_regression, compare_again, run_again
from iree_bench.report.ratios import fairness, geometric_means, ranking_of, ratios_of
from iree_bench.report.rendering import render
from iree_bench.report.run_table import UNFINISHED
from iree_bench.report.static_changes import remarks_about
from iree_bench.report.summary import NOT_JUDGED, remarks_on
from iree_bench.report.trend_changes import date_of_run
from iree_bench.report.trend_rows import TrendOutcome, trend_headline, trend_rows
from iree_bench.results.intervals import EITHER_WAY
from iree_bench.results.runs import Results, Status
from iree_bench.text import count, format_bytes

_STATUSES_WORST_FIRST: tuple[Status, ...] = ("failed", "timeout", "ok", "skipped")


def render_comparison_page(comparison: Comparison) -> str:
    counts = comparison.counts
    timed = sum(case.method is not None for case in comparison.cases)
    unjudged = sum(case.is_unjudged for case in comparison.cases)
    worse = [f"{counts[word]:,} {word}" for word in counts if word in ("failed", "regressed")]
    open_question = f"{count(unjudged, 'case')} not judged" if unjudged else "it did not finish"
    title, tone = {
        "passed": ("Passed: no regression found", "good"),
        "undecided": (f"Undecided: {open_question}", "unsure"),
        "failed": (f"Did not pass: {', '.join(worse) or 'nothing was built'}", "bad"),
    }[comparison.outcome or "undecided"]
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
    return _render_page(
        "comparison",
        title=title,
        tone=tone,
        lead=" ".join(remarks_on(comparison)),
        summary=[
            count(len(comparison.cases), "case"),
            f"{timed:,} timed",
            _when(comparison.created),
        ],
        notes=comparison.notes,
        sides={"Base": comparison.base, "New": comparison.new},
        counts=counts.items(),
        data={"cases": cases, "added": list(map(added_to, cases)), "margin": EITHER_WAY},
    )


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
    return _render_page(
        "run",
        title=f"{measured}, {broken:,} failed" if broken else measured,
        tone="bad" if broken else "plain" if results.complete else "unsure",
        summary=[f"One run of {count(len(cases), 'case')}", _when(results.created)],
        notes=[] if results.complete else [UNFINISHED],
        means=geometric_means(cases),
        footnotes=[*fairness(cases), *_about_unknown_trees([results])],
        sides={"Run": Side.of_run(name, results)},
        dirty=[results.dirty],
        counts=[(status, counted[status]) for status in _STATUSES_WORST_FIRST if counted[status]],
        data={"cases": cases, "added": added},
    )


def render_trend_page(trend: Trend) -> str:
    rows = trend_rows(trend)
    counted = Counter(row.outcome for row in rows)
    first, last = trend.runs[0], trend.runs[-1]
    runs = [
        {
            "name": name,
            "date": date_of_run(results),
            "created": _when(results.created),
            "commit": results.commit,
            "dirty": results.dirty,
            "compiler": results.tools.get("compiler", "").partition(" @ ")[0],
            "machine": machine,
        }
        for name, results, machine in trend.runs
    ]
    dates = dict.fromkeys(str(run["date"]) for run in (runs[0], runs[-1]) if run["date"])
    return _render_page(
        "trend",
        title=trend_headline(trend),
        tone="plain",
        summary=[count(len(rows), "case"), " to ".join(dates)],
        notes=trend.notes,
        footnotes=_about_unknown_trees([last.results]),
        sides={
            "First": Side.of_run(first.name, first.results),
            "Latest": Side.of_run(last.name, last.results),
        },
        dirty=[first.results.dirty, last.results.dirty],
        counts=[
            (outcome, counted[outcome]) for outcome in get_args(TrendOutcome) if counted[outcome]
        ],
        data={
            "cases": rows,
            "runs": runs,
            "machines": {run.machine: str(run.results.machine) for run in trend.runs},
        },
    )


def _about_unknown_trees(runs: Sequence[Results]) -> list[str]:
    note = f"The results do not name their tree. In a command, put its path for {UNKNOWN_TREE}."
    return [] if all(run.invocation.subject for run in runs) else [note]


def _when(created: str) -> str:
    return created.replace("T", " ", 1).replace("+00:00", " UTC")


def _render_page(
    kind: str,
    *,
    sides: Mapping[str, Side],
    data: object,
    dirty: Sequence[bool] = (),
    **values: object,
) -> str:
    # Without a "<", no text can end the script element that holds the JSON.
    embedded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    facts = _facts(list(sides.values()), dirty)
    return render("page.html.j2", kind=kind, sides=sides, facts=facts, json=embedded, **values)


def _facts(sides: list[Side], dirty: Sequence[bool]) -> list[tuple[str, list[str]]]:
    """Rows of a label and each side's value."""
    memory = [side.machine.memory_bytes for side in sides]
    tools = dict.fromkeys(tool for side in sides for tool in side.tools)
    rows = [
        ("Source", [side.name for side in sides]),
        ("Commit", [side.commit for side in sides]),
        ("Uncommitted changes", ["yes" if each else "no" for each in dirty if any(dirty)]),
        ("Machine", [str(side.machine) for side in sides]),
        ("System", [side.machine.system for side in sides]),
        ("Memory", [format_bytes(size) if size else "" for size in memory]),
        ("Governor", [", ".join(side.machine.governors) for side in sides]),
        *((tool, [side.tools.get(tool, "") for side in sides]) for tool in tools),
    ]
    return [(label, values) for label, values in rows if any(values)]
