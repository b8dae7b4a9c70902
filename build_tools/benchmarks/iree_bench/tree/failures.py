"""From the error of a step to the data that a workflow reads."""

import re

from iree_bench.errors import BenchError, InputError
from iree_bench.tree.manifest import Failure, FailureCode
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
