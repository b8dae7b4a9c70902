"""ONNX to the torch dialect, at an opset that the compiler knows and with static shapes."""

import tempfile
from pathlib import Path

import onnx
from iree.compiler.tools.import_onnx import __main__ as importer

from iree_bench.workers.onnx_files import gather, load_without_data, upgraded
from iree_bench.workers.protocol import MLIR_FILE, PARAMETERS_FILE, WorkerRequest, serve


def import_onnx(request: WorkerRequest, output: Path) -> None:
    with tempfile.TemporaryDirectory(dir=output) as folder:
        path = gather(request, Path(folder))
        model = load_without_data(path)
        _pin_shapes(model.graph, request["shapes"])
        if not any(flag.startswith("--opset-version") for flag in request["flags"]):
            model = upgraded(model)
        path.write_bytes(model.SerializeToString())
        del model  # The importer loads its own copy, and can use this memory.
        outputs = ["-o", str(output / MLIR_FILE), "--save-params-to", str(output / PARAMETERS_FILE)]
        importer.main(importer.parse_arguments([str(path), *request["flags"], *outputs]))


def _pin_shapes(graph: onnx.GraphProto, shapes: list[list[int]]) -> None:
    """Give each dynamic input dimension its size from `shapes`, or else 1."""
    weights = {initializer.name for initializer in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    sizes_by_name: dict[str, int] = {}
    for position, value in enumerate(inputs):
        dimensions = value.type.tensor_type.shape.dim
        given = shapes[position] if len(shapes) == len(inputs) else []
        for axis, dimension in enumerate(dimensions):
            if dimension.dim_value <= 0:
                size = given[axis] if len(given) == len(dimensions) else 1
                sizes_by_name[dimension.dim_param] = size
                dimension.dim_value = size
    for value in (*graph.output, *graph.value_info):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param and dimension.dim_param in sizes_by_name:
                dimension.dim_value = sizes_by_name[dimension.dim_param]


if __name__ == "__main__":
    serve(import_onnx)
