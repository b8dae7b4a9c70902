"""What `reduce` found. docs/reducing.md describes the file."""

from pathlib import Path

import msgspec

from iree_bench.toolchain.identity import Toolchain
from iree_bench.workflows.reducing.symptoms import SymptomKind

FORMAT = 1
DEFAULT_BUDGET_S = 600.0


class FaultyNode(msgspec.Struct, frozen=True):
    name: str
    op: str


class ErrorAfter(msgspec.Struct, frozen=True):
    node: FaultyNode
    error: float | None  # In the units of the tolerance. None if it is no number.


class Fault(msgspec.Struct, frozen=True, kw_only=True):
    symptom: SymptomKind
    nodes: list[FaultyNode]  # Empty if no node is to blame, or the model cannot be cut.
    flags: list[str]  # Those of the user's that it needs.
    folder: str
    message: str
    is_smallest: bool  # The search for it came to its end.
    inputs: str = ""  # On which it shows, unless they are the model's timed ones.
    others: list[list[FaultyNode]] = []  # The other places where it was seen.
    growth: list[ErrorAfter] = []  # Of an error that grows slowly.


class Reduction(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    created: str
    model: str
    nodes: int | None  # None if the model cannot be read as nodes.
    complete: bool
    faults: list[Fault]
    notes: list[str]  # What was not tried, or not checked.
    builds: int
    inputs: list[str] = []  # The types on which a model with faults was tried, if it imports.


class Reproducer(msgspec.Struct, frozen=True, kw_only=True):
    """All that goes into a fault's folder. Its texts are fit to be published."""

    files: dict[str, Path]  # By their names in the folder.
    format: str  # Of the model.
    model: str
    source: str  # What the compiler gets. Empty if the import wrote nothing.
    inputs: list[str]  # The values of --input for iree-bench.
    weight_bytes: int | None  # None for the whole model.
    compile_flags: list[str]
    own_flags: list[str]  # The user's among them.
    run_flags: list[str]  # Empty unless the fault shows in a run.
    timeout_s: float  # Of the step that fails.
    verify: str
    origin: str  # Of the right outputs.
    compiler: Toolchain
    runtime: Toolchain
    packages: list[str]  # Those that imported the model.
    machine: str
