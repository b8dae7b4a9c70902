"""From a compiler's log, which can be megabytes of IR, to a few lines."""

import re
import signal
from collections.abc import Iterator, Sequence
from typing import get_args

from iree_bench.processes import Finished
from iree_bench.text import shorten
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import last_value
from iree_bench.toolchain.stacks import limit_that_fits
from iree_bench.tree.manifest import FailureCode, ModelFault

_FLAG_ERROR = r"Unknown command line argument|for the -|Too many positional"
_FIRST_ERROR = re.compile(
    rf"^.{{0,500}}?(?:\berror: |LLVM ERROR|Assertion |{_FLAG_ERROR}).*",
    re.MULTILINE,
)
_OUT_OF_ROOM = re.compile("No space left on device|quota exceeded|out of memory|bad_alloc")
_BAD_FLAG = re.compile(rf"^\S*iree-compile: ({_FLAG_ERROR})", re.MULTILINE)
_LINKER_DID_NOT_RUN = re.compile(r"^sh: .*|^\S*lld: error: cannot open .*", re.MULTILINE)
# The linker ran and failed, with no complaint about the code.
_SILENT_LINKER = re.compile(r"\ALinking failed;.*\n\n(?:LLD_VERSION=\S+ )?(\S+)")
_PRODUCER = re.compile(r"produced by:? (\S+)")
_ONNX_OPERATOR = re.compile(r'torch\.operator[^\n]{0,300}?"(onnx\.\w+)"')
_PARSER_ERROR = re.compile(
    r"custom op '.*' is unknown|[Uu]nregistered (dialect|op)|Dialect .* not found"
    # An operator whose operands or attributes are not those of this compiler's dialect.
    r"|custom op '(tosa|stablehlo|torch)\."
    r"|'(tosa|stablehlo|torch)\.[\w.]+' op (expected \d+ .*operands|requires .*(attribute|operand))"
    r"|'(tosa|stablehlo|torch)\.[\w.]+' op attribute '\w+' failed to satisfy"
)
_INVALID_OPERATION = re.compile(r"'\w+\.[\w.]+' op ")


def failure_code(finished: Finished) -> FailureCode:
    stopped = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXFSZ)
    was_killed = finished.signal in stopped and not finished.timed_out
    faults = (_OUT_OF_ROOM, _LINKER_DID_NOT_RUN, _SILENT_LINKER)
    if _BAD_FLAG.search(finished.stderr):
        return "bad-flag"
    if was_killed or any(fault.search(finished.stderr) for fault in faults):
        return "machine"
    if finished.timed_out:
        return "compile-timeout"
    return "compile-crash" if finished.signal else "compile-error"


def is_about_the_model(finished: Finished) -> bool:
    """Whether neither the machine nor a misspelt flag is to blame. XFAIL excuses only that."""
    return failure_code(finished) in get_args(ModelFault)


def explain_failure(finished: Finished, compiler: Compiler, flags: Sequence[str] = ()) -> str:
    """The first line is the cause. The compiler's first error is there, or on the last line."""
    log = finished.stderr
    match = _FIRST_ERROR.search(log)
    first_error = shorten(match[0].strip()) if match else ""
    if outside := _outside_cause(finished):
        return f"{outside}\nIts first error: {first_error}" if first_error else outside
    if not match:
        # After a crash, the last line is a stack frame, whose address differs from run to run.
        gap = ".\nIts last line: " if finished.signal else ": "
        return f"The compiler {finished.ending} without an error message{gap}{finished.last_line}"
    lines = [first_error]
    if finished.signal:
        lines.append(f"The compiler then {finished.ending}.")
    is_unsupported = "failed to legalize operation 'torch.operator'" in match[0]
    if is_unsupported and (operator := _ONNX_OPERATOR.search(log, match.start())):
        lines[0] += f" ({operator[1]})"
        lines.append(f"The compiler does not support {operator[1]} in this form.")
    return "\n".join([*lines, *_advice(match[0], log, compiler, flags)])


def _outside_cause(finished: Finished) -> str:
    if finished.timed_out:
        return (
            f"The compiler {finished.ending}, at its TIMEOUT.\n"
            "Raise the suite's TIMEOUT, or list the model under XFAIL."
        )
    if "No space left on device" in finished.stderr:
        return "The disk is full.\nFree some space (`iree-bench cache prune` may help)."
    if finished.signal == signal.SIGKILL:
        return (
            "The compiler was killed from outside, perhaps for want of memory.\n"
            "If the system's log (dmesg) confirms that, build again with a lower -j."
        )
    if linker := _LINKER_DID_NOT_RUN.search(finished.stderr):
        return f"The compiler cannot run its linker: {shorten(linker[0])}\nCheck its installation."
    if linker := _SILENT_LINKER.search(finished.stderr):
        return f"The linker {linker[1]} failed without a message.\nCheck that it is the right one."
    return ""


def _advice(error: str, log: str, compiler: Compiler, flags: Sequence[str]) -> Iterator[str]:
    if nearest := re.search(r"^\S*iree-compile: (Did you mean '.*'\?)$", log, re.MULTILINE):
        yield nearest[1]
    # Every error in reading bytecode names its producer, also one that is about the model.
    if producer := _PRODUCER.search(log):
        was_read = _INVALID_OPERATION.search(error) and not _PARSER_ERROR.search(error)
        if producer[1] != compiler.mlir_version and not was_read:
            yield (
                f"This MLIR was written by {producer[1]}, and the compiler has "
                f"{compiler.mlir_version}. If the model is sound, use a compiler and an importer "
                "or exporter that are closer in age."
            )
    elif _PARSER_ERROR.search(error):
        yield (
            "The compiler does not know this operation in this form. It is misspelt, or the MLIR "
            f"was written for a compiler other than IREE {compiler.version}."
        )
    if re.search(r"undefined symbol: __(aeabi_\w+|[a-z]+[sd]f[23])$", error):
        yield (
            "The target CPU lacks an instruction, and modules have no library to stand in for it. "
            "Name your CPU with --iree-llvmcpu-target-cpu or --iree-llvmcpu-target-cpu-features."
        )
    if limit_that_fits(error) and (flag := limit_that_fits(log)):
        yield f"To allow a stack of that size, add the compile flag {flag}."
    chip = last_value(flags, "iree-cuda-target")
    if "missing GPU target" in error and chip:
        number = re.match(r"sm_(\d+)", chip)
        yield f"This compiler does not know the GPU {chip}." + (
            ""
            if number and int(number[1]) < 80
            else " Use sm_80, in TARGET_ARCHITECTURE or --iree-cuda-target: later GPUs run it too."
        )
