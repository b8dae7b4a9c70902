"""From an error and its place to the nodes that it may be about. Only a trial confirms them."""

import re
from collections.abc import Sequence
from pathlib import Path

from iree_bench.graphs.graph import Graph

_OPERATION = re.compile(r"[a-z_]\w*(?:\.\w+)+")
_LINE_START = 500  # A constant's line can be megabytes long.


def named_by(error: str, graph: Graph, pieces: Sequence[int]) -> tuple[int, ...]:
    names = set(_OPERATION.findall(error))
    return tuple(p for p in pieces if any(_is_one_of(n.op, names) for n in graph.nodes([p])))


def placed_at(place: str, mlir: Path, graph: Graph, pieces: Sequence[int]) -> tuple[int, ...]:
    """Importers keep the order, so the third Conv in the MLIR is the third in the model."""
    file, line, _ = place.rsplit(":", 2)
    if file != mlir.name or mlir.suffix != ".mlir" or not int(line):
        return ()
    with mlir.open(encoding="utf-8", errors="replace") as text:
        operations = [_operation_in(each[:_LINE_START]) for each in text]
    if not (operation := "".join(operations[int(line) - 1 : int(line)])):
        return ()
    alike = named_by(operation, graph, pieces) or tuple(
        p for p in pieces if any(_may_become(node.op, operation) for node in graph.nodes([p]))
    )
    if operations.count(operation) != len(alike):
        return alike
    return (alike[operations[: int(line) - 1].count(operation)],)


def _operation_in(line: str) -> str:
    found = (name for name in _OPERATION.findall(line) if name != "torch.operator")
    return next(found, "")


def _is_one_of(op: str, names: set[str]) -> bool:
    """As Conv is onnx.Conv, CUMSUM is tfl.cumsum, and aten.pow.Scalar is torch.aten.pow.Scalar."""
    return any(f".{name}".lower().endswith(f".{op.lower()}") for name in names)


def _may_become(op: str, operation: str) -> bool:
    """As PyTorch turns aten.conv2d into aten.convolution, and aten.pad into constant_pad_nd."""
    stem = re.match("[a-z]+", op.removeprefix("aten.").lstrip("_"))
    return bool(stem and re.search(rf"[._]{stem[0]}", operation.removeprefix("torch.aten")))
