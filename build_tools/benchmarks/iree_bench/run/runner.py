"""Running the cases of a tree, one after another, on any device."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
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
    write_results,
)
from iree_bench.run.groups import groups_of, partners_of
from iree_bench.run.measuring import RunOptions as RunOptions
from iree_bench.run.measuring import admit_and_measure
from iree_bench.run.provenance import empty_results, machine_of
from iree_bench.timing.cases import Case, CaseError, load_case, static_figures
from iree_bench.timing.staged import check_can_run
from iree_bench.toolchain.runtime import MissingToolError
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree

# Saving rewrites the whole file. This keeps it a small share of the run, however many cases.
_WORK_PER_SAVE = 50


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
        self._groups = groups_of(tree.cases)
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
        for record in self._tree.cases:
            if record.id in chosen or record.id in before:
                self._select(record, before.get(record.id), record.id in chosen)
        self._list_pending()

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
            self._done[record.id] = before
        if is_chosen:
            self._runnable[case.id] = case

    def _list_pending(self) -> None:
        """A group is measured whole, so that each ratio is of the times beside it."""
        records = [record for record in self._tree.cases if record.id in self._runnable]
        group = self._groups
        unfinished = {group[record.id] for record in records if not self._is_done(record)}
        # Those that others are compared with come last, and can follow what those have shown.
        for record in sorted(records, key=lambda each: (group[each.id], each.is_baseline, each.id)):
            if group[record.id] in unfinished:
                self.pending.append((record, self._runnable[record.id]))
                self._done.pop(record.id, None)
        self._done = {i: self._without_outdated_ratios(kept) for i, kept in self._done.items()}

    def _without_outdated_ratios(self, kept: CaseResult) -> CaseResult:
        ratios = kept.versus_all or kept.rivals
        rivals, plain = [v for v in ratios if self._has_time(v.id)], kept.versus_plain
        plain = plain if plain and self._has_time(plain.id) else None
        return replace(kept, versus=next(iter(rivals), None), versus_all=rivals, versus_plain=plain)

    def _is_done(self, record: CaseRecord) -> bool:
        if not self._has_time(record.id):
            return False
        before = self._done[record.id]
        compared = {versus.id for versus in (*before.rivals, before.versus_plain) if versus}
        wants_dispatches = self._options.dispatch_times and not record.is_baseline
        lacks_a_ratio = any(o in self._runnable and o not in compared for o in partners_of(record))
        return not lacks_a_ratio and bool(before.dispatches_ms or not wants_dispatches)

    def _has_time(self, case_id: str) -> bool:
        return case_id in self._done and self._done[case_id].status == "ok"

    def measure_all(self, on_result: Callable[[CaseResult], None]) -> Results:
        # An earlier run's file is worth more than one that says only what is still to do.
        has_news = not self.pending or not (self._output and self._output.exists())
        try:
            while self.pending:
                results = self._measure(self._next_group())
                self._done |= {result.id: result for result in results}
                del self.pending[: len(results)]
                has_news = True
                if time.monotonic() >= self._next_save and not (
                    self._output and is_stream(self._output)
                ):
                    self._save()
                for result in results:
                    on_result(result)
                if not self._options.keep_going and any(r.fails_its_run for r in results):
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

    def _next_group(self) -> list[tuple[CaseRecord, Case]]:
        if self._options.sampler:
            return self.pending[:1]
        group = self._groups[self.pending[0][0].id]
        return list(takewhile(lambda each: self._groups[each[0].id] == group, self.pending))

    def _measure(self, group: list[tuple[CaseRecord, Case]]) -> list[CaseResult]:
        partners = {record.id: partners_of(record) for record, _ in group}
        found = admit_and_measure([c for _, c in group], self._station, partners, self._options)
        return [
            self._unmeasured(record, outcome, case)
            if isinstance(outcome := found[case.id], CaseError)
            else self._described(outcome, record, case)
            for record, case in group
        ]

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
                result, facts=facts, engine=facts.engine, inputs=inputs, throughput=facts.throughput
            )
        return replace(result, static=static_figures(self._tree, record))

    def _save(self) -> None:
        started = time.monotonic()
        if self._output:
            write_results(self._output, self.results())
        self._next_save = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)
