"""Building one model the usual way, and running it, to see what goes wrong."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast, get_args

import msgspec

from iree_bench.devices.station import Station
from iree_bench.errors import BenchError, InputError
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.timing.staged import StagedCase
from iree_bench.tree.manifest import CaseRecord, ModelFault
from iree_bench.workflows.model_project import build_model_in, with_options
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say
from iree_bench.workflows.reducing.symptoms import Symptom, SymptomKind


class Attempt(NamedTuple):
    folder: Path  # Of its project.
    suite: ModelSuite
    symptom: Symptom | None = None
    message: str = ""  # What a user is told of the symptom.
    place: str = ""  # Of a compile error, in the MLIR.
    case: Case | None = None
    staged: StagedCase | None = None
    unchecked: str = ""  # What it was not seen to do right, though it shows no symptom.

    @property
    def build_dir(self) -> Path:
        return self.folder / "build"

    @property
    def is_imported(self) -> bool:
        """Ask before `BuiltModel.prepared`: a failed import is not kept, and would run again."""
        return not self.symptom or self.symptom.kind != "import-error"


class MachineError(BenchError):
    """A build failed for want of memory or disk, or of a tool. No other cut will fare better."""


def build(suite: ModelSuite, folder: Path, say: Say, timeout_s: float) -> Attempt:
    tree = build_model_in(folder, suite, say, timeout_s=timeout_s)
    (record,) = tree.cases
    if record.failure is None:
        return Attempt(folder, suite, case=load_case(tree, record))
    code, error, place = msgspec.structs.astuple(record.failure)
    if code not in get_args(ModelFault):
        raise _no_verdict(record, code)
    kind = cast(SymptomKind, code)
    if kind == "compile-timeout":
        message = f"The compiler had not finished after {suite.compile_timeout_s:g} s."
        return Attempt(folder, suite, Symptom(kind), message)
    return Attempt(folder, suite, Symptom(kind, error), error, place)


def run(built: Attempt, station: Station, timeout_s: float, *, on_all_inputs: bool) -> Attempt:
    """A cut is right or wrong on the inputs that it was given, and on no others."""
    case = built.case
    assert case
    if case.expectation and not on_all_inputs:
        case = replace(case, expectation=msgspec.structs.replace(case.expectation, others=[]))
    try:
        staged = Entrant(case, station, timeout_s).staged
    except CaseError as error:
        if error.code != "unfit-device":
            raise
        return built._replace(unchecked=f"It was not run: {error}")
    built = built._replace(staged=staged)
    try:
        verification = admit(case, station, timeout_s).trial.verification
    except CaseError as error:
        return built._replace(symptom=_symptom_of(error), message=error.first_line)
    if verification and verification.passed:
        return built
    why = f" {verification.unchecked}" if verification else ""
    return built._replace(unchecked=f"Its answer was not checked.{why}")


def _symptom_of(error: CaseError) -> Symptom:
    """A failure on other inputs than the timed ones is wrapped in an error that names them."""
    if error.code == "wrong-answer":
        return Symptom("wrong-answer")
    cause = error.__cause__ if isinstance(error.__cause__, CaseError) else error
    return Symptom("run-error", cause.first_line)


def _no_verdict(record: CaseRecord, code: str) -> BenchError:
    kinds = {"bad-input": InputError, "bad-flag": InputError, "machine": MachineError}
    return kinds.get(code, BenchError)(with_options(record.input_error or record.reason))
