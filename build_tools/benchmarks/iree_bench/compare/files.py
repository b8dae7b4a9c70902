"""Comparing two result files, which were measured at different times.

Within a run the launches agree better than two runs do. So each interval is widened by the
drift: what cases that did not change show between the runs, or else a default.
"""

import math
import statistics
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from iree_bench.compare import comparison
from iree_bench.compare.comparison import CaseComparison, Comparison, Side
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.compare.intervals import SUITE_ERROR_RATE, Estimate, t_quantile, unpaired_estimate
from iree_bench.compare.notes import notes_on
from iree_bench.compare.request import DEFAULT_THRESHOLDS, Request
from iree_bench.compare.untimed import ABSENT, State, fail_if_nothing_works, verdict_without_timing
from iree_bench.errors import InputError
from iree_bench.run.devices.machine import differences
from iree_bench.run.results import CaseResult, Results, read_results
from iree_bench.text import count

DEFAULT_DRIFT = 0.10
_MIN_DRIFT = 0.02
# Fewer unchanged cases than this can only raise the drift above its default, not lower it.
_ENOUGH_CONTROLS = 5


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

    cases = []
    for case_id in ids:
        sides = base_cases.get(case_id), new_cases.get(case_id)
        states = [
            State(s.status, s.reason if s.status != "ok" else "") if s else ABSENT for s in sides
        ]
        case = verdict_without_timing(case_id, *states)
        statuses = {state.status for state in states}
        is_same = statuses == {"skipped"} or (statuses == {"ok"} and not request.measure_identical)
        if is_same and _is_identical(base_cases[case_id], new_cases[case_id]):
            case = CaseComparison(id=case_id, verdict="identical", ratio=1.0)
        elif unlike and statuses == {"ok", "skipped"}:
            case = CaseComparison(id=case_id, verdict="inconclusive", reason="The machines differ.")
        elif case is None:
            threshold = thresholds.time.get(case_id, DEFAULT_THRESHOLDS["separate runs"])
            case = _by_time(*timed[case_id], threshold, drift, error_rate, bool(unlike))
        cases.append(case)

    cases = [
        msgspec.structs.replace(case, base_static=old and old.static, new_static=now and now.static)
        for case in fail_if_nothing_works(cases)
        for old, now in [(base_cases.get(case.id), new_cases.get(case.id))]
    ]
    machine_note = f"The machines differ ({'; '.join(unlike)}), so times cannot decide a verdict."
    base_side, new_side = Side.of_run(str(base_path), base), Side.of_run(str(new_path), new)
    return Comparison(
        format=comparison.FORMAT,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        base=base_side,
        new=new_side,
        notes=[machine_note if unlike else drift_note, *notes_on(base_side, new_side, cases)],
        cases=[thresholds.gate_static_figures(case) for case in cases],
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
    threshold: float,
    drift: float,
    error_rate: float,
    machines_differ: bool,
) -> CaseComparison:
    within_runs = unpaired_estimate(base.samples_ms, new.samples_ms, error_rate)
    estimate = Estimate(within_runs.centre, within_runs.half_width + drift)
    verdict, reason = estimate.verdict(threshold), ""
    if machines_differ:
        verdict, reason = "inconclusive", "The machines differ."
    elif within_runs.half_width == math.inf:
        reason = "One sample says nothing of the noise. Run with --samples 5."
    elif verdict == "inconclusive":
        reason = f"The interval reaches across the threshold of {threshold * 100:g}%."
    base_ms, new_ms = (statistics.geometric_mean(side.samples_ms) for side in (base, new))
    blamed = blame_dispatches(base.dispatches_ms, new.dispatches_ms, base_ms, new_ms)
    return CaseComparison(
        id=new.id,
        verdict=verdict,
        reason=reason,
        ratio=estimate.ratio,
        interval=estimate.interval,
        threshold=threshold,
        method="separate runs",
        base_ms=base_ms,
        new_ms=new_ms,
        base_samples_ms=base.samples_ms,
        new_samples_ms=new.samples_ms,
        dispatches=blamed if verdict == "regressed" else [],
    )
