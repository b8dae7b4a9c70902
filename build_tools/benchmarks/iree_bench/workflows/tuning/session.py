"""One search from start to end: the plain build, the candidates, pruning and confirmation."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench.errors import BenchError
from iree_bench.results.intervals import Estimate
from iree_bench.run.provenance import machine_of
from iree_bench.suite.sources import is_script
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import CaseError
from iree_bench.timing.caveats import caveats_of, spare_cores
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.readers import EntrantError
from iree_bench.toolchain.model_formats import FORMATS, model_format_of
from iree_bench.toolchain.stacks import worker_stack_for
from iree_bench.urls import redact
from iree_bench.workflows.building import BuildTimeoutError
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say
from iree_bench.workflows.tuning.baseline import time_beside
from iree_bench.workflows.tuning.builds import Builder, Built
from iree_bench.workflows.tuning.candidates import Candidate, arithmetic_notes
from iree_bench.workflows.tuning.clock import MOST_SHARE, Clock
from iree_bench.workflows.tuning.duels import confirmation, is_confirmed
from iree_bench.workflows.tuning.entrants import CandidateError, Contender, Gate
from iree_bench.workflows.tuning.ordering import in_order, profile_of
from iree_bench.workflows.tuning.outcome import Baseline, Tried, Tuning, TuningOutcome
from iree_bench.workflows.tuning.search import Search
from iree_bench.workflows.tuning.settings import Setting
from iree_bench.workflows.tuning.shortfall import Shortfall, shortfall_of

_CONFIRMATION_SHARE = 0.15
_CONFIRMATION_S = 40.0
# A round takes about as long as the plain build's trial, and a slow model needs this many.
_FEWEST_ROUNDS = 6
_BASELINE_LAUNCHES, _SHORTEST_LAUNCH_S = 4, 1.0
_BASELINE_S, _BASELINE_CALLS = 2.0, 9  # The fewest of each side.


class Offer(NamedTuple):
    own: list[Candidate]  # The user's, which come first.
    built_in: list[Candidate]
    skipped: dict[Candidate, str]  # With the reason.


class TuningSession:
    """`result` is valid at any time, so that an interrupt can report the best so far."""

    def __init__(
        self,
        suite: ModelSuite,
        builder: Builder,
        gate: Gate,
        clock: Clock,
        on_tried: Callable[[Tried], None],
        say: Say,
    ) -> None:
        self.search = Search(builder, gate, clock, on_tried)
        self._suite = suite
        self._builder = builder
        self._gate = gate
        self._clock = clock
        self._say = say
        self._order = ""
        self._shortfall = Shortfall([], None)
        self._notes: list[str] = []
        self._own_runtime: Entrant | None = None
        self._plain_ms: float | None = None  # From the confirmation.
        self._baseline: Baseline | None = None
        self._outcome: TuningOutcome = "unconfirmed"
        self._gain: Estimate | None = None

    def run(self, offer: Offer) -> None:
        search, plain = self.search, Setting((), self._suite.threads)
        built = self._build_plain()
        search.start(plain, built)
        # Where only the plain build can check an answer, a remedy is still worth knowing of.
        is_stuck = search.plain_problem and _lacks_a_framework(self._suite)
        search.add([] if is_stuck else [*offer.own, *self._ordered(offer.built_in, built)])
        for candidate, reason in offer.skipped.items():
            search.record(candidate.name, plain.plus(candidate), "skipped", reason)
        goes_on = search.try_batch(self._reserved_s)
        # A framework is slow to load. A short budget is better spent on the first candidates.
        self._start_own_runtime(self._gate.plain, self._clock.left_s - self._confirmation_s())
        while goes_on:
            goes_on = search.try_batch(self._reserved_s)
        search.list_untried()
        self._shortfall = shortfall_of(
            search.tried, search.pace, self._clock.budget_s, is_exhausted=search.is_exhausted
        )
        if unchecked := search.prune(self._reserved_s):
            self._notes.append(f"There was no time to see if it needs: {' '.join(unchecked)}")
        self._conclude()
        self._note_other_answer()
        self._time_own_runtime()

    def result(self) -> Tuning:
        chosen, gain = self._chosen, self._gain_so_far()
        setting = chosen.setting if chosen else Setting((), self._suite.threads)
        flags = (*self._suite.flags, *setting.flags)
        suite = replace(self._suite, flags=flags, threads=setting.threads)
        if not (chosen and chosen.entrant.case.expectation):
            suite = replace(suite, verify="off")
        module = chosen and chosen.entrant.case.record
        stack = worker_stack_for(module.flags) if module else None
        notes = [*self._standing_notes(), *arithmetic_notes(setting.flags), *self._notes]
        if stack:
            notes.append(
                f"On local-task, run the module with {stack}, or its threads may crash. "
                "A suite adds that flag by itself."
            )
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
            notes=notes,
            cmake_lists=suite.cmake_lines() if chosen else "",
            compile_command=chosen.compile_command if chosen else "",
            seconds=round(self._clock.spent_s, 1),
            budget_s=self._clock.budget_s,
            order=self._order,
            needed_budget_s=self._shortfall.needed_budget_s,
            runtime_flags=[stack] if stack else [],
        )

    @property
    def _chosen(self) -> Contender | None:
        if self._outcome in ("defaults", "untried"):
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
                f"Nothing was tried: the budget of {self._clock.budget_s:g} s ended before the "
                "plain model was built. Raise --budget. The steps that were finished are kept."
            ) from error

    def _ordered(self, candidates: list[Candidate], built: Built) -> list[Candidate]:
        if not candidates[1:]:
            return candidates
        plain = self._gate.plain
        profile = profile_of(plain.entrant if plain else None, self._clock.left_s)
        candidates, self._order = in_order(candidates, profile, built.mentions)
        self._say(self._order)
        return candidates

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
            was_timed = any(each.ratio for each in self.search.tried[1:])
            self._outcome = "untried" if self._shortfall.notes and not was_timed else "defaults"
            self._gain = Estimate(0.0, 0.0)
            if gain:
                low, high = gain.interval
                self._notes.append(
                    f'"{best.name}" seemed faster, but fresh samples did not confirm it: it took '
                    f"{low:.3g} to {high:.3g} of the plain time."
                )
        self._notes += caveats.values()

    def _note_other_answer(self) -> None:
        """Any flag may change the numbers, and a check lets that pass within its tolerance."""
        plain, chosen = self._gate.plain, self._chosen
        if plain and chosen and self._outcome == "faster":
            try:
                text = self._gate.change_from(plain, chosen).text
            except CandidateError as error:
                text = f"The outputs were not compared: {error}"
            if text:
                self._notes.append(f"Tuned against plain: {text}")

    def _start_own_runtime(self, contender: Contender | None, seconds: float) -> None:
        if contender and contender.baseline:
            seconds = min(MOST_SHARE * self._clock.budget_s, seconds)
            timeout_s = max(seconds / _BASELINE_LAUNCHES, _SHORTEST_LAUNCH_S)
            try:
                self._own_runtime = admit(contender.baseline, self._gate.station, timeout_s)
            except CaseError as error:
                self._note_no_baseline(error)

    def _time_own_runtime(self) -> None:
        chosen, tuned_ms = self._chosen, self._tuned_ms()
        if not self._gate.plain:
            self._start_own_runtime(chosen, self._clock.left_s)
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
        return min(max(usual_s, needed_s), MOST_SHARE * budget_s)

    def _baseline_s(self) -> float:
        own, best = self._own_runtime, self.search.best
        if not (own and best):
            return 1
        calls_ms = own.trial.call.wall_ms + best.contender.entrant.trial.call.wall_ms
        # With another thread count, the baseline is loaded again.
        loading_s = own.trial_s if best.contender.setting.threads != self._suite.threads else 0
        return _BASELINE_S + _BASELINE_CALLS * calls_ms / 1000 + loading_s

    def _reserved_s(self) -> float:
        return self._confirmation_s() + self._baseline_s()

    def _standing_notes(self) -> list[str]:
        notes, plain = [], self._gate.plain
        if problem := self.search.plain_problem:
            notes.append(f"The plain build {'is wrong' if plain else 'fails'}: {problem}")
            if self.search.tried[0].fate == "failed":
                notes.append("For the whole error, give the model to `iree-bench run`.")
        elif plain and not plain.entrant.trial.is_verified:
            notes.append("No framework checked the answers. The plain build's was the reference.")
        return notes + self._shortfall.notes


def _lacks_a_framework(suite: ModelSuite) -> bool:
    """False where only a build can tell, as for a URL or a script."""
    path = Path(suite.source)
    name = model_format_of(path) if path.is_file() and not is_script(suite.source) else None
    return suite.verify == "off" or bool(name and not FORMATS[name].engine)
