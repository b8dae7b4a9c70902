"""One run's entry for each case: from its state and tonight's build to its next state."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from iree_bench.compare.alerts import IDENTICAL, MetricJudge, Tonight
from iree_bench.devices.station import Station
from iree_bench.results.history import (
    TIME,
    Alert,
    CaseState,
    KeptBuild,
    Origin,
    Standing,
    TrackedCase,
    Watch,
)
from iree_bench.text import shorten
from iree_bench.timing.cases import Case, CaseError, load_case, static_figures
from iree_bench.timing.compiles import recipe_of
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.profiles import peak_device_bytes
from iree_bench.timing.staged import check_can_run
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.toolchain.runtime import MissingToolError
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.tracking.contender import COMPILE_TIME, SharedDuels, TonightsBuild
from iree_bench.workflows.tracking.history import History
from iree_bench.workflows.tracking.keeping import Keeper, Restorer, digest_of

_MOST_REASON = 1000
_DEVICE_MEMORY = "device-memory"

Rules = dict[str, UntilDecided]  # By metric.


@dataclass
class CaseTracker:
    tree: Tree
    station: Station
    history: History
    keeper: Keeper
    restorer: Restorer
    origin: Origin
    timeout_s: float
    accepts: bool
    notes: list[str] = field(default_factory=list)
    _shared: SharedDuels = field(default_factory=dict)

    def track(self, case_id: str, before: TrackedCase | None, rules: Rules) -> TrackedCase:
        entry = TrackedCase(id=case_id, standing="skipped", state=CaseState())
        entry = replace(entry, state=before.state) if before else entry
        if record := self.tree.by_id.get(case_id):
            entry = self._declared(
                record, _with_static_figures(entry, self.tree, record), before, rules
            )
        elif case_id in self.tree.not_built:
            entry = self._unmeasured(entry, "It is declared, but its target was not built.")
        else:
            entry = self._unmeasured(entry, "It was removed or renamed.")
        if before and _news_in(entry.state) != _news_in(before.state):
            entry = replace(entry, state=replace(entry.state, news=before.state.news + 1))
        return replace(entry, reason=shorten(entry.reason, _MOST_REASON))

    def _declared(
        self, record: CaseRecord, entry: TrackedCase, before: TrackedCase | None, rules: Rules
    ) -> TrackedCase:
        try:
            case = load_case(self.tree, record)
            try:
                return self._attempt(record, case, entry, before, rules)
            except CaseError:
                if entry.state.outage and entry.state.outage.kind == "failed":
                    raise
                # One launch may be killed, or time out, by no fault of its own.
                return self._attempt(record, case, entry, before, rules)
        except MissingToolError as error:
            return self._in_outage(entry, "failed", str(error))
        except CaseError as error:
            if error.status == "skipped":
                return self._unmeasured(entry, f"It is not run: {error}")
            return self._in_outage(entry, "failed", str(error))
        finally:
            self.restorer.release_cases()

    def _attempt(
        self,
        record: CaseRecord,
        case: Case,
        entry: TrackedCase,
        before: TrackedCase | None,
        rules: Rules,
    ) -> TrackedCase:
        new = TonightsBuild(case, self.station, self.timeout_s, self.restorer, self._shared)
        try:
            check_can_run(case, self.station)
        except CaseError as error:
            of_the_build = {name: rules[name] for name in rules if METRICS[name].is_of_the_build}
            if error.status != "skipped" or not of_the_build:
                raise
            # Its size needs no device.
            entry = self._judged(record, new, entry, None, of_the_build)
            untimed = self._unmeasured(entry, f"It is not run: {error}")
            is_worse = entry.standing in ("slower", "not judged") and untimed.standing == "skipped"
            return entry if is_worse else untimed
        if entry.state.outage:
            new.entrant  # noqa: B018 - only a launch shows that it works again
        entry = replace(entry, state=replace(entry.state, outage=None, worked_in=self.origin.run))
        entry = self._judged(record, new, entry, before, rules)
        entry = self._with_own_figures(record, new, entry, before)
        return replace(entry, peak_memory_bytes=new.peak_memory_bytes)

    def _judged(
        self,
        record: CaseRecord,
        new: TonightsBuild,
        entry: TrackedCase,
        before: TrackedCase | None,
        rules: Rules,
    ) -> TrackedCase:
        def keep(metric: str) -> KeptBuild:
            with_compiler = metric == COMPILE_TIME and _can_compile(new.case)
            return self.keeper.keep(record, new.case, with_compiler=with_compiler)

        state, machine, run = entry.state, str(self.station.device.machine), self.origin.run
        tonight = Tonight(record.id, self.origin, machine, self.history.origin, new.duel, keep)
        if self.accepts or not state.anchor:
            return _anchored(entry, tonight, rules)
        compiler = self.origin.compiler if COMPILE_TIME in rules else None
        limits = {metric: rule.threshold for metric, rule in rules.items()}
        judged_for = digest_of(new.work, state.anchor, machine, limits, compiler)
        if before and before.judged_for == judged_for:
            return _repeated(entry, before, run)
        if "memory" in rules and (
            _DEVICE_MEMORY in state.watches
            or (new.work != state.anchor.work and peak_device_bytes(new.entrant))
        ):
            rules = rules | {_DEVICE_MEMORY: rules["memory"]}

        judges = {
            name: MetricJudge(tonight, name, rule, state.anchor) for name, rule in rules.items()
        }
        fresh = Watch(state.anchor.run)
        watches = {
            name: each.judged(state.watches.get(name, fresh)) for name, each in judges.items()
        }
        entry = replace(entry, state=replace(state, watches=state.watches | watches))
        entry = _with_ratio(entry, judges.get(TIME))
        doubts = [doubt for judge in judges.values() for doubt in judge.doubts]
        is_settled = not doubts and all(judge.is_settled for judge in judges.values())
        standing = _standing(entry.state, judges, doubts)
        if standing == "slower" and not is_settled and not doubts:
            doubts.append("Tonight's times did not show whether that has changed.")
        return replace(
            entry,
            standing=standing,
            reason="\n".join(doubts),
            judged_for=judged_for if is_settled and standing != "identical" else "",
        )

    def _with_own_figures(
        self, record: CaseRecord, new: TonightsBuild, entry: TrackedCase, before: TrackedCase | None
    ) -> TrackedCase:
        """Its time, where no duel gave it; and its ratios to baselines, if either side is new."""
        baselines, runtime = self._baselines_of(record), self.station.runtime
        fingerprints = [each.fingerprint(runtime) for each in baselines]
        baselines_for = digest_of(new.work, fingerprints) if baselines else ""
        was = before.state if before else CaseState()
        is_anchor = bool(was.worked_in and was.anchor and was.anchor.work == new.work)
        has_ratios = not baselines or (before and before.baselines_for == baselines_for)
        if has_ratios and (entry.ms or entry.is_repeat or is_anchor):
            return replace(entry, baselines_for=baselines_for)
        result, notes = new.by_itself(baselines)
        self.notes += [shorten(note, _MOST_REASON) for note in notes]
        # A busy machine slows two runtimes unequally, so such a ratio is taken again.
        was_busy = "busy" in result.caveats
        done_for = "" if notes or was_busy else baselines_for
        return replace(
            entry,
            ms=result.median_ms,
            was_busy=was_busy,
            baselines=result.rivals,
            baselines_for=done_for,
        )

    def _baselines_of(self, record: CaseRecord) -> list[Case]:
        found = []
        for other in record.facts.baselines if record.facts else ():
            with suppress(CaseError, KeyError):  # What goes wrong there costs only that ratio.
                check_can_run(case := load_case(self.tree, self.tree.by_id[other]), self.station)
                found.append(case)
        return found

    def _unmeasured(self, entry: TrackedCase, reason: str) -> TrackedCase:
        state = entry.state
        if self.accepts and (state.worked_in or state.outage):
            forgotten = CaseState(anchors=state.anchors + 1, scale=state.level, level=state.level)
            return replace(entry, standing="removed", reason=reason, state=forgotten)
        if state.worked_in:
            return self._in_outage(entry, "lost", reason)
        # It was never timed, so nothing is lost.
        standing: Standing = "skipped" if entry.id in self.tree.by_id else "removed"
        kept = (
            replace(state, outage=None) if entry.id in self.tree.by_id else CaseState(state.anchors)
        )
        return replace(entry, standing=standing, reason=reason, state=kept)

    def _in_outage(
        self, entry: TrackedCase, kind: Literal["failed", "lost"], reason: str
    ) -> TrackedCase:
        state = entry.state
        if not state.outage or state.outage.kind != kind:
            alert = Alert(
                case=entry.id,
                kind=kind,
                reason=shorten(reason, _MOST_REASON),
                last_good=self.history.origin(state.worked_in),
                first_bad=self.origin,
            )
            state = replace(state, outage=alert)
        standing: Standing = "failing" if kind == "failed" else "not measured"
        return replace(entry, standing=standing, reason=reason, state=state)


def _anchored(entry: TrackedCase, tonight: Tonight, rules: Rules) -> TrackedCase:
    """The old anchor is timed once more, so that the series can go on from it."""
    old, reason = entry.state, ""
    if old.anchor and TIME in rules:
        judge = MetricJudge(tonight, TIME, rules[TIME], old.anchor)
        entry = _with_ratio(entry, judge)
        if judge.doubts:
            reason = f"{judge.doubts[0]}\nThe series goes on from its last level."
    elif TIME in rules:
        entry = replace(entry, ratio=1.0, interval=(1.0, 1.0), scale=old.level)
    state = replace(
        entry.state,
        anchors=old.anchors + 1,
        anchor=tonight.keep(COMPILE_TIME if COMPILE_TIME in rules else TIME),
        scale=entry.state.level,
        watches={},
    )
    return replace(entry, standing="anchored", reason=reason, state=state)


def _repeated(entry: TrackedCase, before: TrackedCase, run: str) -> TrackedCase:
    """The same build has had its verdict. To ask again would only give noise another chance."""
    last = before.state.worked_in
    watches = {
        metric: replace(watch, level_in=run) if watch.level_in == last else watch
        for metric, watch in entry.state.watches.items()
    }
    return replace(
        entry,
        standing=before.standing,
        ratio=before.ratio,
        interval=before.interval,
        scale=before.scale,
        is_repeat=True,
        judged_for=before.judged_for,
        state=replace(entry.state, watches=watches),
    )


def _with_ratio(entry: TrackedCase, judge: MetricJudge | None) -> TrackedCase:
    if not judge or not judge.to_anchor:
        return entry
    estimate, scale = judge.to_anchor.estimate, entry.state.scale
    return replace(
        entry,
        ratio=estimate.ratio,
        interval=estimate.interval,
        scale=scale,
        ms=judge.to_anchor.figure,
        was_busy=judge.to_anchor.was_busy,
        state=replace(entry.state, level=scale * estimate.ratio),
    )


def _standing(state: CaseState, judges: dict[str, MetricJudge], doubts: list[str]) -> Standing:
    if any(watch.slowdown for watch in state.watches.values()):
        return "slower"
    if doubts:
        return "not judged"
    if all(judge.to_anchor is IDENTICAL for judge in judges.values()):
        return "identical"
    duel = judges[TIME].to_anchor if TIME in judges else None
    return "faster" if duel and duel.verdict == "improved" else "unchanged"


def _news_in(state: CaseState) -> object:
    watches = {metric: (w.best, w.slowdown) for metric, w in state.watches.items()}
    return state.outage, {metric: news for metric, news in watches.items() if any(news)}


def _can_compile(case: Case) -> bool:
    with suppress(CaseError):
        return bool(recipe_of(case))
    return False


def _with_static_figures(entry: TrackedCase, tree: Tree, record: CaseRecord) -> TrackedCase:
    if not (static := static_figures(tree, record)):
        return entry
    return replace(
        entry,
        module_bytes=static.sizes.total,
        dispatch_count=static.dispatch_count,
        compile_cpu_s=static.compile_cpu_s,
    )
