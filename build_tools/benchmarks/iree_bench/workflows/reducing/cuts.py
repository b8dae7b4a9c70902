"""The oracle that writes each cut as a model, and asks the real compiler and runtime about it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError, UnreachableError
from iree_bench.files import remove
from iree_bench.graphs.graph import Values
from iree_bench.text import count, shorten
from iree_bench.workers.graph_terms import CutOrder, Written
from iree_bench.workflows.built_model import BuiltModel
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.reducing import hints
from iree_bench.workflows.reducing.attempts import Attempt, MachineError
from iree_bench.workflows.reducing.outputs import FailedRun, failed_run, judged_outputs
from iree_bench.workflows.reducing.search import Cut, Observation, TensorError
from iree_bench.workflows.reducing.subject import Subject
from iree_bench.workflows.reducing.tester import Tester

_MOST_WATCHED = 100
# The places of an output's largest values mean nothing for the tensors before it.
_INSTEAD_OF_TOP_K = "cosine=0.99"


class Specimen(NamedTuple):
    """A model that has shown a symptom."""

    attempt: Attempt
    run: FailedRun | None = None
    # The rest is for a cut.
    order: CutOrder | None = None
    written: Written | None = None
    values: Values = {}  # noqa: RUF012 - never changed


def suite_for_cut(
    whole: ModelSuite, model: Path, order: CutOrder, written: Written, values: Values
) -> ModelSuite:
    files = (f"{values[name].tensor.type}=@{values[name].file}" for name in order.inputs)
    return replace(
        whole,
        source=str(model),
        function="",
        script_args=(),
        inputs=[*files, *written.more_inputs] if values else (),
        verify=_INSTEAD_OF_TOP_K if whole.verify.startswith("top-k") else whole.verify,
    )


class CutOracle:
    def __init__(self, subject: Subject, suite: ModelSuite, tester: Tester, folder: Path) -> None:
        self.specimens: dict[Cut, Specimen] = {}
        self.unchecked = ""  # What the last cut that ran without a symptom leaves open.
        self._subject, self._graph = subject, subject.graph
        self._suite, self._tester = suite, tester
        self._folders = (folder / f"cut-{number}" for number in itertools.count(1))
        self._last: tuple[CutOrder, Path, Written] | None = None

    def input_sets(self) -> Iterator[int | None]:
        if self._subject.why_no_values:
            self.unchecked = f"It was built and not run, because {self._subject.why_no_values}."
            return iter([None])
        return iter([0]) if self._suite.verify == "off" else self._subject.input_sets()

    def observe(self, cut: Cut) -> Observation:
        if not (pieces := self._defined(cut)):
            return Observation()
        try:
            specimen = self._attempt(cut._replace(pieces=pieces), ())
        except (MachineError, UnreachableError):
            raise
        except BenchError as error:
            doubt = shorten(error.first_line)
            self._report(cut, f"no verdict. {doubt}")
            return Observation(doubt=f"The rest of the model could not be tried: {doubt}")
        attempt = specimen.attempt
        self._report(cut, attempt.symptom.kind if attempt.symptom else "fine")
        if attempt.symptom is None:
            self.unchecked = self.unchecked if cut.inputs is None else attempt.unchecked
            remove(attempt.folder)
            return Observation()
        if attempt.staged:
            specimen = specimen._replace(run=failed_run(attempt.staged, attempt.symptom))
        self.specimens[cut.for_symptom(attempt.symptom)] = specimen
        return Observation(attempt.symptom, self.suspects(specimen, pieces))

    def watch(self, cut: Cut) -> list[TensorError]:
        pieces = self._defined(cut)
        tensors = self._graph.results(pieces)
        errors: dict[int, TensorError] = {}
        with suppress(BenchError):  # More outputs can bring out another fault.
            watched = tensors[:: -math.ceil(len(tensors) / _MOST_WATCHED) or None]
            specimen = self._attempt(cut._replace(pieces=pieces), watched)
            names, staged = self._outputs_of(specimen), specimen.attempt.staged
            for output in judged_outputs(staged) if staged else ():
                if (piece := self._graph.maker(names[output.number])) is not None:
                    found = TensorError(piece, output.error, output.is_wrong)
                    errors[piece] = max(found, errors.get(piece, found), key=_severity)
        self._report(cut, f"looked at {count(len(errors), 'result')}")
        return sorted(errors.values())

    def suspects(self, specimen: Specimen, pieces: Sequence[int]) -> tuple[int, ...]:
        attempt, graph = specimen.attempt, self._graph
        if specimen.run:
            names = self._outputs_of(specimen)
            makers = (graph.maker(names[each.number]) for each in specimen.run.wrong)
            first = sorted(piece for piece in makers if piece is not None)[:1]
            return tuple(graph.ancestors(first, pieces))
        if attempt.place and (prepared := BuiltModel(attempt.build_dir).prepared):
            mlir = prepared.imported.mlir.path
            if placed := hints.placed_at(attempt.place, mlir, graph, pieces):
                return placed
        return hints.named_by(attempt.message, graph, pieces)

    def _outputs_of(self, specimen: Specimen) -> list[str]:
        return list(specimen.order.outputs if specimen.order else self._graph.listing.outputs)

    def _defined(self, cut: Cut) -> tuple[int, ...]:
        """On inputs of our own choice, a model may give NaN, and no runtime need agree on that."""
        values = self._subject.values(cut.inputs) if cut.inputs else {}
        undefined = self._graph.touching(name for name, value in values.items() if value.has_nan)
        return tuple(piece for piece in cut.pieces if piece not in undefined)

    def _attempt(self, cut: Cut, watched: Sequence[str]) -> Specimen:
        self._tester.check_time()
        values, folder = self._subject.values(cut.inputs or 0), next(self._folders)
        order = self._graph.order(cut.pieces, values, watched)
        model, written = self._write(order, folder / "model")
        suite = replace(suite_for_cut(self._suite, model, order, written, values), flags=cut.flags)
        if cut.inputs is None:
            suite = replace(suite, verify="off")
        share = len(cut.pieces) / len(self._graph.everything)
        attempt = self._tester.attempt_cut(suite, folder / "project", share, cut.inputs is not None)
        return Specimen(attempt, None, order, written, values)

    def _write(self, order: CutOrder, folder: Path) -> tuple[Path, Written]:
        """The same nodes are tried again with other flags, and on other inputs."""
        if self._last is None or self._last[0] != order:
            written = self._subject.file.cut(order, folder)
            self._last = order, folder / self._subject.file.cut_name, written
        return self._last[1:]

    def _report(self, cut: Cut, outcome: str) -> None:
        what = count(len(self._graph.nodes(cut.pieces)), "node")
        if self._suite.flags:
            what += f" with {count(len(cut.flags), 'flag')}"
        if name := self._subject.name_of(cut.inputs or 0):
            what += f" on {name}"
        self._tester.say(f"  {what}: {outcome}")


def _severity(found: TensorError) -> tuple[bool, float]:
    return found.is_wrong, found.error
