"""The page of one run."""

from collections import Counter
from collections.abc import Sequence

from iree_bench.compare.comparison import Side
from iree_bench.report.cases_page import about_unknown_trees, render_cases_page
from iree_bench.report.commands import Command, reduce_command, run_again
from iree_bench.report.fastest import Placing, answer_of, name_of, placings_of
from iree_bench.report.frame import Opening, format_moment
from iree_bench.report.next_steps import after_lost_run
from iree_bench.report.ratios import (
    fairness,
    geometric_means,
    identical_variants,
    ranking_of,
    ratios_of,
)
from iree_bench.report.run_table import UNFINISHED, tally_of_statuses
from iree_bench.report.units import format_ms
from iree_bench.results.runs import CaseResult, Results, Status
from iree_bench.text import count
from iree_bench.tree.manifest import IREE

_STATUSES_WORST_FIRST: tuple[Status, ...] = ("failed", "timeout", "ok", "skipped")


def render_run_page(name: str, results: Results) -> str:
    cases = sorted(results.cases, key=lambda c: (_STATUSES_WORST_FIRST.index(c.status), c.id))
    placings, identical = placings_of(cases), identical_variants(cases)
    plain = {_plain_id(case) for case in cases}
    added = [
        {
            "ratios": ratios_of(case, is_identical=case.id in identical),
            "ranking": ranking_of(case),
            "fastest": next(iter(case.rivals), None),
            "identical": case.id in identical,
            "tag": "plain" if case.id in plain else _tag(case),
            "command": run_again(results.invocation, case),
        }
        for case in cases
    ]
    return render_cases_page(
        _opening(results, cases, placings),
        template="run.html.j2",
        scripts=["figures", "run"],
        placings=placings if placings[1:] else [],
        means=geometric_means(cases),
        footnotes=[*fairness(cases), *about_unknown_trees([results])],
        sides={"Run": Side.of_run(name, results)},
        dirty=[results.dirty],
        counts=Counter(case.status for case in cases).items(),
        data={"cases": cases, "added": added},
    )


def _opening(results: Results, cases: Sequence[CaseResult], placings: Sequence[Placing]) -> Opening:
    timed = [case for case in cases if case.status == "ok"]
    broken = [case for case in cases if case.fails_its_run]
    answer, lead = answer_of(placings), ""
    if placings and not placings[1:]:
        lead = " ".join(placings[0].notes)
    elif len(timed) == 1:
        answer = f"{name_of(timed[0])} takes {format_ms(timed[0].median_ms)}"
    opening = Opening(
        "run",
        answer or f"{count(len(timed), 'case')} measured",
        "plain" if results.complete and timed else "unsure",
        lead=lead,
        commands=_next_commands(results, broken),
        summary=[tally_of_statuses(results), format_moment(results.created)],
        notes=[] if results.complete else [UNFINISHED],
    )
    if not broken:
        return opening
    failure = f"{len(broken):,} of {count(len(cases), 'case')} failed"
    return opening._replace(answer=failure, tone="bad", lead=f"{answer}. {lead}" if answer else "")


def _next_commands(results: Results, broken: Sequence[CaseResult]) -> list[Command]:
    """A run that works, and loses to no baseline, needs none."""
    invocation = results.invocation
    if broken and invocation.is_model:
        return [reduce_command(invocation)]
    if broken:
        return [Command("Run the first failure again", run_again(invocation, broken[0]))]
    return after_lost_run(results, invocation)


def _plain_id(case: CaseResult) -> str:
    return case.versus_plain.id if case.versus_plain else case.facts.plain if case.facts else ""


def _tag(case: CaseResult) -> str:
    return "baseline" if case.engine != IREE else "variant" if _plain_id(case) else ""
