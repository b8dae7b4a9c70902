"""The data files of a tree, and how a flagfile names them."""

from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.models.entry_point import Value
from iree_bench.tree.manifest import DATA_FOLDER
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


def from_case(path: str) -> str:
    return "../../" + path.partition("/")[2]


def types_of(inputs: list[Value]) -> tuple[str, ...]:
    return tuple(value.tensor.type if value.tensor else "scalar" for value in inputs)
