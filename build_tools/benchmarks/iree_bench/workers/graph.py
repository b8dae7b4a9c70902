"""A model as nodes and tensors: listing them, cutting, labelling, and computing values."""

import importlib
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from iree_bench.tree.values import ELEMENT_OF_DTYPE, Tensor
from iree_bench.workers.frameworks import opened
from iree_bench.workers.graph_terms import CutOrder, GraphFile, Recorded
from iree_bench.workers.protocol import WorkerRequest, serve, write_info


def work(request: WorkerRequest, output: Path) -> None:
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        reader = importlib.import_module(f"iree_bench.workers.{request['reader']}")
        model: GraphFile = reader.read(request, Path(scratch))
        if "order" in request:
            write_info(output, _cut(model, Path(request["order"]), output / request["name"]))
        elif "imported" in request:
            write_info(output, model.listing())
            model.label(Path(request["imported"]), output / Path(request["imported"]).name)
        elif "inputs" in request:
            write_info(output, _values(model, request, Path(scratch, "watched"), output))
        else:
            write_info(output, model.listing())


def _cut(model: GraphFile, order_file: Path, target: Path) -> object:
    order = msgspec.json.decode(order_file.read_bytes(), type=CutOrder)
    constants = {name: np.load(value.file) for name, value in order.constants.items()}
    return model.write(order, constants, target)


def _values(
    model: GraphFile, request: WorkerRequest, folder: Path, output: Path
) -> dict[str, Recorded]:
    """The framework runs a copy of the model that gives every tensor as an output."""
    listing, inputs = model.listing(), [np.load(path) for path in request["inputs"]]
    opaque = set(listing.opaque)
    names = [name for node in listing.nodes for name in node.outputs if name not in opaque]
    given = dict(zip(listing.inputs, inputs, strict=True))
    types = {name: Tensor(a.shape, listing.types[name].element) for name, a in given.items()}
    order = CutOrder(list(range(len(listing.nodes))), types, {}, dict.fromkeys(names))
    folder.mkdir()
    side_files = {name: folder / name for name in model.write(order, {}, folder / "all").side_files}
    copy = {"model": folder / "all", "external_data": side_files, "entry": "main"}
    with opened(request | copy, folder) as evaluate:
        values = given | dict(zip(names, evaluate(inputs).outputs, strict=True))
    recorded = {}
    for number, (name, array) in enumerate(values.items()):
        if isinstance(array, np.ndarray | np.generic) and array.dtype.name in ELEMENT_OF_DTYPE:
            np.save(file := output / f"{number}.npy", array)
            known = listing.types.get(name)
            element = known.element if known else ELEMENT_OF_DTYPE[array.dtype.name]
            tensor = Tensor(array.shape, element)
            recorded[name] = Recorded(tensor, str(file), bool(np.isnan(array).any()))
    return recorded


if __name__ == "__main__":
    serve(work)
