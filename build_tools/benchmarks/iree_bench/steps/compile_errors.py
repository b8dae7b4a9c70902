"""From a compiler's log, which can be megabytes of IR, to a few lines."""

import re
import signal

from iree_bench.processes import Finished
from iree_bench.text import shorten
from iree_bench.toolchain.compiler import Compiler

_FIRST_ERROR = re.compile(
    r"^.{0,500}?(?:\berror: |LLVM ERROR|Assertion |Unknown command line argument|for the --).*",
    re.MULTILINE,
)
_OUT_OF_ROOM = re.compile("No space left on device|quota exceeded|out of memory|bad_alloc")
_BAD_FLAG = re.compile(r"^\S*iree-compile: (Unknown command line argument|for the -)", re.MULTILINE)
_LINKER_DID_NOT_RUN = re.compile(r"^sh: .*|^\S*lld: error: cannot open .*", re.MULTILINE)
_PRODUCER = re.compile(r"produced by:? (\S+)")
_ONNX_OPERATOR = re.compile(r'torch\.operator[^\n]{0,300}?"(onnx\.\w+)"')
_PARSER_ERROR = re.compile(
    r"custom op '.*' is unknown|[Uu]nregistered (dialect|op)|Dialect .* not found"
)


def is_about_the_model(finished: Finished) -> bool:
    """Whether neither the machine nor a misspelt flag is to blame. XFAIL excuses only that."""
    stopped = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXFSZ)
    was_killed = finished.signal in stopped and not finished.timed_out
    faults = (_OUT_OF_ROOM, _BAD_FLAG, _LINKER_DID_NOT_RUN)
    return not was_killed and not any(fault.search(finished.stderr) for fault in faults)


def explain_failure(finished: Finished, compiler: Compiler) -> str:
    """The first line is the cause. Any others are advice."""
    log = finished.stderr
    if finished.timed_out:
        return (
            f"The compiler {finished.ending}, at its TIMEOUT.\n"
            "Raise the suite's TIMEOUT, or list the model under XFAIL."
        )
    if "No space left on device" in log:
        return "The disk is full.\nFree some space (`iree-bench cache prune` may help)."
    if finished.signal == signal.SIGKILL:
        return "The compiler was killed, perhaps for want of memory.\nBuild again with a lower -j."
    if producer := _PRODUCER.search(log):
        return (
            f"This MLIR was written by {producer[1]}, and the compiler, IREE {compiler.version} "
            f"with {compiler.mlir_version}, cannot read it.\nStored MLIR goes stale: make SOURCE "
            "the original model, or write the MLIR again with tools as new as the compiler. If "
            "SOURCE is the original, the compiler is too old for the importer: use a newer one."
        )
    if linker := _LINKER_DID_NOT_RUN.search(log):
        return f"The compiler cannot run its linker: {shorten(linker[0])}\nCheck its installation."
    first_error = _FIRST_ERROR.search(log)
    if not first_error:
        return f"The compiler {finished.ending} without an error message: {finished.last_line}"
    lines = [shorten(first_error[0].strip())]
    if finished.signal:
        lines.append(f"The compiler then {finished.ending}.")
    if "torch.operator" in first_error[0] and (operator := _ONNX_OPERATOR.search(log)):
        lines[0] += f" ({operator[1]})"
        lines.append(f"The compiler does not support {operator[1]} in this form.")
    if _PARSER_ERROR.search(first_error[0]):
        lines.append(f"Was this MLIR written for a compiler other than IREE {compiler.version}?")
    return "\n".join(lines)
