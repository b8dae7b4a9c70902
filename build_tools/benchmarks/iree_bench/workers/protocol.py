"""How a worker is called: `python -m WORKER OUTPUT_FOLDER REQUEST_JSON`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from iree_bench.errors import BenchError

PROBLEM_FILE = "problem.txt"
INFO_FILE = "info.json"
MLIR_FILE = "model.mlir"
BYTECODE_FILE = "model.mlirbc"
PARAMETERS_FILE = "parameters.irpa"

WorkerRequest = dict[str, Any]


def input_file(position: int) -> str:
    """Where a script or an importer offers a value for an argument."""
    return f"input{position}.npy"


def write_info(folder: Path, info: object) -> None:
    """What a step found out, beside its files."""
    (folder / INFO_FILE).write_bytes(msgspec.json.encode(info))


def serve(work: Callable[[WorkerRequest, Path], None]) -> None:
    """Do the work. A problem goes to a file, apart from whatever native libraries print."""
    output = Path(sys.argv[1])
    try:
        work(json.loads(sys.argv[2]), output)
    except BenchError as error:
        (output / PROBLEM_FILE).write_text(str(error), encoding="utf-8")
        sys.exit(error.exit_status)
