"""ONNX to the torch dialect, at an opset that the compiler knows and with static shapes."""

import argparse
import tempfile
from pathlib import Path

import onnx
from iree.compiler.tools.import_onnx import __main__ as importer

from iree_bench.errors import BenchError
from iree_bench.workers.onnx_files import gather, load_without_data, refuse_short_data, upgraded
from iree_bench.workers.onnx_shapes import inputs_of, pin_shapes
from iree_bench.workers.onnx_weights import load_weights_in, move_weights_out
from iree_bench.workers.protocol import MLIR_FILE, PARAMETERS_FILE, WorkerRequest, serve
from iree_bench.workers.weights_file import WEIGHTS_FILE


def import_onnx(request: WorkerRequest, output: Path) -> None:
    with tempfile.TemporaryDirectory(dir=output) as folder:
        path = gather(request, Path(folder))
        outputs = ["-o", str(output / MLIR_FILE), "--save-params-to", str(output / PARAMETERS_FILE)]
        options = importer.parse_arguments([str(path), *request["flags"], *outputs])
        moved = _prepare(path, request["shapes"], options, output)
        importer.main(options)
    if moved:
        load_weights_in(output / MLIR_FILE, moved)


def _prepare(
    path: Path, shapes: list[list[int]], options: argparse.Namespace, output: Path
) -> dict[str, str]:
    """Rewrite the file for the importer, which loads its own copy. Return the moved weights."""
    model = load_without_data(path)
    refuse_short_data(model, path.parent)
    _refuse_what_is_no_number(model.graph)
    pin_shapes(model.graph, shapes)
    moved = {}
    if not options.externalize_params:
        data_folder = options.data_dir or path.parent
        moved = move_weights_out(model.graph, data_folder, output / WEIGHTS_FILE)
    if not options.opset_version:
        model = upgraded(model)
    path.write_bytes(model.SerializeToString())
    return moved


def _refuse_what_is_no_number(graph: onnx.GraphProto) -> None:
    for role, values in (("input", inputs_of(graph)), ("output", graph.output)):
        for value in values:
            kind = (value.type.WhichOneof("value") or "tensor").removesuffix("_type")
            if value.type.tensor_type.elem_type == onnx.TensorProto.STRING:
                what = "holds strings"
            elif kind == "map" or (kind != "tensor" and role == "input"):
                what = f"is of the type {kind}"
            else:
                continue
            raise BenchError(
                f'Its {role} "{value.name}" {what}, and a benchmark needs tensors of numbers.\n'
                "Export the part of the model that works on those, or list it under XFAIL."
            )


if __name__ == "__main__":
    serve(import_onnx)
