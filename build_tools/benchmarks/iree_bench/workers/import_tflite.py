"""TFLite to TOSA, with static shapes."""

import re
from contextlib import chdir
from pathlib import Path

import tosa_converter_for_tflite as converter

from iree_bench.errors import InputError
from iree_bench.workers.protocol import BYTECODE_FILE, MLIR_FILE, WorkerRequest, serve

_DYNAMIC_TENSOR = re.compile(rb"tensor<(?:\d+x)*\?")
_DEBUG_FLAG = "--emit-debug-info"
_Format = converter.TosaConverterOutputFormat


def import_tflite(request: WorkerRequest, output: Path) -> None:
    if unknown := [flag for flag in request["flags"] if flag != _DEBUG_FLAG]:
        raise InputError(
            f"The TFLite importer has no flag {unknown[0]}. Its only one is {_DEBUG_FLAG}; "
            "remove the others from IMPORT_FLAGS."
        )
    source, text = Path(request["model"]), output / MLIR_FILE
    # Most models are static, and pinning needs libraries that take longer to load than this.
    try:
        convert(source, text)
        is_static = not _DYNAMIC_TENSOR.search(text.read_bytes())
    except (RuntimeError, ValueError):
        is_static = False
    pinned = output / "pinned.tflite"
    if not is_static:
        from iree_bench.workers.litert import pin_shapes

        pinned.write_bytes(pin_shapes(source.read_bytes(), request["entry"], request["shapes"]))
        source = pinned
        convert(source, text)
    # The text's syntax changes between MLIR versions, so the compiler gets bytecode if it can.
    convert(source, output / BYTECODE_FILE, keep_locations=bool(request["flags"]))
    pinned.unlink(missing_ok=True)


def convert(source: Path, target: Path, *, keep_locations: bool = False) -> None:
    debug = converter.TosaConverterDebugInfo
    form = _Format.Bytecode if target.name == BYTECODE_FILE else _Format.Text
    # Locations hold the source's path, which therefore is relative.
    with target.open("wb") as sink, chdir(source.parent):
        converter.tflite_flatbuffer_to_tosa_mlir(
            source.name, sink, form, debug.Enable if keep_locations else debug.Disabled
        )


if __name__ == "__main__":
    serve(import_tflite)
