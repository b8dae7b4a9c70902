"""One search from start to end: the plain build, the candidates, pruning and confirmation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from iree_bench.errors import BenchError
from iree_bench.results.intervals import Estimate
from iree_bench.run.provenance import machine_of
from iree_bench.suite.sources import is_script
from iree_bench.text import count
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import CaseError
from iree_bench.timing.caveats import caveats_of, spare_cores
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.readers import EntrantError
from iree_bench.toolchain.model_formats import FORMATS, model_format_of
from iree_bench.urls import redact
from iree_bench.workflows.building import BuildTimeoutError
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning.baseline import time_beside
from iree_bench.workflows.tuning.builds import Builder, Built
from iree_bench.workflows.tuning.candidates import Candidate
from iree_bench.workflows.tuning.clock import Clock
from iree_bench.workflows.tuning.duels import confirmation, is_confirmed
from iree_bench.workflows.tuning.entrants import Contender, Gate
from iree_bench.workflows.tuning.outcome import Baseline, Tried, Tuning, TuningOutcome
from iree_bench.workflows.tuning.search import Search
from iree_bench.workflows.tuning.settings import Setting

_CONFIRMATION_SHARE = 0.15
_CONFIRMATION_S = 40.0
# A round takes about as long as the plain build's trial, and a slow model needs this many.
_FEWEST_ROUNDS = 6
_MOST_SHARE = 0.3  # For the confirmation, and for the baseline.
_BASELINE_LAUNCHES = 4
_BASELINE_S = 2.0
_ADVICE = {
    "timeout": "If the plain build is only slow, raise --budget.",
    "failed": "For the whole error, give the model to `iree-bench run`.",
}


class TuningSession:
    """`result` is valid at any time, so that an interrupt can report the best so far."""

    def __init__(
        self,
        suite: ModelSuite,
        builder: Builder,
        gate: Gate,
        clock: Clock,
        on_tried: Callable[[Tried], None],
    ) -> None:
        self.search = Search(builder, gate, clock, on_tried)
        self._suite = suite
        self._builder = builder
        self._gate = gate
        self._clock = clock
        self._notes: list[str] = []
        self._own_runtime: Entrant | None = None
        self._plain_ms: float | None = None  # From the confirmation.
        self._baseline: Baseline | None = None
        self._outcome: TuningOutcome = "unconfirmed"
        self._gain: Estimate | None = None

    def run(self, candidates: Sequence[Candidate], skipped: dict[Candidate, str]) -> None:
        search, plain = self.search, Setting((), self._suite.threads)
        built = self._build_plain()
        in_order = sorted(candidates, key=lambda each: not built.mentions(each.operators))
        search.start(plain, built, in_order, needs_plain=_lacks_a_framework(self._suite))
        for candidate, reason in skipped.items():
            search.record(candidate.name, plain.plus(candidate), "skipped", reason)
        self._start_own_runtime(self._gate.plain)
        search.explore(self._reserved_s)
        search.list_untried()
        if unchecked := search.prune(self._reserved_s):
            self._notes.append(f"There was no time to see if it needs: {' '.join(unchecked)}")
        self._conclude()
        self._time_own_runtime()

    def result(self) -> Tuning:
        chosen, gain = self._chosen, self._gain_so_far()
        setting = chosen.setting if chosen else Setting((), self._suite.threads)
        flags = (*self._suite.flags, *setting.flags)
        suite = replace(self._suite, flags=flags, threads=setting.threads)
        if not (chosen and chosen.entrant.case.expectation):
            suite = replace(suite, verify="off")
        module = chosen and chosen.entrant.case.record
        return Tuning(
            model=redact(self._suite.source),
            machine=str(machine_of(self._gate.station)),
            compiler=module.compiler_version if module else "",
            outcome=self._outcome,
            flags=list(setting.flags),
            threads=setting.threads,
            ratio=gain.ratio if gain else None,
            interval=gain.interval if gain else None,
            plain_ms=self._plain_time(),
            tuned_ms=self._tuned_ms(),
            baseline=self._baseline,
            tried=list(map(self._on_the_final_scale, self.search.tried)),
            notes=[*self._standing_notes(), *self._notes],
            cmake_lists=suite.cmake_lines() if chosen else "",
            compile_command=chosen.compile_command if chosen else "",
            seconds=round(self._clock.spent_s, 1),
            budget_s=self._clock.budget_s,
        )

    @property
    def _chosen(self) -> Contender | None:
        if self._outcome == "defaults":
            return self._gate.plain
        return self.search.best.contender if self.search.best else None

    def _gain_so_far(self) -> Estimate | None:
        best = self.search.best
        return self._gain or (best.standing if best and not self.search.plain_problem else None)

    def _plain_time(self) -> float | None:
        plain = self._gate.plain
        return self._plain_ms or (plain.entrant.trial.call.wall_ms if plain else None)

    def _on_the_final_scale(self, tried: Tried) -> Tried:
        """So that a build has one time, though the machine's speed drifts during a search."""
        if self._plain_ms and tried.ratio and not self.search.plain_problem:
            return msgspec.structs.replace(tried, ms=self._plain_ms * tried.ratio)
        return tried

    def _tuned_ms(self) -> float | None:
        chosen, gain, plain_ms = self._chosen, self._gain_so_far(), self._plain_time()
        if plain_ms and gain:
            return plain_ms * gain.ratio
        return chosen.entrant.trial.call.wall_ms if chosen else None

    def _build_plain(self) -> Built:
        try:
            return self._builder.build_plain()
        except BuildTimeoutError as error:
            raise BenchError(
                f"The budget of {self._clock.budget_s:g} s ended before the plain model was built. "
                "Raise --budget. The steps that were finished are kept."
            ) from error

    def _conclude(self) -> None:
        plain, best = self._gate.plain, self.search.best
        if best is None:
            self._outcome = "failed"
            return
        leader, gain = best.contender.entrant, None
        caveats = caveats_of(leader, [spare_cores(leader.staged)])
        if plain and best.contender.setting != plain.setting:
            seconds = min(self._confirmation_s(), self._clock.left_s - self._baseline_s())
            try:
                contest = hold_contest([plain.entrant, leader], confirmation(seconds))
                gain, self._plain_ms = contest.decision.estimate, contest.figures[0]
                caveats = contest.caveats[1]
            except EntrantError as error:
                if error.position == 0:
                    raise BenchError(
                        f"The plain build worked at first, and now fails: {error}"
                    ) from error
                self._notes.append(f'"{best.name}" led, but then failed: {error}')
                if self.search.plain_problem:
                    self._outcome, self.search.best = "failed", None
                    return
        if self.search.plain_problem:
            self._outcome, self._gain = "repaired", gain
        elif gain and is_confirmed(gain):
            self._outcome, self._gain = "faster", gain
        else:
            self._outcome, self._gain = "defaults", Estimate(0.0, 0.0)
            if gain:
                low, high = gain.interval
                self._notes.append(
                    f'"{best.name}" seemed faster, but fresh samples did not confirm it: it took '
                    f"{low:.3g} to {high:.3g} of the plain time."
                )
        self._notes += caveats.values()

    def _start_own_runtime(self, contender: Contender | None) -> None:
        if contender and contender.baseline:
            timeout_s = _MOST_SHARE * self._clock.budget_s / _BASELINE_LAUNCHES
            try:
                self._own_runtime = admit(contender.baseline, self._gate.station, timeout_s)
            except CaseError as error:
                self._note_no_baseline(error)

    def _time_own_runtime(self) -> None:
        chosen, tuned_ms = self._chosen, self._tuned_ms()
        if not self._gate.plain:
            self._start_own_runtime(chosen)
        if self._own_runtime and chosen and tuned_ms:
            seconds = min(self._baseline_s(), self._clock.left_s - 1)
            try:
                self._baseline = time_beside(self._own_runtime, chosen, tuned_ms, seconds)
            except CaseError as error:
                self._note_no_baseline(error)

    def _note_no_baseline(self, error: CaseError) -> None:
        is_late = error.status == "timeout"
        reason = "it starts too slowly for this budget." if is_late else str(error)
        self._notes.append(f"The model's own runtime was not timed: {reason}")

    def _confirmation_s(self) -> float:
        budget_s, plain = self._clock.budget_s, self._gate.plain
        usual_s = min(_CONFIRMATION_SHARE * budget_s, _CONFIRMATION_S)
        needed_s = _FEWEST_ROUNDS * plain.entrant.trial_s if plain else 0
        return min(max(usual_s, needed_s), _MOST_SHARE * budget_s)

    def _baseline_s(self) -> float:
        own = self._own_runtime
        return _BASELINE_S + own.trial_s if own else 1

    def _reserved_s(self) -> float:
        return self._confirmation_s() + self._baseline_s()

    def _standing_notes(self) -> list[str]:
        notes, plain = [], self._gate.plain
        if problem := self.search.plain_problem:
            notes.append(f"The plain build {'is wrong' if plain else 'fails'}: {problem}")
            if advice := _ADVICE.get(self.search.tried[0].fate):
                notes.append(advice)
        elif plain and not plain.entrant.trial.is_verified:
            notes.append("No framework checked the answers. The plain build's was the reference.")
        if untried := sum(each.fate == "not tried" for each in self.search.tried):
            notes.append(
                f"The budget ended with {count(untried, 'candidate')} not tried. Run it again, or "
                "raise --budget: what was compiled is kept."
            )
        return notes


def _lacks_a_framework(suite: ModelSuite) -> bool:
    """False where only a build can tell, as for a URL or a script."""
    path = Path(suite.source)
    name = model_format_of(path) if path.is_file() and not is_script(suite.source) else None
    return suite.verify == "off" or bool(name and not FORMATS[name].engine)
