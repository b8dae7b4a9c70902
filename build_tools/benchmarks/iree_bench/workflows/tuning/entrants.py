"""From a built setting to one that is fit to be timed: it runs, and its answer is right."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench.compare.answers import compare_answers
from iree_bench.compare.comparison import AnswerChange
from iree_bench.devices.station import Station
from iree_bench.errors import BenchError
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S, Entrant, admit
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.workflows.tuning.builds import Built
from iree_bench.workflows.tuning.clock import Clock
from iree_bench.workflows.tuning.outcome import Fate
from iree_bench.workflows.tuning.settings import Setting

# As for VERIFY auto.
_TOLERANCE = 1e-3
_OUTPUT = "tuned.vmfb"


class Contender(NamedTuple):
    setting: Setting
    entrant: Entrant
    compile_command: str
    baseline: Case | None  # Of the same thread count.


class CandidateError(Exception):
    """A setting is out. The text says why."""

    def __init__(self, fate: Fate, reason: str) -> None:
        super().__init__(reason)
        self.fate = fate


class NoReferenceError(BenchError):
    """Nothing can tell whether a candidate's answer is right."""


def rejected_for(error: CaseError) -> CandidateError:
    if error.code == "timeout":
        return CandidateError("timeout", "A launch took too long.")
    fate: Fate = "wrong" if error.code == "wrong-answer" else "failed"
    return CandidateError(fate, error.first_line)


class Gate:
    """The reference is the model's framework, or else the plain build."""

    def __init__(self, station: Station, clock: Clock, tolerance: float | None) -> None:
        self.station = station
        self.plain: Contender | None = None  # Even if its answer is wrong.
        self._clock = clock
        self._tolerance = tolerance
        self._allowed = _TOLERANCE if tolerance is None else tolerance
        self._timeout_s = min(DEFAULT_TIMEOUT_S, clock.budget_s / 2)

    def admit_plain(self, setting: Setting, built: Built) -> Contender:
        plain = self.plain = self._stage(setting, built, even_if_wrong=True)
        self._timeout_s = self._clock.limit_for(plain.entrant.trial_s)
        if plain.entrant.trial.wrong_answer:
            raise CandidateError("wrong", plain.entrant.trial.wrong_answer)
        return plain

    def admit(self, setting: Setting, built: Built) -> Contender:
        contender = self._stage(setting, built, even_if_wrong=False)
        if contender.entrant.trial.is_verified:
            return contender
        if self.plain is None or self.plain.entrant.trial.wrong_answer:
            raise NoReferenceError(
                "The plain build fails, and the model has no framework to check other builds. It "
                "runs with these, so give them and check its answer yourself: "
                + " ".join(f"--compile-flag={flag}" for flag in setting.flags)
            )
        change = self.change_from(self.plain, contender)
        if change.kind == "not compared":
            raise CandidateError("skipped", change.text)
        if change.largest is None or change.largest > self._allowed:
            raise CandidateError("wrong", change.text)
        return contender

    def change_from(self, plain: Contender, contender: Contender) -> AnswerChange:
        try:
            return compare_answers(plain.entrant.staged, contender.entrant.staged, self._allowed)
        except CaseError as error:
            raise rejected_for(error) from error

    def _stage(self, setting: Setting, built: Built, *, even_if_wrong: bool) -> Contender:
        tree, record = built
        if record.state != "built":
            raise CandidateError("timeout" if built.timed_out else "failed", built.error)
        try:
            case = self._with_tolerance(load_case(tree, record))
            entrant = admit(case, self.station, self._timeout_s, even_if_wrong=even_if_wrong)
        except CaseError as error:
            if error.status == "skipped":  # No flag changes the device.
                raise BenchError(
                    f"This device cannot run the model: {error}. See what it can run with: "
                    "iree-bench devices"
                ) from error
            raise rejected_for(error) from error
        own = tree.by_id.get(record.facts.baseline) if record.facts else None
        return Contender(
            setting,
            entrant,
            tree.compile_command(record.compile_key, str(Path.cwd() / _OUTPUT)),
            load_case(tree, own) if own else None,
        )

    def _with_tolerance(self, case: Case) -> Case:
        if self._tolerance is None or case.expectation is None:
            return case
        expectation = msgspec.structs.replace(
            case.expectation, tolerance=self._tolerance, allows_noise=False
        )
        return dataclasses.replace(case, expectation=expectation)
