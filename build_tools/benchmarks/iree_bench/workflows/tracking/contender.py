"""Tonight's build of one case: measured by itself, and beside kept builds."""

from collections.abc import Sequence
from functools import cached_property

from iree_bench.compare.alerts import IDENTICAL, Duel, NotComparedError, hold_duel
from iree_bench.devices.station import Station
from iree_bench.errors import DeviceLostError, UnreachableError
from iree_bench.results.history import TIME, KeptBuild
from iree_bench.results.runs import CaseResult
from iree_bench.run.measuring import RunOptions, admit_and_measure
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.staged import check_can_run
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.workflows.tracking.keeping import ACCEPT, Restored, Restorer, digest_of

COMPILE_TIME = "compile-time"
_LAUNCH_S = 0.1

# Duels on a metric of the build, which many cases share with their module.
SharedDuels = dict[object, Duel]


class TonightsBuild:
    """A CaseError is the fault of tonight's build, and a NotComparedError that of a kept one."""

    def __init__(
        self, case: Case, station: Station, timeout_s: float, kept: Restorer, shared: SharedDuels
    ) -> None:
        self.case = case
        self.work = digest_of(case.fingerprint(station.runtime))
        self.peak_memory_bytes: int | None = None
        self._station, self._timeout_s = station, timeout_s
        self._restorer, self._shared = kept, shared
        self._restored: dict[str, Restored] = {}
        self._admitted: dict[str, Entrant] = {}

    @cached_property
    def entrant(self) -> Entrant:
        entrant = admit(self.case, self._station, self._timeout_s)
        self.peak_memory_bytes = entrant.trial.peak_memory_bytes
        return entrant

    def duel(self, kept: KeptBuild, metric: str, rule: UntilDecided) -> Duel:
        # Another compiler may take longer over the same bytes.
        if kept.work == self.work and metric != COMPILE_TIME:
            return IDENTICAL
        if METRICS[metric].is_of_the_build:
            return self._duel_of_builds(kept, metric, rule)
        new, old = self.entrant, self._admit(kept)
        try:
            return hold_duel(old, new, metric, rule)
        except CaseError as error:
            if metric == TIME:
                raise
            raise NotComparedError(str(error)) from error  # It ran, and its memory was not seen.

    def by_itself(self, baselines: Sequence[Case]) -> tuple[CaseResult, list[str]]:
        """Its result, and why any of its baselines gave no ratio."""
        ids = [each.id for each in baselines]
        partners = {self.case.id: ids} | {each: list[str]() for each in ids}
        options = RunOptions(min_time_s=_LAUNCH_S, timeout_s=self._timeout_s)
        found = admit_and_measure([self.case, *baselines], self._station, partners, options)
        if isinstance(own := found[self.case.id], CaseError):
            raise own
        self.peak_memory_bytes = own.peak_memory_bytes
        failed = (each for each in ids if isinstance(found[each], CaseError))
        return own, [f"{each} gave no ratio: {found[each]}" for each in failed]

    def _duel_of_builds(self, kept: KeptBuild, metric: str, rule: UntilDecided) -> Duel:
        old = self._restore(kept)
        old.check_same_target(self.case)
        if metric == COMPILE_TIME and not old.case.tools:
            raise NotComparedError(f"that was kept without its compiler. {ACCEPT}")
        sides = [
            Entrant(old.case, old.station, self._timeout_s),
            Entrant(self.case, self._station, self._timeout_s),
        ]
        try:
            before, now = map(METRICS[metric].identity, sides)
            if before == now:
                return IDENTICAL
            if (key := (metric, before, now, rule)) not in self._shared:
                self._shared[key] = hold_duel(sides[0], sides[1], metric, rule)
        except CaseError as error:
            raise NotComparedError(str(error)) from error
        return self._shared[key]

    def _restore(self, kept: KeptBuild) -> Restored:
        if kept.blob not in self._restored:
            try:
                self._restored[kept.blob] = self._restorer.restored(kept)
            except (CaseError, UnreachableError) as error:
                raise NotComparedError(str(error)) from error
        return self._restored[kept.blob]

    def _admit(self, kept: KeptBuild) -> Entrant:
        if kept.blob not in self._admitted:
            old = self._restore(kept)
            try:
                check_can_run(old.case, old.station)
                old.check_same_target(self.case)
                self._admitted[kept.blob] = admit(old.case, old.station, self._timeout_s)
            except DeviceLostError:
                raise
            except (CaseError, UnreachableError) as error:
                raise NotComparedError(f"that cannot run here: {error}") from error
            self._check_answer(self._admitted[kept.blob])
        return self._admitted[kept.blob]

    def _check_answer(self, old: Entrant) -> None:
        """As in `compare`: with no reference, an answer must at least stay finite."""
        from iree_bench.compare.answers import compare_answers

        if not self.entrant.trial.is_verified:
            change = compare_answers(old.staged, self.entrant.staged)
            if change.kind == "not finite":
                raise CaseError(change.text)
