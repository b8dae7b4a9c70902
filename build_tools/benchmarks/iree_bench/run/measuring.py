"""All that `run` finds out about the cases of one model, which it times together."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from iree_bench.devices.station import Station
from iree_bench.results.intervals import Estimate
from iree_bench.results.runs import CaseResult, Invocation, Versus
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S, Entrant, admit
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.caveats import caveats_of, spare_cores, unlike_work
from iree_bench.timing.contest import Contest, hold_contest
from iree_bench.timing.latency import measure_latency, measure_start_up, why_p50_differs
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.profiles import dispatch_times, peak_device_bytes
from iree_bench.timing.readers import EntrantError, blaming
from iree_bench.timing.schedules import Schedule, schedule_for
from iree_bench.timing.staged import StagedCase
from iree_bench.timing.stop_rules import UntilPrecise
from iree_bench.timing.timer import Timer
from iree_bench.toolchain.engines import ENGINES

_PLAIN = "the plain case"
_ERROR_RATE = 0.05
_FEWEST_FOR_A_RATIO = 4
_SECONDS_FOR_A_CASE = 2.0

# By a case's id, the ids of those that it has a ratio to.
Partners = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class RunOptions:
    samples: int = 5
    min_time_s: float = 0.3
    timeout_s: float = DEFAULT_TIMEOUT_S
    dispatch_times: bool = False
    keep_going: bool = True  # After a case has failed.
    shard: str = ""
    # Takes a case's samples, in place of all the launches that would time it.
    sampler: Callable[[StagedCase, Schedule], list[float]] | None = None
    time_wrong_answers: bool = False
    invocation: Invocation | None = None  # To record in the results.


def admit_and_measure(
    cases: Sequence[Case], station: Station, partners: Partners, options: RunOptions
) -> dict[str, CaseResult | CaseError]:
    """By id. IREE's cases come first: a baseline follows the first that is compared with it."""
    entrants, refused = list[Entrant](), dict[str, CaseError]()
    wrong_too = options.time_wrong_answers
    try:
        for case in cases:
            leader = next((e for e in entrants if case.id in partners[e.case.id]), None)
            try:
                if case.is_baseline and not leader and any(case.id in partners[i] for i in refused):
                    raise CaseError("IREE's case failed, so there is nothing to compare", "skipped")
                entrants.append(
                    admit(case, station, options.timeout_s, even_if_wrong=wrong_too, beside=leader)
                )
            except CaseError as error:
                refused[case.id] = error
        return measure_together(entrants, partners, options) | refused
    finally:
        station.device.end_residents()


def measure_together(
    entrants: Sequence[Entrant], partners: Partners, options: RunOptions
) -> dict[str, CaseResult | CaseError]:
    """By id. One that fails is left out, and the others start again."""
    left, failed = list(entrants), dict[str, CaseResult | CaseError]()
    while left:
        try:
            results = (
                _sampled(left, options) if options.sampler else _timed(left, partners, options)
            )
        except EntrantError as error:
            failed[left.pop(error.position).case.id] = error
            continue
        for result in results:
            for other in failed.keys() & set(partners[result.id]):
                why = f"{other} failed while the two were timed: {failed[other]}"
                result.caveats["no-ratio"] = why
        return failed | {result.id: result for result in results}
    return failed


def _timed(entrants: list[Entrant], partners: Partners, options: RunOptions) -> list[CaseResult]:
    rounds = max(options.samples, _FEWEST_FOR_A_RATIO) if entrants[1:] else options.samples
    rule = UntilPrecise(_ERROR_RATE, _SECONDS_FOR_A_CASE * len(entrants), rounds)
    timer = partial(Timer, launch_s=options.min_time_s)
    contest = hold_contest(entrants, rule, METRICS["latency"]._replace(reader=timer))
    assert isinstance(contest.reader, Timer)
    results = []
    for at, (entrant, schedule) in enumerate(
        zip(entrants, contest.reader.schedules(), strict=True)
    ):
        with blaming(at):
            result = _result(entrant, contest.readings[at], schedule, options)
            result = _with_latency(result, entrant, options)
        caveats = contest.caveats[at] | result.caveats
        result = replace(result, caveats=caveats, conditions=contest.conditions)
        results.append(_with_ratios(result, contest, entrants, partners[result.id]))
    return results


def _sampled(entrants: list[Entrant], options: RunOptions) -> list[CaseResult]:
    (entrant,), sample = entrants, options.sampler
    assert sample
    conditions, spare = entrant.station.device.settle(), spare_cores(entrant.staged)
    schedule = schedule_for(entrant.trial.call.wall_ms, options.min_time_s)
    with blaming(0):
        result = _result(entrant, sample(entrant.staged, schedule), schedule, options)
    return [replace(result, conditions=conditions, caveats=caveats_of(entrant, [spare]))]


def _with_ratios(
    result: CaseResult, contest: Contest, entrants: list[Entrant], partners: Sequence[str]
) -> CaseResult:
    positions = {entrant.case.id: at for at, entrant in enumerate(entrants)}
    ours, rivals, plain = positions[result.id], [], None
    for theirs in (positions[other] for other in partners if other in positions):
        other = entrants[theirs]
        if other.trial.wrong_answer:
            continue
        versus = versus_of(contest.quotient(ours, theirs, _ERROR_RATE), entrants[ours], other)
        if other.case.is_baseline:
            rivals.append(versus)
        else:
            plain = versus
    return replace(result, versus=next(iter(rivals), None), versus_all=rivals, versus_plain=plain)


def versus_of(estimate: Estimate, ours: Entrant, theirs: Entrant) -> Versus:
    name = ENGINES[theirs.case.engine].title if theirs.case.is_baseline else _PLAIN
    return Versus(
        theirs.case.id, estimate.ratio, estimate.interval, name, unlike_work(ours, theirs)
    )


def _result(
    entrant: Entrant, samples: list[float], schedule: Schedule, options: RunOptions
) -> CaseResult:
    staged, trial, time_ms = entrant.staged, entrant.trial, statistics.median(samples)
    is_profiled = options.dispatch_times and not entrant.case.is_baseline
    return CaseResult(
        id=entrant.case.id,
        status="failed" if trial.wrong_answer else "ok",
        reason=trial.wrong_answer,
        code="run-failed" if trial.wrong_answer else "",
        samples_ms=samples,
        timed="function" if staged.times_itself else "process",
        iterations=schedule.timed_iterations if staged.times_itself else 1,
        cores=staged.cores,
        verification=trial.verification,
        peak_memory_bytes=trial.peak_memory_bytes,
        peak_device_bytes=peak_device_bytes(entrant),
        dispatches_ms=dispatch_times([entrant], [time_ms])[0] if is_profiled else {},
        settings=entrant.case.settings,
        compile_ms=compile_s * 1000 if (compile_s := trial.told.get("compile_s")) else None,
    )


def _with_latency(result: CaseResult, entrant: Entrant, options: RunOptions) -> CaseResult:
    if not entrant.staged.times_itself:
        return result
    latency = measure_latency(
        entrant.staged, result.median_ms, options.samples * options.min_time_s
    )
    why = why_p50_differs(latency, result.median_ms)
    return replace(
        result,
        latency_ms=latency,
        startup_ms=measure_start_up(entrant.staged, entrant.trial.start_ups_ms),
        caveats={"percentiles": why} if why else {},
    )
