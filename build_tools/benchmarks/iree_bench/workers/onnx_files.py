"""Reading an ONNX file, and as a worker, listing the files that hold its external data."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from iree_bench.errors import BenchError, InputError
from iree_bench.workers.protocol import WorkerRequest, serve, write_info

_OLDEST_OPSET = 17


def load_without_data(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except (OSError, MemoryError):  # These say nothing about the file.
        raise
    except Exception as error:  # Protobuf's own error class differs between its builds.
        raise InputError(
            f"The file is cut off or damaged: it is not a whole ONNX model ({error}). Get it again."
        ) from error
    if not model.graph.output or not model.opset_import:
        raise InputError("The file is cut off, or is not an ONNX model. Get it again.")
    return model


def upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    """At an opset that the compiler knows."""
    opsets = [opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")]
    if not opsets or opsets[0] >= _OLDEST_OPSET:
        return model
    try:
        return onnx.version_converter.convert_version(model, _OLDEST_OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise BenchError(
            f"Its opset {opsets[0]} cannot be upgraded to {_OLDEST_OPSET}: {error}\n"
            f"Export the model again with opset {_OLDEST_OPSET} or later."
        ) from error


def refuse_short_data(model: onnx.ModelProto, folder: Path) -> None:
    for tensor in filter(uses_external_data, _tensors(model.graph)):
        place = ExternalDataInfo(tensor)
        end = (place.offset or 0) + (place.length or 0)
        if (size := (folder / place.location).stat().st_size) < end:
            raise InputError(
                f"Its external data {place.location} is cut off: it has {size:,} bytes, and the "
                f'weight "{tensor.name}" ends at {end:,}. Get it again.'
            )


def gather(request: WorkerRequest, folder: Path) -> Path:
    """Put the model and its external data side by side. ONNX refuses links, so these are copies."""
    for name, source in request["external_data"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    return Path(shutil.copyfile(request["model"], folder / "iree-bench-model.onnx"))


def list_external_data(request: WorkerRequest, output: Path) -> None:
    tensors = _tensors(load_without_data(Path(request["model"])).graph)
    names = {item.value for t in tensors for item in t.external_data if item.key == "location"}
    write_info(output, sorted(names))


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors)
        for subgraph in (*attribute.graphs, *([attribute.g] if attribute.HasField("g") else ())):
            yield from _tensors(subgraph)


if __name__ == "__main__":
    serve(list_external_data)
