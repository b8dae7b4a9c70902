"""The stack of a CPU dispatch: the compiler's limit, and the runtime's flag that must match it."""

import re
from collections.abc import Iterable

from iree_bench.text import parse_bytes
from iree_bench.toolchain.flags import last_value

WORKER_STACK = "task_worker_stack_size"
_LIMIT = "iree-llvmcpu-stack-allocation-limit"
_EXCEEDED = re.compile(r"exceeded stack allocation limit of \d+ bytes for function\. Got (\d+) ")
_DEFAULT_WORKER_BYTES = 128 << 10
# The usual stack of a main thread, on which local-sync runs. No flag raises that.
_MOST_BYTES = 8 << 20


def limit_that_fits(compiler_errors: str) -> str | None:
    """The compile flag for the size that they state. It takes only powers of two."""
    needed = max(map(int, _EXCEEDED.findall(compiler_errors)), default=0)
    return f"--{_LIMIT}={1 << (needed - 1).bit_length()}" if 0 < needed < _MOST_BYTES else None


def worker_stack_for(compile_flags: Iterable[str]) -> str | None:
    """The runtime flag without which such a module may crash local-task's threads."""
    # The limit counts neither spilled registers nor the frames of the runtime.
    size = 2 * (parse_bytes(last_value(compile_flags, _LIMIT) or "") or 0)
    return f"--{WORKER_STACK}={size}" if size > _DEFAULT_WORKER_BYTES else None
