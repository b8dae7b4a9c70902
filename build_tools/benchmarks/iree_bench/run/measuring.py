"""All that `run` finds out about one case."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from iree_bench.results.runs import CaseResult, Invocation, StaticFigures
from iree_bench.run.versus import time_against
from iree_bench.timing.cases import CaseError
from iree_bench.timing.caveats import caveats_of, spare_cores
from iree_bench.timing.latency import measure_latency, measure_start_up
from iree_bench.timing.profiles import dispatch_times, peak_device_bytes
from iree_bench.timing.staged import Schedule, StagedCase, Trial, schedule_for
from iree_bench.timing.timer import EntrantError
from iree_bench.toolchain.engines import ENGINES

Tried = tuple[StagedCase, Trial]


@dataclass(frozen=True)
class RunOptions:
    samples: int = 5
    min_time_s: float = 0.3
    timeout_s: float = 300.0
    dispatch_times: bool = False
    keep_going: bool = True  # After a case has failed.
    shard: str = ""
    # Takes a case's samples, in place of all the launches that would time it.
    sampler: Callable[[StagedCase, Schedule], list[float]] | None = None
    time_wrong_answers: bool = False
    invocation: Invocation | None = None  # To record in the results.


def measure_alone(tried: Tried, options: RunOptions, static: StaticFigures | None) -> CaseResult:
    staged, trial = tried
    conditions = staged.station.device.settle()
    schedule = schedule_for(trial.call.wall_ms, options.min_time_s)
    spare, latency, start_up = spare_cores(staged), None, None
    if options.sampler:
        samples = options.sampler(staged, schedule)
    else:
        samples = [staged.sample(schedule).wall_ms for _ in range(options.samples)]
    if staged.times_itself and not options.sampler:
        latency = measure_latency(staged, min(samples), options.samples * options.min_time_s)
        start_up = measure_start_up(staged)
    return CaseResult(
        id=staged.case.id,
        status="failed" if trial.wrong_answer else "ok",
        reason=trial.wrong_answer,
        code="run-failed" if trial.wrong_answer else "",
        caveats=caveats_of(staged, trial, [spare, spare_cores(staged)]),
        samples_ms=samples,
        timed="function" if staged.times_itself else "process",
        iterations=schedule.timed_iterations if staged.times_itself else 1,
        latency_ms=latency,
        startup_ms=start_up,
        cores=staged.cores,
        verification=trial.verification,
        peak_memory_bytes=trial.peak_memory_bytes,
        peak_device_bytes=peak_device_bytes(staged, trial, static),
        dispatches_ms=dispatch_times(staged, schedule) if options.dispatch_times else {},
        conditions=conditions,
        settings=_settings_of(staged),
    )


def with_ratios(
    result: CaseResult, ours: Tried, baseline: Tried | None, plain: Tried | None
) -> CaseResult:
    """If the other case fails now, ours keeps its own time and says why it has no ratio."""
    ratios, caveats = [], dict(result.caveats)
    for theirs in (baseline, plain):
        try:
            ratios.append(
                theirs and time_against([ours[0], theirs[0]], [ours[1].call, theirs[1].call])
            )
        except EntrantError as error:
            if error.position == 0 or theirs is None:
                raise CaseError(str(error), error.status) from error
            caveats["no-ratio"] = f"{theirs[0].case.id} failed while the two were timed: {error}"
            ratios.append(None)
    return replace(result, versus=ratios[0], versus_plain=ratios[1], caveats=caveats)


def _settings_of(staged: StagedCase) -> str:
    if not staged.case.is_baseline:
        return ""
    engine = ENGINES[staged.case.engine]
    return f"{engine.title} {engine.installed_version()} ({engine.settings})"
