"""What makes a compile cheaper and leaves its module's bytes as they are.

None of it is in a key, in a reproducing command, or in the compiles that a gate times.
"""

import os
import platform
from pathlib import Path

from iree_bench.steps.compile.job import CompileJob
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.tools import wheel_compiler_folder

_NO_THREADS = "mlir-disable-threading"
# The compiler makes millions of small allocations. The leanest comes first.
_ALLOCATORS = ("libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2")
# The next best: glibc's own, with huge pages, a larger cache, and no trimming of the heap.
_GLIBC_SETTINGS = "hugetlb=1", "tcache_count=4000", "top_pad=67108864", "trim_threshold=1073741824"


def made_cheaper(job: CompileJob, compiler: Compiler, *, cores_are_busy: bool) -> CompileJob:
    """Threads that find no free core only add locking."""
    is_free = _NO_THREADS in compiler.flags and not any(_NO_THREADS in f for f in job.flags)
    flags = [*job.flags, f"--{_NO_THREADS}"] if cores_are_busy and is_free else job.flags
    # A build of one's own may have a sanitiser, which must be the one to replace malloc.
    is_wheel = compiler.path.parent == wheel_compiler_folder()
    is_chosen = any(name in os.environ for name in ("LD_PRELOAD", "GLIBC_TUNABLES"))
    allocator = _allocator() if is_wheel and not is_chosen else {}
    return job._replace(flags=flags, environment=allocator | job.environment)


def _allocator() -> dict[str, str]:
    folders = f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64"
    for library in (Path(folder, name) for name in _ALLOCATORS for folder in folders):
        if library.exists():
            return {"LD_PRELOAD": str(library)}
    return {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in _GLIBC_SETTINGS)}
