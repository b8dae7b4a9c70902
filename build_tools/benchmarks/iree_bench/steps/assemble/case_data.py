"""The data files of a tree, and how a flagfile names them."""

from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.models.data import Reference
from iree_bench.steps.models.entry_point import Value
from iree_bench.suite.checks import for_each_output
from iree_bench.suite.plan import Model
from iree_bench.tree.manifest import DATA_FOLDER, Expectation, InputSet
from iree_bench.tree.values import file_input, literal_input
from iree_bench.tree.writer import Payload, TreeContents


class CaseData:
    def __init__(self, contents: TreeContents, category: str) -> None:
        self._contents = contents
        self._category = category

    def add(self, file: HeldFile, suffix: str) -> str:
        """Put a file into the tree, and return its path there."""
        path = f"{self._category}/{DATA_FOLDER}/{file.sha256[:40]}{suffix}"
        self._contents.payloads[path] = Payload(*file)
        return path

    def named(self, file: HeldFile, suffix: str) -> str:
        """The same, with the path as a flagfile has it."""
        return from_case(self.add(file, suffix))

    def as_input(self, value: Value) -> str:
        if value.tensor and value.file:
            return file_input(value.tensor, self.named(value.file, value.file.path.suffix))
        return (value.tensor and literal_input(value.tensor)) or value.number


def expectation_of(model: Model, reference: Reference | None, data: CaseData) -> Expectation | None:
    if reference is None or reference.problem:
        return None
    outputs = [data.add(file, ".npy") for file in reference.outputs]
    others = [
        InputSet(
            each.name,
            list(map(data.as_input, each.inputs)),
            {n: data.add(file, ".npy") for n, file in zip(each.noise, each.outputs, strict=True)},
            dict(each.noise),
        )
        for each in reference.others
    ]
    return Expectation(
        outputs,
        model.tolerance,
        reference.origin,
        list(reference.types),
        for_each_output(model.checks, len(outputs)),
        list(reference.noise.values()),
        not model.has_own_tolerance,
        others,
    )


def from_case(path: str) -> str:
    return "../../" + path.partition("/")[2]


def types_of(inputs: list[Value]) -> tuple[str, ...]:
    return tuple(value.tensor.type if value.tensor else "scalar" for value in inputs)
