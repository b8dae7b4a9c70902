"""A comparison for the terminal, for a pull request, and as JUnit XML."""

from functools import partial
from itertools import islice

from iree_bench.compare.comparison import CaseComparison, Comparison
from iree_bench.report.commands import after_regression
from iree_bench.report.rendering import render
from iree_bench.report.static_changes import remarks_about, static_changes
from iree_bench.report.summary import OUTCOME_WORDS, remarks_on
from iree_bench.text import count, tally

# GitHub refuses a comment of more than 65,536 characters. Bytes are the safer count.
MAX_MARKDOWN_BYTES = 65_000
_MAX_TERMINAL_CASES = 100
_MAX_MARKDOWN_CASES = 500
_MAX_MARKDOWN_COMMANDS = 5


def headline(comparison: Comparison) -> str:
    outcome = "failed" if comparison.fails_only_by_strict else comparison.outcome
    verdicts = f"{OUTCOME_WORDS[outcome]}: {tally(comparison.counts)}"
    remarks = " ".join(remarks_on(comparison))
    return f"{verdicts}. {remarks}" if remarks else verdicts


def render_terminal(comparison: Comparison) -> str:
    return _render("comparison.txt.j2", comparison, _remarkable(comparison), _MAX_TERMINAL_CASES)


def render_markdown(comparison: Comparison) -> str:
    """The worst cases come first, and as many as fit."""
    cases, limit = _remarkable(comparison), _MAX_MARKDOWN_CASES
    while True:
        text = _render("comparison.md.j2", comparison, cases, limit)
        if len(text.encode()) <= MAX_MARKDOWN_BYTES or not limit:
            return text
        limit = min(limit, len(cases)) * 4 // 5


def render_junit(comparison: Comparison) -> str:
    return _render("comparison.xml.j2", comparison, comparison.worst_first(), len(comparison.cases))


def _remarkable(comparison: Comparison) -> list[CaseComparison]:
    cases = comparison.worst_first()
    return [case for case in cases if case.verdict != "identical" or static_changes(case)]


def _render(template: str, comparison: Comparison, cases: list[CaseComparison], limit: int) -> str:
    left_out = len(cases) - limit
    commands = partial(after_regression, comparison)
    next_lines = (command.line for case in cases[:limit] for command in commands(case))
    return render(
        template,
        comparison=comparison,
        headline=headline(comparison),
        cases=cases[:limit],
        left_out=count(left_out, "more case") if left_out > 0 else "",
        static_changes=static_changes,
        remarks=remarks_about,
        commands=commands,
        next_lines=list(islice(next_lines, _MAX_MARKDOWN_COMMANDS)),
    )
