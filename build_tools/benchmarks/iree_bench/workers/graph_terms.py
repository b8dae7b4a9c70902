"""What the worker `graph` is asked, and what it answers. Every format speaks in these terms."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from iree_bench.answers.errors import Array
from iree_bench.tree.values import Tensor

# An integer constant up to this size is a shape, an axis or a padding, and gives nothing away.
_MOST_SETTINGS = 16
# In labelled MLIR, an operation's location is this and the number of its node.
LABEL = "iree-bench-node-"
LABELLED = re.compile(rf"{LABEL}(\d+)")


class Node(msgspec.Struct, frozen=True):
    """One operator. Control flow is one node, with all that its branches hold and read."""

    name: str
    op: str
    inputs: list[str]  # Without the constants that the file holds: those go with the node.
    outputs: list[str]
    attributes: str = ""  # Equal for two nodes whose attributes are equal.
    scope: str = ""  # The module that it is part of, where the format has those.

    @property
    def title(self) -> str:
        return f"{self.scope}/{self.name}" if self.scope else self.name


class Listing(msgspec.Struct, frozen=True, kw_only=True):
    nodes: list[Node]  # Each after those that it reads from.
    count: int  # Of nodes as the format counts them, which may be with its constants.
    function: str
    inputs: list[str]
    outputs: list[str]
    types: dict[str, Tensor]  # Of the tensors whose type and shape the file tells.
    opaque: list[str] = []  # Values that no function can take, such as strings and lists.
    shapes: list[str] = []  # Tensors that only tell a shape which the inputs' shapes decide.


class Recorded(msgspec.Struct, frozen=True):
    """A tensor's value, as the framework computed it."""

    tensor: Tensor
    file: str
    has_nan: bool


class CutOrder(msgspec.Struct, frozen=True):
    nodes: list[int]
    inputs: dict[str, Tensor]
    constants: dict[str, Recorded]  # What other nodes computed from constants alone.
    outputs: dict[str, Tensor | None]


class Written(NamedTuple):
    weight_bytes: int
    side_files: list[str] = []  # noqa: RUF012 - The names of its external data.
    # What it takes after the order's inputs, as values of FUNCTION_INPUTS.
    more_inputs: list[str] = []  # noqa: RUF012


class GraphFile(Protocol):
    """A model of one format."""

    def listing(self) -> Listing: ...

    def write(self, order: CutOrder, constants: Mapping[str, Array], target: Path) -> Written:
        """Write some nodes as a model of their own. `constants` has the values of the order's."""

    def label(self, imported: Path, target: Path) -> None:
        """Write the build's import again, in its form, with each node's label as its location."""


def weight_bytes(size: int, item_bytes: int, *, is_float: bool) -> int:
    """How much of a constant counts as weights."""
    return size * item_bytes if is_float or size > _MOST_SETTINGS else 0
