"""Running the cases of a tree, one after another, on any device."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from iree_bench.devices.station import Station
from iree_bench.errors import InputError
from iree_bench.files import is_stream
from iree_bench.results.machine import differences
from iree_bench.results.runs import (
    CaseResult,
    Fingerprint,
    ResultCode,
    Results,
    Versus,
    write_results,
)
from iree_bench.run.measuring import RunOptions as RunOptions
from iree_bench.run.measuring import Tried, measure_alone, with_ratios
from iree_bench.run.provenance import empty_results, machine_of
from iree_bench.timing.cases import Case, CaseError, load_case, static_figures
from iree_bench.timing.staged import StagedCase, check_can_run
from iree_bench.toolchain.runtime import MissingToolError
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree

# Saving rewrites the whole file. This keeps it a small share of the run, however many cases.
_WORK_PER_SAVE = 50


def partners_of(record: CaseRecord) -> tuple[str, str]:
    """The ids of its baseline and of its plain case. Either may be empty."""
    return (record.facts.baseline, record.facts.plain) if record.facts else ("", "")


def _running_order(record: CaseRecord) -> tuple[str, int, str]:
    """By model; and a case comes after those that it is timed against."""
    baseline, plain = partners_of(record)
    return record.id.rpartition("/")[0] + "/", 2 if plain else bool(baseline), record.id


def code_of(record: CaseRecord, error: CaseError) -> ResultCode:
    if record.state != "built":
        return "build-failed" if record.state == "failed" else "expected-failure"
    return "unfit-device" if error.status == "skipped" else "run-failed"


class Run:
    """Results are saved to `output` as they come, and when anything ends the run."""

    def __init__(
        self, tree: Tree, station: Station, options: RunOptions, output: Path | None, commit: str
    ) -> None:
        self._tree = tree
        self._station = station
        self.device = station.device
        self._options = options
        self._output = output
        self._header = replace(empty_results(tree, station.runtime, commit), shard=options.shard)
        if options.invocation:
            self._header = replace(self._header, invocation=options.invocation)
        self._done: dict[str, CaseResult] = {}
        self._runnable: dict[str, Case] = {}
        self._partner_ids = {other for record in tree.cases for other in partners_of(record)}
        self._tried: dict[str, Tried] = {}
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
        for record in sorted(self._tree.cases, key=_running_order):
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
            before = self._without_outdated_ratios(before)
            ratios = before.versus, before.versus_plain
            wants_more = any(
                other in self._runnable and not ratio
                for other, ratio in zip(partners_of(record), ratios, strict=True)
            ) or (self._options.dispatch_times and not (before.dispatches_ms or case.is_baseline))
            if not is_chosen or (before.status == "ok" and not wants_more):
                self._done[record.id] = before
        if is_chosen:
            self._runnable[case.id] = case
            if record.id not in self._done:
                self.pending.append((record, case))

    def _without_outdated_ratios(self, before: CaseResult) -> CaseResult:
        """A ratio holds only while the other case's result is kept too."""

        def kept(versus: Versus | None) -> Versus | None:
            other = self._done.get(versus.id) if versus else None
            return versus if other and other.status == "ok" else None

        return replace(before, versus=kept(before.versus), versus_plain=kept(before.versus_plain))

    def measure_all(self, on_result: Callable[[CaseResult], None]) -> Results:
        # An earlier run's file is worth more than one that says only what is still to do.
        has_news = not self.pending or not (self._output and self._output.exists())
        try:
            while self.pending:
                record, case = self.pending[0]
                self._done[case.id] = self._measure(record, case)
                self.pending.pop(0)
                has_news = True
                if time.monotonic() >= self._next_save and not (
                    self._output and is_stream(self._output)
                ):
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
        return replace(
            self._header,
            machine=machine_of(self._station),
            complete=not self.pending,
            cases=sorted(self._done.values(), key=lambda case: case.id),
        )

    def measured(self) -> list[tuple[Case, CaseResult]]:
        """IREE's selected cases that have a time, from this run or from the one it resumes."""
        ours = (case for case in self._runnable.values() if not case.is_baseline)
        pairs = ((case, self._done.get(case.id)) for case in ours)
        return [(case, result) for case, result in pairs if result and result.status == "ok"]

    def _fingerprint(self, case: Case) -> Fingerprint:
        try:
            return case.fingerprint(self._station.runtime)
        except MissingToolError as error:  # The cases that name other tools can still run.
            self.lacks_a_tool = True
            raise CaseError(str(error)) from error

    def _measure(self, record: CaseRecord, case: Case) -> CaseResult:
        try:
            tried = self._try_out(case, even_if_wrong=self._options.time_wrong_answers)
            result = measure_alone(tried, self._options, static_figures(self._tree, record))
            baseline, plain = (self._partner(case_id) for case_id in partners_of(record))
            result = with_ratios(result, tried, baseline, plain)
        except CaseError as error:
            return self._unmeasured(record, error, case)
        return self._described(result, record, case)

    def _try_out(self, case: Case, *, even_if_wrong: bool) -> Tried:
        staged = StagedCase(case, self._station, self._options.timeout_s)
        tried = staged, staged.try_out(even_if_wrong=even_if_wrong)
        if case.id in self._partner_ids:
            self._tried[case.id] = tried
        return tried

    def _partner(self, case_id: str) -> Tried | None:
        """The case to time another against, if it was chosen and works."""
        case, result = self._runnable.get(case_id), self._done.get(case_id)
        if not case or not result or result.status != "ok" or self._options.sampler:
            return None
        try:  # After --resume, its own time may be from the earlier run.
            return self._tried.get(case_id) or self._try_out(case, even_if_wrong=False)
        except CaseError as error:
            failure = {"status": error.status, "reason": str(error), "code": "run-failed"}
            self._done[case_id] = replace(result, samples_ms=[], **failure)
            return None

    def _unmeasured(self, record: CaseRecord, error: CaseError, case: Case | None) -> CaseResult:
        result = CaseResult(
            id=record.id,
            status=error.status,
            reason=str(error),
            code=code_of(record, error),
            verification=error.verification,
        )
        return self._described(result, record, case)

    def _described(self, result: CaseResult, record: CaseRecord, case: Case | None) -> CaseResult:
        with suppress(MissingToolError):
            result = replace(result, fingerprint=case and case.fingerprint(self._station.runtime))
        if facts := record.facts:
            inputs = list(facts.inputs)
            result = replace(
                result, engine=facts.engine, inputs=inputs, throughput=facts.throughput
            )
        return replace(result, static=static_figures(self._tree, record))

    def _save(self) -> None:
        started = time.monotonic()
        if self._output:
            write_results(self._output, self.results())
        self._next_save = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)
