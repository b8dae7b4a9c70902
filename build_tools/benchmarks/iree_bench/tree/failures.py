"""From the error of a step to the data that a workflow reads."""

import re
from pathlib import Path

import msgspec

from iree_bench.errors import BenchError, InputError
from iree_bench.files import write_if_changed
from iree_bench.stored import read_optional
from iree_bench.tree.manifest import ERROR_FILE, Failure, FailureCode
from iree_bench.urls import redact

# MLIR writes a location before "error:", or after it if the location is not in a file.
_LOCATED = re.compile(r"(?:(?:(.*?:\d+:\d+)|\S*|loc\(.*?\)): )?error: (?:loc\(.*?\): )?(.*)")


class StepError(BenchError):
    """`said` is the tool's first error, where the first line of the message is something else."""

    def __init__(self, message: str, code: FailureCode, said: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.said = said


def failure_of(error: Exception) -> Failure:
    code: FailureCode = "bad-input" if isinstance(error, InputError) else "other"
    said = str(error)
    if isinstance(error, StepError):
        code, said = error.code, error.said or said
    said = redact(said).partition("\n")[0]
    located = _LOCATED.match(said)
    return Failure(code, located[2], located[1] or "") if located else Failure(code, said)


def record_error(build_dir: Path, error: Exception) -> None:
    record = isinstance(error, InputError), redact(str(error))
    write_if_changed(build_dir / ERROR_FILE, msgspec.json.encode(record))


def recorded_error(build_dir: Path) -> BenchError | None:
    """None if neither the planner nor the build has failed, though CMake itself may have."""
    if record := read_optional(build_dir / ERROR_FILE, tuple[bool, str]):
        is_input, message = record
        return InputError(message) if is_input else BenchError(message)
    return None
