"""Comparing two result files, which were measured at different times.

Within a run the launches agree better than two runs do. So each interval is widened by the
drift: what cases that did not change show between the runs, or else a default.
"""

import math
import statistics
from pathlib import Path

from iree_bench.compare.comparison import CaseComparison, Comparison, MetricChange, Side
from iree_bench.compare.concluding import conclude
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.compare.pairs import metric_of
from iree_bench.compare.request import Request
from iree_bench.compare.thresholds import Thresholds
from iree_bench.compare.untimed import ABSENT, OK, Standing, State, verdict_before_timing
from iree_bench.errors import InputError
from iree_bench.results.intervals import SUITE_ERROR_RATE, Estimate, t_quantile, unpaired_estimate
from iree_bench.results.machine import differences
from iree_bench.results.runs import CaseResult, Results, read_results
from iree_bench.text import count
from iree_bench.tree.manifest import IREE

_THRESHOLD = 0.05
DEFAULT_DRIFT = 0.10
_MIN_DRIFT = 0.02
# Fewer unchanged cases than this can only raise the drift above its default, not lower it.
_ENOUGH_CONTROLS = 5
# A file has one reading of a case's memory. Two readings of one case differ by less than this.
_MEMORY_NOISE_BYTES = 1_000_000
_UNLIKE = "The machines differ."


def compare_files(base_path: Path, new_path: Path, request: Request) -> Comparison:
    base, new = _read_complete(base_path), _read_complete(new_path)
    if base.shard != new.shard:
        raise InputError(
            f"{base_path if base.shard else new_path} is shard {base.shard or new.shard} of a run. "
            "Join the shards first, with: iree-bench merge"
        )
    base_cases, new_cases = ({case.id: case for case in side.cases} for side in (base, new))
    ids, thresholds = request.choose(base_cases, new_cases)
    timed = {
        case_id: (case, new_cases[case_id])
        for case_id, case in base_cases.items()
        if case_id in new_cases and case.status == new_cases[case_id].status == "ok"
    }
    error_rate = SUITE_ERROR_RATE / max(1, len(timed.keys() & set(ids)))
    controls = [pair for pair in timed.values() if _is_identical(*pair)]
    drift, drift_note = _drift(request.drift, controls, error_rate)
    unlike = differences(base.machine, new.machine)

    cases, standings = [], {}
    for case_id in ids:
        old, now = standings[case_id] = [
            _standing(side.get(case_id)) for side in (base_cases, new_cases)
        ]
        case = verdict_before_timing(case_id, old, now, measure_identical=request.measure_identical)
        if case is None:
            case = _by_time(*timed[case_id], thresholds, drift, error_rate, bool(unlike))
        elif unlike and case.code == "no-longer-runs":
            case = CaseComparison(
                id=case_id, verdict="inconclusive", code="machines-differ", reason=_UNLIKE
            )
        cases.append(case)

    machine_note = f"The machines differ ({'; '.join(unlike)}), so times cannot decide a verdict."
    sides = Side.of_run(str(base_path), base), Side.of_run(str(new_path), new)
    return conclude(sides, cases, standings, thresholds, [machine_note if unlike else drift_note])


def _standing(case: CaseResult | None) -> Standing:
    if case is None:
        return Standing(ABSENT)
    check, unchecked = case.verification, math.inf if case.status == "ok" else None
    return Standing(
        OK if case.status == "ok" else State(case.status, case.reason, case.code),
        case.fingerprint,
        case.static,
        check.tolerance if check and not check.unchecked else unchecked,
        was_launched=case.code in ("", "run-failed"),
        is_baseline=case.engine != IREE,
    )


def _read_complete(path: Path) -> Results:
    results = read_results(path)
    if not results.complete:
        raise InputError(
            f"{path} is from a run that did not finish, so its missing cases would pass for "
            "removed ones. Finish it with: iree-bench run --resume"
        )
    if all(case.status == "skipped" for case in results.cases):
        raise InputError(f"{path} holds no measurement. Run it on a device that suits its cases.")
    return results


def _is_identical(base: CaseResult, new: CaseResult) -> bool:
    return base.fingerprint is not None and base.fingerprint == new.fingerprint


def _drift(
    given: float | None, controls: list[tuple[CaseResult, CaseResult]], error_rate: float
) -> tuple[float, str]:
    """The drift as a logarithm, and a note that says where it comes from."""
    shifts = [abs(math.log(new.median_ms / base.median_ms)) for base, new in controls]
    if given is not None:
        drift, source = math.log1p(given), "as given"
    elif len(shifts) >= _ENOUGH_CONTROLS:
        spread = math.sqrt(statistics.fmean(shift**2 for shift in shifts))
        drift = max(math.log1p(_MIN_DRIFT), spread * t_quantile(len(shifts), error_rate))
        source = f"from {count(len(shifts), 'case')} that did not change"
    else:
        drift = max([math.log1p(DEFAULT_DRIFT), *shifts])
        origin = "the most that an unchanged case moved" if drift in shifts else "assumed"
        source = f"{origin}; --drift sets it"
    return drift, (
        f"These are separate runs, so each interval allows for a drift of "
        f"{math.expm1(drift):.0%} ({source}). Comparing the two trees is far sharper."
    )


def _by_time(
    base: CaseResult,
    new: CaseResult,
    thresholds: Thresholds,
    drift: float,
    error_rate: float,
    machines_differ: bool,
) -> CaseComparison:
    threshold = thresholds.time.get(new.id, _THRESHOLD)
    within_runs = unpaired_estimate(base.samples_ms, new.samples_ms, error_rate)
    estimate = Estimate(within_runs.centre, within_runs.half_width + drift)
    verdict, reason = estimate.verdict(threshold), ""
    if machines_differ:
        verdict, reason = "inconclusive", _UNLIKE
    elif within_runs.half_width == math.inf:
        reason = "One sample says nothing of the noise. Run with --samples 5."
    elif verdict == "inconclusive" and min(len(base.samples_ms), len(new.samples_ms)) == 2:
        reason = "Two samples say little of the noise. Run with --samples 5."
    elif verdict == "inconclusive":
        reason = f"The interval reaches across the threshold of {threshold * 100:g}%."
    base_ms, new_ms = (statistics.geometric_mean(side.samples_ms) for side in (base, new))
    blamed = blame_dispatches(base.dispatches_ms, new.dispatches_ms, base_ms, new_ms)
    return CaseComparison(
        id=new.id,
        verdict=verdict,
        reason=reason,
        code="machines-differ" if machines_differ else "noisy" if verdict == "inconclusive" else "",
        caveats=base.caveats | new.caveats,
        ratio=estimate.ratio,
        interval=estimate.interval,
        threshold=threshold,
        method="separate runs",
        base_ms=base_ms,
        new_ms=new_ms,
        base_samples_ms=base.samples_ms,
        new_samples_ms=new.samples_ms,
        dispatches=blamed if verdict == "regressed" else [],
        memory=_memory(base, new, None if machines_differ else thresholds.memory.get(new.id)),
        device_memory=metric_of(base.peak_device_bytes, new.peak_device_bytes),
    )


def _memory(base: CaseResult, new: CaseResult, threshold: float | None) -> MetricChange | None:
    change = metric_of(base.peak_memory_bytes, new.peak_memory_bytes)
    if change is None or threshold is None:
        return change
    noise = math.log1p(_MIN_DRIFT + _MEMORY_NOISE_BYTES / max(change.base, change.new))
    estimate = Estimate(math.log(change.new / change.base), noise)
    return MetricChange(change.base, change.new, estimate.interval, estimate.verdict(threshold))
