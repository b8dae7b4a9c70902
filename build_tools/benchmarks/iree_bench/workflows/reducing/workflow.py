"""A whole reduction: from a model to its faults, each with what shows it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import BenchError
from iree_bench.files import remove
from iree_bench.steps.models.entry_point import EntryPoint
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S
from iree_bench.workers.calling import WorkerError
from iree_bench.workflows.built_model import BuiltModel
from iree_bench.workflows.model_project import folder_for, for_device
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.privacy import masked_flags, public_source
from iree_bench.workflows.progress import Say
from iree_bench.workflows.reducing.attempts import Attempt
from iree_bench.workflows.reducing.cuts import CutOracle, Specimen
from iree_bench.workflows.reducing.outputs import failed_run
from iree_bench.workflows.reducing.reduction import (
    DEFAULT_BUDGET_S,
    ErrorAfter,
    Fault,
    FaultyNode,
    Reduction,
    Reproducer,
)
from iree_bench.workflows.reducing.reproducers import reproducer_of
from iree_bench.workflows.reducing.search import Culprit, Cut, FaultSearch, Observation
from iree_bench.workflows.reducing.subject import Subject, UncuttableError
from iree_bench.workflows.reducing.tester import OutOfTimeError, Tester, crowding
from iree_bench.workflows.running import open_station


@dataclass(frozen=True, kw_only=True)
class ReduceOptions:
    output: Path
    budget_s: float = DEFAULT_BUDGET_S
    timeout_s: float = DEFAULT_TIMEOUT_S
    device: DeviceChoice = field(default_factory=DeviceChoice)
    tool_dir: Path | None = None


class Reduced(NamedTuple):
    reduction: Reduction
    reproducers: list[Reproducer]  # One for each fault.
    stopped_by: BaseException | None  # An interrupt or an error, for the caller to raise.


@contextmanager
def reduced(suite: ModelSuite, options: ReduceOptions, say: Say) -> Iterator[Reduced]:
    """The reproducers' files are there until the block ends."""
    suite = for_device(replace(suite.located(), baselines=False), options.device, options.tool_dir)
    with (
        open_station(None, options.device, options.tool_dir) as station,
        folder_for("reduce", suite) as folder,
    ):
        station.check_architecture()
        remove(scratch := folder / "scratch")
        try:
            tester = Tester(station, options.budget_s, options.timeout_s, say)
            yield _Reducer(suite, options.output, tester, scratch).run()
        finally:
            remove(scratch)


def _note_on_hangs() -> str:
    busy = (
        f" This machine has {crowding():.0f} busy programs for each core."
        if crowding() >= 2
        else ""
    )
    return f"A slow compile looks like a hang.{busy} To tell them apart, raise --compile-timeout."


class _Reducer:
    def __init__(self, suite: ModelSuite, output: Path, tester: Tester, scratch: Path) -> None:
        self._suite, self._output, self._tester, self._scratch = suite, output, tester, scratch
        self._gaps: list[str] = []  # Why the search is incomplete.
        self._notes: list[str] = []
        self._subject: Subject | None = None
        self._specimens: dict[Cut, Specimen] = {}
        self._culprits: list[Culprit] = []

    def run(self) -> Reduced:
        self._tester.say("Trying the whole model")
        whole = self._tester.attempt_whole(self._suite, self._scratch / "whole")
        if whole.symptom is None:
            return self._sound(whole)
        self._tester.say(f"  {whole.symptom.kind}: {whole.message}")
        specimen = Specimen(
            whole, failed_run(whole.staged, whole.symptom) if whole.staged else None
        )
        built = BuiltModel(whole.build_dir)
        flags = tuple(built.one_by_one(tuple(self._suite.flags)))
        cut = Cut((), flags, specimen.run.inputs if specimen.run else None)
        self._culprits = [Culprit(cut, Observation(), whole.symptom, is_whole_model=True)]
        stopped_by = self._search_until_stopped(specimen)
        if any(culprit.symptom.kind == "compile-timeout" for culprit in self._culprits):
            self._notes.append(_note_on_hangs())
        numbered = enumerate(self._culprits, 1)
        pairs = [self._describe(number, culprit, specimen) for number, culprit in numbered]
        nodes = self._subject.graph.listing.count if self._subject else None
        entry = built.prepared.entry_point if whole.is_imported and built.prepared else None
        reduction = self._reduction(nodes, [fault for fault, _ in pairs], entry)
        return Reduced(reduction, [reproducer for _, reproducer in pairs], stopped_by)

    def _sound(self, whole: Attempt) -> Reduced:
        built, nodes = BuiltModel(whole.build_dir), None
        self._notes += filter(None, [whole.unchecked])
        if file := built.file_to_cut(built.prepared):
            with suppress(WorkerError):
                nodes = file.listing(self._scratch / "listing").count
        return Reduced(self._reduction(nodes, []), [], None)

    def _search_until_stopped(self, whole: Specimen) -> BaseException | None:
        try:
            self._search(whole)
        except UncuttableError as error:
            self._gaps.append(f"The model cannot be cut. {error}")
        except OutOfTimeError:
            self._gaps.append("The budget ended. Raise --budget to go further.")
        except KeyboardInterrupt as interrupt:
            self._gaps.append("It was interrupted.")
            return interrupt
        except BenchError as error:
            if self._subject is None:
                raise
            self._gaps.append("An error ended it.")
            return error
        return None

    def _search(self, whole: Specimen) -> None:
        subject = self._subject = Subject(whole.attempt, self._scratch)
        first, everything = self._culprits[0], subject.graph.everything
        first.cut = first.cut._replace(pieces=everything)
        if first.symptom.needs_a_run and subject.why_no_values:
            raise UncuttableError(f"A cut could not be run, because {subject.why_no_values}.")
        oracle = CutOracle(subject, self._suite, self._tester, self._scratch)
        first.seen = Observation(first.symptom, oracle.suspects(whole, everything))
        search = FaultSearch(subject.graph, oracle)
        self._specimens, self._culprits = oracle.specimens, search.culprits
        try:
            search.run(first)
        except BaseException:
            search.add_glimpses()
            raise
        self._gaps += filter(None, [search.doubt])
        if oracle.unchecked:
            self._notes.append(f"About the rest of the model: {oracle.unchecked}")
        if search.culprits[-1].growth:
            self._notes.append("An error that grows slowly can hide a small fault behind it.")

    def _describe(self, number: int, culprit: Culprit, whole: Specimen) -> tuple[Fault, Reproducer]:
        cut, subject = culprit.cut, self._subject
        specimen = whole if culprit.is_whole_model else self._specimens[cut]
        fault = Fault(
            symptom=culprit.symptom.kind,
            nodes=[] if culprit.growth else self._nodes(cut.pieces),
            flags=masked_flags(cut.flags),
            folder=str(self._output / f"{number}-{culprit.symptom.kind}"),
            message=specimen.attempt.message,
            is_smallest=culprit.is_smallest,
            inputs=subject.name_of(cut.inputs or 0) if subject and specimen.order else "",
            others=list(map(self._nodes, culprit.others)),
            growth=[
                ErrorAfter(self._nodes([piece])[-1], error if math.isfinite(error) else None)
                for piece, error, _ in culprit.growth
            ],
        )
        return fault, reproducer_of(specimen, self._tester.station, self._tester.launch_s)

    def _nodes(self, pieces: Sequence[int]) -> list[FaultyNode]:
        nodes = self._subject.graph.nodes(pieces) if self._subject else []
        return [FaultyNode(node.name, node.op) for node in nodes]

    def _reduction(
        self, nodes: int | None, faults: list[Fault], entry: EntryPoint | None = None
    ) -> Reduction:
        return Reduction(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            model=public_source(self._suite.source),
            nodes=nodes,
            complete=not self._gaps,
            faults=faults,
            notes=[*self._gaps, *self._notes],
            builds=self._tester.builds,
            inputs=list(map(str, entry.inputs)) if entry else [],
        )
