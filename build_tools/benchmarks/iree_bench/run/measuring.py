"""All that `run` finds out about the cases of one model, which it times together."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from iree_bench.results.runs import CaseResult, Invocation, Versus
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S, Entrant
from iree_bench.timing.cases import CaseError
from iree_bench.timing.caveats import caveats_of, spare_cores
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


def measure_together(
    entrants: Sequence[Entrant], partners: Mapping[str, Sequence[str]], options: RunOptions
) -> dict[str, CaseResult | CaseError]:
    """By id. `partners` are the ids of each one's baseline and plain case."""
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


def _timed(
    entrants: list[Entrant], partners: Mapping[str, Sequence[str]], options: RunOptions
) -> list[CaseResult]:
    rounds = max(options.samples, _FEWEST_FOR_A_RATIO) if entrants[1:] else options.samples
    rule = UntilPrecise(_ERROR_RATE, _SECONDS_FOR_A_CASE * len(entrants), rounds)
    timer = partial(Timer, launch_s=options.min_time_s)
    contest = hold_contest(entrants, rule, METRICS["latency"]._replace(reader=timer))
    assert isinstance(contest.reader, Timer)
    results = []
    for at, (entrant, schedule) in enumerate(
        zip(entrants, contest.reader.schedules(), strict=True)
    ):
        versus, versus_plain = (
            _versus(contest, entrants, at, i) for i in partners[entrant.case.id]
        )
        with blaming(at):
            result = _result(entrant, contest.readings[at], schedule, options)
            result = _with_latency(result, entrant, options)
        caveats = contest.caveats[at] | result.caveats
        ratios = {"versus": versus, "versus_plain": versus_plain}
        results.append(replace(result, caveats=caveats, conditions=contest.conditions, **ratios))
    return results


def _sampled(entrants: list[Entrant], options: RunOptions) -> list[CaseResult]:
    (entrant,), sample = entrants, options.sampler
    assert sample
    conditions, spare = entrant.station.device.settle(), spare_cores(entrant.staged)
    schedule = schedule_for(entrant.trial.call.wall_ms, options.min_time_s)
    with blaming(0):
        result = _result(entrant, sample(entrant.staged, schedule), schedule, options)
    return [replace(result, conditions=conditions, caveats=caveats_of(entrant, [spare]))]


def _versus(contest: Contest, entrants: list[Entrant], ours: int, other_id: str) -> Versus | None:
    for theirs, other in enumerate(entrants):
        if other.case.id == other_id and not other.trial.wrong_answer:
            estimate = contest.quotient(ours, theirs, _ERROR_RATE)
            name = ENGINES[other.case.engine].title if other.case.is_baseline else _PLAIN
            return Versus(other_id, estimate.ratio, estimate.interval, name)
    return None


def _result(
    entrant: Entrant, samples: list[float], schedule: Schedule, options: RunOptions
) -> CaseResult:
    staged, trial, time_ms = entrant.staged, entrant.trial, statistics.median(samples)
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
        dispatches_ms=dispatch_times([entrant], [time_ms])[0] if options.dispatch_times else {},
        settings=_settings_of(staged),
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
        startup_ms=measure_start_up(entrant.staged),
        caveats={"percentiles": why} if why else {},
    )


def _settings_of(staged: StagedCase) -> str:
    if not staged.case.is_baseline:
        return ""
    engine = ENGINES[staged.case.engine]
    return f"{engine.title} {engine.installed_version()} ({engine.settings})"
