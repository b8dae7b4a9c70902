"""Comparing two trees by measuring both in one run."""

import math
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, Comparison, MetricChange, Side
from iree_bench.compare.concluding import conclude, finished
from iree_bench.compare.gates import gate_answers
from iree_bench.compare.pairs import BASE, NEW, change_in, compare_times, metric_of
from iree_bench.compare.request import Request
from iree_bench.compare.thresholds import not_measured
from iree_bench.compare.untimed import (
    ABSENT,
    NOT_BUILT,
    OK,
    Standing,
    State,
    is_identical,
    verdict_before_timing,
    verdict_without_timing,
)
from iree_bench.devices.station import Station
from iree_bench.errors import BenchError
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.run.provenance import machine_of, tool_versions
from iree_bench.run.runner import code_of
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import Case, CaseError, load_case, static_figures
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.profiles import peak_device_bytes
from iree_bench.timing.readers import EntrantError
from iree_bench.timing.staged import check_can_run
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.toolchain.runtime import MissingToolError
from iree_bench.tree.reader import Tree


class TreeSide(NamedTuple):
    name: str
    commit: str
    tree: Tree
    station: Station


class TreeComparison:
    def __init__(self, base: TreeSide, new: TreeSide, request: Request) -> None:
        self._sides = (base, new)
        self._request = request
        self._records = [side.tree.by_id for side in self._sides]
        ids, self._thresholds = request.choose(self._records[BASE], self._records[NEW])
        self._standings: dict[str, list[Standing]] = {}
        self._verdicts: dict[str, CaseComparison] = {}
        self._to_run: dict[str, list[Case | None]] = {}
        self._to_compile: dict[str, list[Entrant]] = {}
        self._compiled: dict[object, MetricChange] = {}
        for case_id in ids:
            self._sort(case_id)
        # The cases that need the device, or the compiler.
        self.pending = [i for i in ids if i in self._to_run or i in self._to_compile]
        self._unfinished = set(self.pending)

    def measure_all(self, on_case: Callable[[CaseComparison], None]) -> Comparison:
        error_rate = SUITE_ERROR_RATE / max(1, len(self.pending))
        for case_id in self.pending:
            if case_id in self._to_run:
                self._verdicts[case_id] = self._measure(case_id, error_rate)
            if case_id in self._to_compile and self._verdicts[case_id].verdict != "failed":
                self._verdicts[case_id] = self._with_compile_time(case_id, error_rate)
            self._unfinished.remove(case_id)
            on_case(finished(self._verdicts[case_id], self._standings[case_id], self._thresholds))
        return self.so_far()

    def so_far(self) -> Comparison:
        """The comparison as it stands, also after something has cut it short."""
        reason = "The comparison ended before this case."
        verdicts = [
            CaseComparison(id=case_id, verdict="inconclusive", code="interrupted", reason=reason)
            if case_id in self._unfinished
            else self._verdicts[case_id]
            for case_id in self._standings
        ]
        sides = [
            Side(s.name, s.commit, machine_of(s.station), tool_versions(s.tree, s.station.runtime))
            for s in self._sides
        ]
        return conclude(sides, verdicts, self._standings, self._thresholds)

    def _sort(self, case_id: str) -> None:
        """Give a case its verdict now, or list what it needs."""
        loaded = [self._load(side, case_id) for side in (BASE, NEW)]
        standings = self._standings[case_id] = [standing for standing, _ in loaded]
        cases, measure_identical = [case for _, case in loaded], self._request.measure_identical
        is_settled = is_identical(*standings) and not measure_identical
        if not is_settled:
            for side, case in enumerate(cases):
                try:
                    if case:
                        check_can_run(case, self._sides[side].station)
                except CaseError as error:
                    self._note_failure(side, case_id, error)
        verdict = verdict_before_timing(case_id, *standings, measure_identical=measure_identical)
        # Even a case with nothing to compare with has to work.
        if verdict is None or (verdict.verdict != "identical" and standings[NEW].state == OK):
            self._to_run[case_id] = cases
        else:
            self._verdicts[case_id] = verdict
        if case_id in self._thresholds.compile_time and all(c and not c.is_baseline for c in cases):
            pairs = zip(filter(None, cases), self._sides, strict=True)
            timeout_s = self._request.timeout_s
            self._to_compile[case_id] = [Entrant(c, side.station, timeout_s) for c, side in pairs]

    def _load(self, side: int, case_id: str) -> tuple[Standing, Case | None]:
        tree, record = self._sides[side].tree, self._records[side].get(case_id)
        if record is None:
            return Standing(NOT_BUILT if case_id in tree.not_built else ABSENT), None
        is_baseline = record.is_baseline
        try:
            case = load_case(tree, record)
            fingerprint = case.fingerprint(self._sides[side].station.runtime)
        except MissingToolError as error:
            return Standing(
                State("failed", str(error), "run-failed"), is_baseline=is_baseline
            ), None
        except CaseError as error:
            state = State(error.status, str(error), code_of(record, error))
            return Standing(state, is_baseline=is_baseline), None
        tolerance = case.expectation.tolerance if case.expectation else math.inf
        static = static_figures(tree, record)
        checks = case.expectation.checks if case.expectation else ()
        standing = Standing(OK, fingerprint, static, tolerance, False, is_baseline, checks)
        return standing, case

    def _note_failure(self, side: int, case_id: str, error: CaseError) -> None:
        state = State(error.status, str(error), code_of(self._records[side][case_id], error))
        self._standings[case_id][side] = self._standings[case_id][side]._replace(state=state)

    def _measure(self, case_id: str, error_rate: float) -> CaseComparison:
        standings, entrants = self._standings[case_id], []
        for side, case in enumerate(self._to_run[case_id]):
            try:
                if case and standings[side].state == OK:
                    standings[side] = standings[side]._replace(was_launched=True)
                    entrants.append(admit(case, self._sides[side].station, self._request.timeout_s))
                    if not entrants[-1].trial.is_verified:
                        standings[side] = standings[side]._replace(tolerance=math.inf)
            except CaseError as error:
                self._note_failure(side, case_id, error)
        if verdict := verdict_without_timing(case_id, *(each.state for each in standings)):
            return verdict
        try:
            return self._measure_both(case_id, entrants, error_rate)
        except CaseError as error:
            if isinstance(error, EntrantError) and error.position == BASE:
                reason = f"The base failed while it was timed: {error}"
                return CaseComparison(
                    id=case_id, verdict="inconclusive", code="broken-in-base", reason=reason
                )
            return CaseComparison(id=case_id, verdict="failed", code="broken", reason=str(error))

    def _measure_both(
        self, case_id: str, sides: list[Entrant], error_rate: float
    ) -> CaseComparison:
        from iree_bench.compare.answers import compare_answers

        thresholds, budget_s = self._thresholds, self._request.budget_s
        (base, new), tolerance = sides, thresholds.outputs.get(case_id)
        is_checked = new.trial.is_verified or new.case.is_baseline
        answers = None if is_checked else compare_answers(base.staged, new.staged, tolerance or 0)
        untimed = CaseComparison(id=case_id, verdict="unchanged", answers=answers)
        if (wrong := gate_answers(untimed, tolerance)).verdict == "failed":
            return wrong

        case = compare_times(
            sides, UntilDecided(error_rate, thresholds.time.get(case_id), budget_s)
        )
        memory = metric_of(base.trial.peak_memory_bytes, new.trial.peak_memory_bytes)
        if (limit := thresholds.memory.get(case_id)) is not None:
            rule = UntilDecided(error_rate, limit, budget_s)
            memory = memory and change_in(hold_contest(sides, rule, METRICS["memory"]))
            case = replace(case, device_memory=metric_of(*map(peak_device_bytes, sides)))
        return gate_answers(replace(case, answers=answers, memory=memory), tolerance)

    def _with_compile_time(self, case_id: str, error_rate: float) -> CaseComparison:
        case, limit = self._verdicts[case_id], self._thresholds.compile_time[case_id]
        sides, metric = self._to_compile[case_id], METRICS["compile-time"]
        try:
            base, new = map(metric.identity, sides)
            if base == new and not self._request.measure_identical:
                return case
            if (key := (base, new, limit)) not in self._compiled:  # Many cases share each module.
                rule = UntilDecided(error_rate, limit, self._request.budget_s)
                self._compiled[key] = change_in(hold_contest(sides, rule, metric))
        except BenchError as error:
            return not_measured(case, f"Its compile time was not measured: {error}")
        return replace(case, compile_time=self._compiled[key])
