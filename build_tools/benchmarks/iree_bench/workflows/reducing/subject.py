"""The model that is cut: its graph, and its tensors' values on each set of inputs."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.graphs.graph import Graph, Values
from iree_bench.steps.models.data import Reference
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.workers.calling import WorkerError
from iree_bench.workflows.built_model import BuiltModel
from iree_bench.workflows.reducing.attempts import Attempt


class UncuttableError(Exception):
    """The text says why."""


class Subject:
    def __init__(self, whole: Attempt, folder: Path) -> None:
        self.built, self._folder = BuiltModel(whole.build_dir), folder
        self._prepared = self.built.prepared if whole.is_imported else None
        if (file := self.built.file_to_cut(self._prepared)) is None:
            title = FORMATS[self.built.original.format].title
            raise UncuttableError(f"A {title} model is cut as MLIR, and the import gave none.")
        self.file = file
        try:
            self._listing = file.listing(folder / "listing")
        except WorkerError as error:
            if self._prepared is None:  # Neither of its readers can open it.
                raise InputError(whole.message) from error
            raise UncuttableError(error.first_line) from error
        self._values: dict[int, Values] = {0: {}}
        self.why_no_values = self._record_timed_values()
        self.graph = Graph(self._listing, self._values[0])
        if not self.graph.everything:
            raise UncuttableError("It has no nodes.")

    def values(self, inputs: int) -> Values:
        if inputs not in self._values:
            files = [value.file.path for value in self._others[inputs - 1].inputs if value.file]
            self._values[inputs] = self.file.values(files, self._folder / f"values-{inputs}")
        return self._values[inputs]

    def input_sets(self) -> Iterator[int]:
        yield 0
        yield from range(1, 1 + len(self._others))

    def name_of(self, inputs: int) -> str:
        return self._others[inputs - 1].name if inputs else ""

    @cached_property
    def _others(self) -> tuple[Reference, ...]:
        return self.built.other_inputs(self.built.entry_point(self._prepared, self._listing))

    def _record_timed_values(self) -> str:
        """Return why there are none."""
        if not FORMATS[self.file.format].engine:
            return "no framework gives the values of MLIR's tensors"
        if not set(self._listing.inputs) <= self._listing.types.keys():
            raise UncuttableError("One of its inputs is not a tensor of numbers.")
        inputs = self.built.timed_inputs(self.built.entry_point(self._prepared, self._listing))
        try:
            self._values[0] = self.file.values(inputs, self._folder / "values-0")
        except WorkerError as error:
            return f"its framework cannot run it ({error.first_line})"
        return ""
