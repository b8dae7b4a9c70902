"""Self-contained pages. Jinja2 writes the frame; a script draws the cases from embedded JSON."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

import msgspec

from iree_bench.compare.comparison import Comparison, Side
from iree_bench.compare.trend import Trend
from iree_bench.report.ratios import fairness, geometric_means, ratios_of
from iree_bench.report.rendering import render
from iree_bench.report.static_changes import remarks_about
from iree_bench.report.summary import remarks_on
from iree_bench.report.trend_rows import Outcome, trend_rows
from iree_bench.results.runs import Results, Status
from iree_bench.text import count, format_bytes

_STATUSES_WORST_FIRST: tuple[Status, ...] = ("failed", "timeout", "ok", "skipped")


def render_comparison_page(comparison: Comparison) -> str:
    counts = comparison.counts
    timed = sum(case.method is not None for case in comparison.cases)
    worse = [f"{counts[word]:,} {word}" for word in counts if word in ("failed", "regressed")]
    title, tone = {
        "passed": ("Passed: no regression found", "good"),
        "undecided": ("Undecided: not every change was judged", "unsure"),
        "failed": (f"Did not pass: {', '.join(worse) or 'nothing was built'}", "bad"),
    }[comparison.outcome or "undecided"]
    cases = comparison.worst_first()
    remarks = {case.id: texts for case in cases if (texts := remarks_about(case))}
    return _render_page(
        "comparison",
        title=title,
        tone=tone,
        summary=[
            count(len(comparison.cases), "case"),
            f"{timed:,} timed",
            _when(comparison.created),
        ],
        notes=[*remarks_on(comparison), *comparison.notes],
        sides={"Base": comparison.base, "New": comparison.new},
        counts=counts.items(),
        data={"cases": cases, "remarks": remarks},
    )


def render_run_page(name: str, results: Results) -> str:
    counted = Counter(case.status for case in results.cases)
    broken = counted["failed"] + counted["timeout"]
    cases = sorted(results.cases, key=lambda c: (_STATUSES_WORST_FIRST.index(c.status), c.id))
    unfinished = "This run did not finish. Complete it with: iree-bench run --resume"
    return _render_page(
        "run",
        title=f"{count(counted['ok'], 'case')} measured" + f", {broken:,} failed" * bool(broken),
        tone="bad" if broken else "plain",
        summary=[f"One run of {count(len(cases), 'case')}", _when(results.created)],
        notes=[
            *[unfinished] * (not results.complete),
            *(f"Geometric mean of {text}." for text in geometric_means(cases)),
            *fairness(cases),
        ],
        sides={"Run": Side.of_run(name, results)},
        counts=[(status, counted[status]) for status in _STATUSES_WORST_FIRST if counted[status]],
        data={"cases": cases, "ratios": {c.id: texts for c in cases if (texts := ratios_of(c))}},
    )


def render_trend_page(trend: Trend) -> str:
    rows = trend_rows(trend)
    counted = Counter(row.outcome for row in rows)
    first, last = trend.runs[0], trend.runs[-1]
    dates = " to ".join(filter(None, [first.results.created[:10], last.results.created[:10]]))
    runs = [
        {
            "name": name,
            "created": _when(results.created),
            "commit": results.commit,
            "machine": machine,
        }
        for name, results, machine in trend.runs
    ]
    return _render_page(
        "trend",
        title=trend_headline(trend),
        tone="plain",
        summary=[count(len(rows), "case"), dates],
        notes=trend.notes,
        sides={
            "First": Side.of_run(first.name, first.results),
            "Latest": Side.of_run(last.name, last.results),
        },
        counts=[(outcome, counted[outcome]) for outcome in get_args(Outcome) if counted[outcome]],
        data={
            "cases": rows,
            "runs": runs,
            "machines": {run.machine: str(run.results.machine) for run in trend.runs},
        },
    )


def trend_headline(trend: Trend) -> str:
    steps = sum(len(case.steps) for case in trend.cases)
    return f"{count(steps, 'step') if steps else 'No step'} in {count(len(trend.runs), 'run')}"


def _when(created: str) -> str:
    return created.replace("T", " ", 1).replace("+00:00", " UTC")


def _render_page(kind: str, *, sides: Mapping[str, Side], data: object, **values: object) -> str:
    # Without a "<", no text can end the script element that holds the JSON.
    embedded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    facts = _facts(list(sides.values()))
    return render("page.html.j2", kind=kind, sides=sides, facts=facts, json=embedded, **values)


def _facts(sides: list[Side]) -> list[tuple[str, list[str]]]:
    """Rows of a label and each side's value."""
    memory = [side.machine.memory_bytes for side in sides]
    tools = dict.fromkeys(tool for side in sides for tool in side.tools)
    rows = [
        ("Source", [side.name for side in sides]),
        ("Commit", [side.commit for side in sides]),
        ("Machine", [str(side.machine) for side in sides]),
        ("System", [side.machine.system for side in sides]),
        ("Memory", [format_bytes(size) if size else "" for size in memory]),
        ("Governor", [", ".join(side.machine.governors) for side in sides]),
        *((tool, [side.tools.get(tool, "") for side in sides]) for tool in tools),
    ]
    return [(label, values) for label, values in rows if any(values)]
