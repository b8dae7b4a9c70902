"""Comparing two trees by measuring both in one run."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from iree_bench.compare import comparison
from iree_bench.compare.comparison import CaseComparison, Comparison, Side
from iree_bench.compare.intervals import SUITE_ERROR_RATE
from iree_bench.compare.notes import notes_on
from iree_bench.compare.pairs import BASE, NEW, BaseFailedError, Pair
from iree_bench.compare.request import Request
from iree_bench.compare.untimed import (
    ABSENT,
    NOT_BUILT,
    OK,
    State,
    fail_if_nothing_works,
    verdict_without_timing,
)
from iree_bench.run.cases import Case, CaseError, load_case, static_figures
from iree_bench.run.provenance import machine_of, tool_versions
from iree_bench.run.results import StaticFigures
from iree_bench.run.staged import Sample, StagedCase, check_can_run
from iree_bench.run.station import Station
from iree_bench.tree.reader import Tree


class TreeSide(NamedTuple):
    name: str
    commit: str
    tree: Tree
    station: Station


class _Loaded(NamedTuple):
    state: State
    case: Case | None = None
    static: StaticFigures | None = None


class TreeComparison:
    def __init__(self, base: TreeSide, new: TreeSide, request: Request) -> None:
        self._sides = (base, new)
        self._request = request
        self._records = [{case.id: case for case in side.tree.cases} for side in self._sides]
        ids, self._thresholds = request.choose(self._records[BASE], self._records[NEW])
        self._loaded = {
            case_id: [self._load(side, case_id) for side in (BASE, NEW)] for case_id in ids
        }
        self._verdicts: dict[str, CaseComparison] = {}
        self.pending: list[str] = []  # The cases that need the device.
        for case_id in ids:
            if verdict := self._without_running(case_id):
                self._verdicts[case_id] = verdict
            else:
                self.pending.append(case_id)

    def measure_all(self, on_case: Callable[[CaseComparison], None]) -> Comparison:
        for case_id in self.pending:
            self._verdicts[case_id] = self._measure(case_id, SUITE_ERROR_RATE / len(self.pending))
            on_case(self._verdicts[case_id])
        cases = [
            msgspec.structs.replace(case, base_static=base.static, new_static=new.static)
            for case in fail_if_nothing_works([self._verdicts[i] for i in self._loaded])
            for base, new in [self._loaded[case.id]]
        ]
        base, new = (
            Side(s.name, s.commit, machine_of(s.station), tool_versions(s.tree, s.station.runtime))
            for s in self._sides
        )
        return Comparison(
            format=comparison.FORMAT,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            base=base,
            new=new,
            notes=notes_on(base, new, cases),
            cases=[self._thresholds.gate_static_figures(case) for case in cases],
        )

    def _load(self, side: int, case_id: str) -> _Loaded:
        tree, record = self._sides[side].tree, self._records[side].get(case_id)
        if record is None:
            return _Loaded(NOT_BUILT if case_id in tree.not_built else ABSENT)
        try:
            return _Loaded(OK, load_case(tree, record), static_figures(tree, record))
        except CaseError as error:
            return _Loaded(State(error.status, str(error)))

    def _without_running(self, case_id: str) -> CaseComparison | None:
        base, new = self._loaded[case_id]
        if self._is_identical(base, new) and not self._request.measure_identical:
            return CaseComparison(id=case_id, verdict="identical", ratio=1.0)
        states = [self._state_on_device(side, case_id) for side in (BASE, NEW)]
        if states[NEW] == OK:  # Even a case with nothing to compare with has to work.
            return None
        if self._is_identical(base, new) and not states[NEW].is_broken:
            return CaseComparison(id=case_id, verdict="identical", ratio=1.0)
        return verdict_without_timing(case_id, *states)

    def _is_identical(self, base: _Loaded, new: _Loaded) -> bool:
        if not base.case or not new.case:
            return base.state.status == new.state.status == "skipped"  # XFAIL on both sides.
        runtimes = [side.station.runtime for side in self._sides]
        return base.case.fingerprint(runtimes[BASE]) == new.case.fingerprint(runtimes[NEW])

    def _state_on_device(self, side: int, case_id: str) -> State:
        loaded = self._loaded[case_id][side]
        try:
            if loaded.case:
                check_can_run(loaded.case, self._sides[side].station)
        except CaseError as error:
            return State(error.status, str(error))
        return loaded.state

    def _measure(self, case_id: str, error_rate: float) -> CaseComparison:
        states = [self._state_on_device(side, case_id) for side in (BASE, NEW)]
        staged: list[StagedCase] = []
        calls: list[Sample] = []
        for side, loaded in enumerate(self._loaded[case_id]):
            try:
                if loaded.case and states[side] == OK:
                    staged.append(
                        StagedCase(loaded.case, self._sides[side].station, self._request.timeout_s)
                    )
                    calls.append(staged[-1].try_out().call)
            except CaseError as error:
                states[side] = State(error.status, str(error))
        if verdict := verdict_without_timing(case_id, *states):
            return verdict
        # After the pushes and the cooling, which are no part of the budget.
        conditions = self._sides[NEW].station.device.settle()
        try:
            threshold = self._thresholds.time.get(case_id)
            case = Pair(staged, calls).compare(threshold, self._request.budget_s, error_rate)
            return msgspec.structs.replace(case, conditions=conditions)
        except BaseFailedError as error:
            reason = f"The base failed while it was timed: {error}"
            return CaseComparison(id=case_id, verdict="inconclusive", reason=reason)
        except CaseError as error:
            return CaseComparison(id=case_id, verdict="failed", reason=str(error))
