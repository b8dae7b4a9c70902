"""Many runs in order, and what became of each case in them."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from iree_bench.compare.trend_steps import MIN_RUNS_A_SIDE, Course, course_of
from iree_bench.compare.trend_steps import Step as Step
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.results.machine import Machine, differences
from iree_bench.results.runs import CaseResult, Results
from iree_bench.text import count, some_of

RUNS_FOR_A_STEP = 2 * MIN_RUNS_A_SIDE
# Setting spikes aside makes the rest look calmer, and so adds some false steps.
_PAGE_ERROR_RATE = SUITE_ERROR_RATE / 2
# A machine is out of use once it has been away for this many of its longest pauses.
_PAUSES_AWAY = 2


class TrendRun(NamedTuple):
    name: str
    results: Results
    machine: int  # Runs on like machines share a number. The first is 0.


class CaseTrend(NamedTuple):
    id: str
    results: list[CaseResult | None]  # One for each run.
    steps: list[Step]  # One that several machines saw is here once.
    standing: float = 1.0  # As in a `Course`, on the machine where it is worst.
    recent: Step | None = None
    latest: Sequence[int] = ()  # Its last attempt on each machine that still runs it.
    stopped: int | None = None  # The run since which none does.
    has_enough_runs: bool = True  # To find a step in.


class Trend(NamedTuple):
    runs: list[TrendRun]
    cases: list[CaseTrend]
    notes: list[str]


def build_trend(named_results: Mapping[str, Results]) -> Trend:
    names, notes = _in_order(named_results)
    machines: list[Machine] = []
    runs = [
        TrendRun(name, named_results[name], _machine_number(named_results[name].machine, machines))
        for name in names
    ]
    by_case: dict[str, list[CaseResult | None]] = {}
    series: dict[str, dict[int, dict[int, float]]] = {}
    for position, run in enumerate(runs):
        for case in run.results.cases:
            if case.id not in by_case:
                by_case[case.id], series[case.id] = [None] * len(runs), {}
            by_case[case.id][position] = case
            if case.status == "ok":
                series[case.id].setdefault(run.machine, {})[position] = case.median_ms

    error_rate = _PAGE_ERROR_RATE / max(1, sum(map(len, series.values())))
    in_use = _machines_in_use(runs)
    cases = [
        _case_trend(case_id, results, series[case_id], runs, in_use, error_rate)
        for case_id, results in sorted(by_case.items())
    ]

    if machines[1:]:
        notes.append(
            f"The machines differ ({'; '.join(differences(*machines[:2]))}). Steps are sought "
            "among the runs of each machine, so a change of machine is never one."
        )
    if not any(case.has_enough_runs for case in cases):
        notes.append(
            f"Finding a step takes {RUNS_FOR_A_STEP} runs of a case on one machine, and no "
            "case has that many. For two runs, use iree-bench compare."
        )
    if unfinished := [run.name for run in runs if not run.results.complete]:
        notes.append(f"These runs did not finish, and leave gaps: {some_of(unfinished)}.")
    return Trend(runs, cases, notes)


def find_steps(times_ms: Mapping[int, float], error_rate: float) -> list[Step]:
    """`times_ms` maps the positions of runs, in order, to a case's time in each."""
    return course_of(times_ms, error_rate).steps


def _case_trend(
    case_id: str,
    results: list[CaseResult | None],
    series: Mapping[int, Mapping[int, float]],
    runs: list[TrendRun],
    in_use: set[int],
    error_rate: float,
) -> CaseTrend:
    courses = {machine: course_of(times, error_rate) for machine, times in series.items()}
    latest, stopped = _presence(results, runs, in_use)
    # A change of machine does not mend a regression, so those out of use count too.
    standings = [course.standing for course in courses.values() if course.standing != 1]
    recent = filter(None, (courses[machine].recent for machine in courses.keys() & in_use))
    return CaseTrend(
        case_id,
        results,
        _once_each(list(courses.values())),
        max(standings, default=1.0),
        max(recent, key=lambda step: step.ratio, default=None),
        latest,
        stopped,
        any(len(times) >= RUNS_FOR_A_STEP for times in series.values()),
    )


def _presence(
    results: list[CaseResult | None], runs: list[TrendRun], in_use: set[int]
) -> tuple[list[int], int | None]:
    """A case's `latest` and `stopped`. A machine that never ran it has no say."""
    attempts: dict[int, int] = {}
    last_attempt, drops = -1, [-1]
    for position, (run, result) in enumerate(zip(runs, results, strict=True)):
        # A part of a run says nothing of the cases that it lacks.
        is_whole = run.results.complete and not run.results.shard
        if result and result.status != "skipped":
            attempts[run.machine] = last_attempt = position
        elif run.machine in attempts and (result or is_whole):
            del attempts[run.machine]
            drops.append(position)
    latest = sorted(at for machine, at in attempts.items() if machine in in_use and at > drops[-1])
    if latest or last_attempt < 0:
        return latest, None
    return [], next((drop for drop in drops if drop > last_attempt), last_attempt + 1)


def _once_each(courses: Sequence[Course]) -> list[Step]:
    """Where machines saw a step the same way at the same time, the narrowest range stands."""

    def is_same(one: Step, other: Step) -> bool:
        overlap = max(one.span[0], other.span[0]) < min(one.span[1], other.span[1])
        return overlap and (one.ratio > 1) == (other.ratio > 1)

    seen = [(step, number) for number, course in enumerate(courses) for step in course.steps]
    kept: list[tuple[Step, set[int]]] = []
    for step, number in sorted(seen, key=lambda each: each[0].span[1] - each[0].span[0]):
        twin = next((by for other, by in kept if number not in by and is_same(step, other)), None)
        if twin:
            twin.add(number)
        else:
            kept.append((step, {number}))
    return sorted((step for step, _ in kept), key=lambda step: step.first_after)


def _in_order(named_results: Mapping[str, Results]) -> tuple[list[str], list[str]]:
    """The names from the oldest commit on, and a note if the dates cannot tell."""
    landed = {
        results.commit: date
        for results in named_results.values()
        if results.commit and (date := _moment(results.commit_date))
    }
    made: dict[str, datetime] = {}
    first_run: dict[str, datetime] = {}
    for name, results in named_results.items():
        if not (date := _moment(results.created) or landed.get(results.commit)):
            return list(named_results), [f"{name} has no date, so the runs are in the order given."]
        made[name] = date
        first_run[results.commit] = min(date, first_run.get(results.commit, date))

    def place(name: str) -> tuple[datetime, ...]:
        commit = named_results[name].commit
        if commit not in landed:
            return (made[name],)
        # A rebase gives many commits one date. The runs of each stay together.
        return landed[commit], first_run[commit], made[name]

    unplaced = [name for name, results in named_results.items() if results.commit not in landed]
    note = (
        f"The commit's date is unknown for {count(len(unplaced), 'run')}, so the date of the run "
        f"stands in for it: {some_of(unplaced)}."
    )
    return sorted(made, key=place), [note] if landed and unplaced else []


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        date = datetime.fromisoformat(text)
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    return None


def _machine_number(machine: Machine, known: list[Machine]) -> int:
    """Its place in `known`, to which it is added if it is like none of them."""
    for number, other in enumerate(known):
        if not differences(machine, other):
            return number
    known.append(machine)
    return len(known) - 1


def _machines_in_use(runs: list[TrendRun]) -> set[int]:
    turns: dict[int, list[int]] = {}
    for position, run in enumerate(runs):
        turns.setdefault(run.machine, []).append(position)

    def is_in_use(own: list[int]) -> bool:
        pause = max((b - a for a, b in itertools.pairwise(own)), default=len(turns))
        return len(runs) - 1 - own[-1] <= _PAUSES_AWAY * pause

    return {machine for machine, own in turns.items() if is_in_use(own)}
