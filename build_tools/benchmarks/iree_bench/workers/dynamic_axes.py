"""Which dimensions of each input a model's file leaves open. The importer has pinned them."""

from pathlib import Path

from iree_bench.workers.protocol import WorkerRequest, serve, write_info


def _of_onnx(request: WorkerRequest) -> list[list[int]]:
    from iree_bench.workers.onnx_files import load_without_data
    from iree_bench.workers.onnx_shapes import inputs_of

    graph = load_without_data(Path(request["model"])).graph
    shapes = (value.type.tensor_type.shape for value in inputs_of(graph))
    return [[axis for axis, size in enumerate(s.dim) if size.dim_value <= 0] for s in shapes]


def _of_tflite(request: WorkerRequest) -> list[list[int]]:
    from iree_bench.workers.litert import Function

    inputs = Function(Path(request["model"]).read_bytes(), request["entry"]).inputs()
    return [[axis for axis, size in enumerate(t["shape_signature"]) if size < 0] for t in inputs]


READERS = {"onnx": _of_onnx, "tflite": _of_tflite}

if __name__ == "__main__":
    serve(lambda request, output: write_info(output, READERS[request["format"]](request)))
