"""Running the cases of a tree, one after another, on any device."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.files import is_stream
from iree_bench.results import runs as results_file
from iree_bench.results.machine import differences
from iree_bench.results.runs import CaseResult, Fingerprint, ResultCode, Results
from iree_bench.run.cases import Case, CaseError, load_case, static_figures
from iree_bench.run.caveats import caveats_of, spare_cores
from iree_bench.run.profiles import peak_device_bytes
from iree_bench.run.provenance import machine_of, tool_versions
from iree_bench.run.staged import Schedule, StagedCase, check_can_run, schedule_for
from iree_bench.run.station import Station
from iree_bench.toolchain.runtime import MissingToolError
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree

# Saving rewrites the whole file. This keeps it a small share of the run, however many cases.
_WORK_PER_SAVE = 50


@dataclass(frozen=True)
class RunOptions:
    samples: int = 5
    min_time_s: float = 0.3
    timeout_s: float = 300.0
    dispatch_times: bool = False
    keep_going: bool = True  # After a case has failed.
    shard: str = ""
    # Takes a case's samples, in place of one launch for each of `samples`.
    sampler: Callable[[StagedCase, Schedule], list[float]] | None = None


def code_of(record: CaseRecord, error: CaseError) -> ResultCode:
    if record.state != "built":
        return "build-failed" if record.state == "failed" else "expected-failure"
    return "unfit-device" if error.status == "skipped" else "run-failed"


class Run:
    """Results are saved to `output` as they come, and when anything ends the run."""

    def __init__(
        self, tree: Tree, station: Station, options: RunOptions, output: Path, commit: str
    ) -> None:
        self._tree = tree
        self._station = station
        self._options = options
        self._output = output
        self._header = Results(
            format=results_file.FORMAT,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            commit=commit,
            shard=options.shard,
            tools=tool_versions(tree, station.runtime),
            cases=[],
        )
        self._done: dict[str, CaseResult] = {}
        self._runnable: list[Case] = []
        self._next_save = 0.0
        self.lacks_a_tool = False
        self.pending: list[tuple[CaseRecord, Case]] = []

    def select(self, records: Iterable[CaseRecord], earlier: Results | None = None) -> None:
        """Set aside the cases that cannot run here, and those that `earlier` has measured."""
        if earlier and (unlike := differences(earlier.machine, self._station.device.machine)):
            only_governor = all("governor" in fact for fact in unlike)
            remedy = "Give --pin-cpu-freq as that run did, or choose" if only_governor else "Choose"
            raise InputError(
                f"{self._output} is from another machine ({'; '.join(unlike)}), so it cannot be "
                f"resumed here. {remedy} another file."
            )
        self._station.check_architecture()
        before = {case.id: case for case in earlier.cases} if earlier else {}
        chosen = {record.id for record in records}
        # What an earlier run measured under another filter stays too, for as long as it holds.
        for record in sorted(self._tree.cases, key=lambda record: record.id):
            if record.id in chosen or record.id in before:
                self._select(record, before.get(record.id), record.id in chosen)

    def _select(self, record: CaseRecord, before: CaseResult | None, is_chosen: bool) -> None:
        case = None
        try:
            case = load_case(self._tree, record)
            check_can_run(case, self._station)
            fingerprint = self._fingerprint(case)
        except CaseError as error:
            self._done[record.id] = self._unmeasured(record, error, case)
            return
        if before and before.fingerprint == fingerprint:
            wants_more = self._options.dispatch_times and not before.dispatches_ms
            if not is_chosen or (before.status == "ok" and not wants_more):
                self._done[record.id] = before
        if is_chosen:
            self._runnable.append(case)
            if record.id not in self._done:
                self.pending.append((record, case))

    def measure_all(self, on_result: Callable[[CaseResult], None]) -> Results:
        # An earlier run's file is worth more than one that says only what is still to do.
        has_news = not self.pending or not self._output.exists()
        try:
            while self.pending:
                record, case = self.pending[0]
                self._done[case.id] = self._measure(record, case)
                self.pending.pop(0)
                has_news = True
                if time.monotonic() >= self._next_save and not is_stream(self._output):
                    self._save()
                on_result(self._done[case.id])
                if self._done[case.id].status != "ok" and not self._options.keep_going:
                    break
        finally:
            if has_news:
                self._save()
        return self.results()

    def results(self) -> Results:
        """What is known so far."""
        return msgspec.structs.replace(
            self._header,
            machine=machine_of(self._station),
            complete=not self.pending,
            cases=sorted(self._done.values(), key=lambda case: case.id),
        )

    def measured(self) -> list[tuple[Case, CaseResult]]:
        """The selected cases that have a time, from this run or from the one it resumes."""
        pairs = ((case, self._done.get(case.id)) for case in self._runnable)
        return [(case, result) for case, result in pairs if result and result.status == "ok"]

    def _fingerprint(self, case: Case) -> Fingerprint:
        try:
            return case.fingerprint(self._station.runtime)
        except MissingToolError as error:  # The cases that name other tools can still run.
            self.lacks_a_tool = True
            raise CaseError(str(error)) from error

    def _measure(self, record: CaseRecord, case: Case) -> CaseResult:
        options, static = self._options, static_figures(self._tree, record)
        fingerprint = case.fingerprint(self._station.runtime)
        try:
            staged = StagedCase(case, self._station, options.timeout_s)
            trial = staged.try_out()
            conditions = self._station.device.settle()
            schedule = schedule_for(trial.call.wall_ms, options.min_time_s)
            spare = spare_cores(staged)
            samples = (options.sampler or self._sample)(staged, schedule)
            caveats = caveats_of(staged, trial, [spare, spare_cores(staged)])
            has_dispatches = options.dispatch_times and staged.times_itself
            dispatches = staged.dispatch_times(schedule) if has_dispatches else {}
        except CaseError as error:
            return self._unmeasured(record, error, case)
        return CaseResult(
            id=case.id,
            status="ok",
            caveats=caveats,
            samples_ms=samples,
            timed="function" if staged.times_itself else "process",
            iterations=schedule.timed_iterations if staged.times_itself else 1,
            cores=staged.cores,
            verification=trial.verification,
            peak_memory_bytes=trial.peak_memory_bytes,
            peak_device_bytes=peak_device_bytes(staged, trial, static),
            dispatches_ms=dispatches,
            conditions=conditions,
            fingerprint=fingerprint,
            static=static,
        )

    def _sample(self, staged: StagedCase, schedule: Schedule) -> list[float]:
        return [staged.sample(schedule).wall_ms for _ in range(self._options.samples)]

    def _unmeasured(self, record: CaseRecord, error: CaseError, case: Case | None) -> CaseResult:
        fingerprint = None
        with suppress(MissingToolError):
            fingerprint = case.fingerprint(self._station.runtime) if case else None
        return CaseResult(
            id=record.id,
            status=error.status,
            reason=str(error),
            code=code_of(record, error),
            verification=error.verification,
            fingerprint=fingerprint,
            static=static_figures(self._tree, record),
        )

    def _save(self) -> None:
        started = time.monotonic()
        results_file.write_results(self._output, self.results())
        self._next_save = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)
