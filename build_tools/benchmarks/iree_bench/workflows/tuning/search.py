"""Trying candidates against the best so far, and removing the winner's idle flags."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.results.intervals import Estimate
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.readers import EntrantError
from iree_bench.workflows.building import BuildTimeoutError
from iree_bench.workflows.tuning.agenda import Agenda, Proposal
from iree_bench.workflows.tuning.builds import Builder, Built
from iree_bench.workflows.tuning.candidates import Candidate, arithmetic_notes
from iree_bench.workflows.tuning.clock import Clock
from iree_bench.workflows.tuning.duels import FAR_SLOWER, MIN_GAIN, is_faster, screening
from iree_bench.workflows.tuning.entrants import CandidateError, Contender, Gate, rejected_for
from iree_bench.workflows.tuning.outcome import Fate, Tried
from iree_bench.workflows.tuning.settings import Setting
from iree_bench.workflows.tuning.shortfall import Pace

_SAME = Estimate(0.0, 0.0)
_SCREENING_SHARE = 0.04  # Of the budget, at most, for one candidate.
_SCREENING_S = 3.0, 12.0
_PRUNING_SHARE = 0.3
# Until one has had its turn, a candidate is taken to cost the plain build's compile and these.
_BUILD_S, _TRIALS_EACH = 2.0, 4


class Ranked(NamedTuple):
    name: str
    contender: Contender
    # Its time over that of the first setting that worked. That is the plain one, as a rule.
    standing: Estimate


class Search:
    """Building and timing take turns, so no compile disturbs a measurement."""

    def __init__(
        self, builder: Builder, gate: Gate, clock: Clock, on_tried: Callable[[Tried], None]
    ) -> None:
        self.tried: list[Tried] = []
        self.best: Ranked | None = None
        self.first: Contender | None = None
        self.plain_problem = ""
        self.is_exhausted = False
        self._builder = builder
        self._gate = gate
        self._clock = clock
        self._on_tried = on_tried
        self._modules: dict[tuple[str, int], str] = {}  # The first name of each that was built.
        self._beaten: dict[Setting, Setting] = {}  # The holder that each faster one was timed with.
        self._start_s = self._seconds_each = 0.0
        self._turns_s: list[float] = []

    def start(self, plain: Setting, built: Built) -> None:
        self._plain, self._agenda = plain, Agenda(plain)
        proposal = Proposal(Candidate("plain"), plain)
        self._seconds_each = _BUILD_S + (built.compile_s or 0)
        self._earlier_name(proposal, built)
        try:
            self.first = self._gate.admit_plain(plain, built)
        except CandidateError as error:
            self.plain_problem = str(error)
            self._reject(proposal, error)
        else:
            self._seconds_each += _TRIALS_EACH * self.first.entrant.trial_s
            self.best = Ranked("plain", self.first, _SAME)
            self.record("plain", plain, "plain", standing=_SAME)

    def add(self, candidates: Sequence[Candidate]) -> None:
        self._agenda.add(candidates)
        self._start_s = self._clock.spent_s

    @property
    def pace(self) -> Pace:
        each_s = statistics.fmean(self._turns_s) if self._turns_s else self._seconds_each
        return Pace(self._start_s, each_s, self._builder.batch_size, self._builder.limit_s)

    def try_batch(self, reserved_s: Callable[[], float]) -> bool:
        """Return whether to go on. `reserved_s` gives what the steps after pruning will need."""
        batch = self._agenda.next_batch(self._best_setting, self._builder.batch_size)
        if not batch:
            self.is_exhausted = True
            return False
        started = self._clock.spent_s
        pruning_s = len(self._best_setting.flags[1:]) * self.pace.each_s
        pruning_s = min(pruning_s, _PRUNING_SHARE * self._clock.budget_s)
        built = self._build([each.setting for each in batch], reserved_s() + pruning_s)
        holder, count = self.best, 0
        for proposal, case in zip(batch, built, strict=False):
            if self._clock.left_s > reserved_s():
                self._try(proposal, case, holder)
                count += 1
        each_s = (self._clock.spent_s - started) / len(batch)
        if count == len(batch):
            self._turns_s += [each_s] * count
        else:  # It was stopped on the way, so it needs more than it had.
            self._seconds_each = max(self._seconds_each, 2 * each_s)
        return count == len(batch)

    def list_untried(self) -> None:
        best = self._best_setting
        for candidate in self._agenda.take_untried(best):
            self.record(candidate.name, best.plus(candidate), "not tried", share=candidate.share)

    def prune(self, reserved_s: Callable[[], float]) -> list[str]:
        """Return the flags that there was no time to check."""
        winner = self.best
        flags = list(self._best_setting.flags)
        while winner and flags:
            setting = self._best_setting.without(flags[0])
            # Without its last flag it is the plain build, and the confirmation answers that.
            if setting not in (self._plain, self._beaten.get(self._best_setting)):
                if not (built := self._build([setting], reserved_s(), winner)):
                    break
                self._try_without(flags[0], setting, built[0], winner)
            flags.pop(0)
        return flags

    def record(
        self,
        name: str,
        setting: Setting,
        fate: Fate,
        reason: str = "",
        standing: Estimate | None = None,
        share: float | None = None,
    ) -> None:
        has_interval = standing and math.isfinite(standing.half_width)
        tried = Tried(
            name=name,
            flags=list(setting.flags),
            threads=setting.threads,
            fate=fate,
            reason=reason,
            ratio=standing.ratio if standing else None,
            interval=standing.interval if standing and has_interval else None,
            ms=standing.ratio * self.first.entrant.trial.call.wall_ms
            if standing and self.first
            else None,
            share=share,
        )
        self.tried.append(tried)
        self._on_tried(tried)

    @property
    def _best_setting(self) -> Setting:
        return self.best.contender.setting if self.best else self._plain

    def _build(
        self, settings: list[Setting], reserved_s: float, winner: Ranked | None = None
    ) -> list[Built]:
        """Nothing, if the time is up."""
        kept = [self._best_setting, *([winner.contender.setting] if winner else [])]
        if (seconds := self._clock.left_s - reserved_s) <= 0:
            return []
        try:
            return self._builder.build(settings, kept, seconds)
        except BuildTimeoutError:
            return []

    def _try(self, proposal: Proposal, built: Built, holder: Ranked | None) -> None:
        """`holder` was the best when the batch began, so each candidate shows its own effect."""
        candidate, setting = proposal
        name, share = candidate.name, candidate.share
        holder = holder or self.best
        if holder and holder.contender.setting != self._plain and _extends(setting, holder):
            name = f"{holder.name} + {name}"
        if earlier := self._earlier_name(proposal, built, name):
            self._agenda.timed(proposal, 0, helps=False, is_out=False)
            reason = f"It is the same module as: {earlier}."
            self.record(name, setting, "identical", reason, share=share)
            return
        try:
            contender = self._gate.admit(setting, built)
            effect = self._screen(holder, contender) if holder else _SAME
            standing = _chained(holder.standing, effect) if holder else _SAME
            ranked, helps = Ranked(name, contender, standing), holder is None or is_faster(effect)
            leads = helps and self._overtakes(ranked, holder)
        except CandidateError as error:
            self._reject(proposal, error, name)
            return
        self._agenda.timed(proposal, effect.centre, helps=helps, is_out=effect.centre > FAR_SLOWER)
        self.first = self.first or contender
        if holder and helps:
            self._beaten[setting] = holder.contender.setting
        if leads:
            self.best = ranked
        fate = _fate_of(effect) if holder else "works"
        reason = " ".join(arithmetic_notes(candidate.flags)) if helps else ""
        self.record(name, setting, fate, reason, standing, share)

    def _overtakes(self, ranked: Ranked, holder: Ranked | None) -> bool:
        """Two of one batch have both beaten `holder`. If that cannot rank them, they meet."""
        best = self.best
        if best is None or best is holder:
            return True
        gap = _chained(ranked.standing, Estimate(-best.standing.centre, best.standing.half_width))
        if abs(gap.centre) <= gap.half_width:
            gap = self._screen(best, ranked.contender)
        return gap.centre < 0

    def _try_without(self, flag: str, setting: Setting, built: Built, winner: Ranked) -> None:
        """Each removal is held against the whole winner, so that small losses cannot add up."""
        name = f"without {flag}"
        try:
            contender = self._gate.admit(setting, built)
            is_same = _identity(built, setting) == _identity_of(winner.contender)
            loss = _SAME if is_same else self._loss(winner, contender)
        except CandidateError as error:
            self.record(name, setting, "needed", str(error))
            return
        standing = _chained(winner.standing, loss)
        if loss.centre < MIN_GAIN:
            self.best = Ranked(winner.name, contender, standing)
        self.record(name, setting, "removed" if loss.centre < MIN_GAIN else "needed", "", standing)

    def _screen(self, holder: Ranked, contender: Contender, *, reverse: bool = False) -> Estimate:
        shortest, longest = _SCREENING_S
        seconds = min(max(_SCREENING_SHARE * self._clock.budget_s, shortest), longest)
        first, second = (contender, holder.contender) if reverse else (holder.contender, contender)
        try:
            rule = screening(min(seconds, self._clock.left_s / 4))
            return hold_contest([first.entrant, second.entrant], rule).decision.estimate
        except EntrantError as error:
            if (first, second)[error.position] is contender:
                raise rejected_for(error) from error
            raise BenchError(f'"{holder.name}" worked at first, and now fails: {error}') from error

    def _loss(self, winner: Ranked, contender: Contender) -> Estimate:
        """A flag stays by the same test that it would have to pass as a candidate."""
        gain = self._screen(winner, contender, reverse=True)
        return Estimate(-gain.centre, gain.half_width)

    def _reject(self, proposal: Proposal, error: CandidateError, name: str = "plain") -> None:
        self._agenda.rejected(proposal, str(error), may_work_alone=error.fate != "timeout")
        self.record(name, proposal.setting, error.fate, str(error), share=proposal.candidate.share)

    def _earlier_name(self, proposal: Proposal, built: Built, name: str = "plain") -> str | None:
        if built.record.state != "built":
            return None
        identity = _identity(built, proposal.setting)
        earlier = self._modules.get(identity)
        self._modules.setdefault(identity, name)
        return earlier


def _identity(built: Built, setting: Setting) -> tuple[str, int]:
    """A module's file is named after its bytes."""
    return built.record.module.rpartition("/")[2], setting.threads


def _identity_of(contender: Contender) -> tuple[str, int]:
    return contender.entrant.case.module.name, contender.setting.threads


def _extends(setting: Setting, holder: Ranked) -> bool:
    return set(holder.contender.setting.flags) <= set(setting.flags)


def _chained(first: Estimate, second: Estimate) -> Estimate:
    return Estimate(first.centre + second.centre, math.hypot(first.half_width, second.half_width))


def _fate_of(effect: Estimate) -> Fate:
    # Screening stops once a gain is ruled out, which is before a loss is proved.
    is_no_gain = effect.centre - effect.half_width > -MIN_GAIN
    is_slower = effect.centre > FAR_SLOWER or (is_no_gain and effect.centre > 2 * MIN_GAIN)
    return "faster" if is_faster(effect) else "slower" if is_slower else "no gain"
