"""Giving MLIR's operations the labels of the nodes that they came from."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from iree.compiler import ir

from iree_bench.workers.graph_terms import LABEL


def write_labelled(module: Any, nodes: Iterable[tuple[int, Any]], target: Path) -> None:
    """`nodes` has each node's number, and its operation."""
    for number, op in nodes:
        location = ir.Location.name(f"{LABEL}{number}", context=module.context)
        for inner in walk(op):
            inner.location = location
    with target.open("wb") as file:
        module.operation.print(file=file, binary=True, enable_debug_info=True)


def walk(op: Any) -> Iterator[Any]:
    yield op
    for block in (block for region in op.regions for block in region):
        for inner in block:
            yield from walk(inner.operation)
