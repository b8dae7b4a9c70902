"""Opening what the settings name. A build that names neither loads neither obstore nor gRPC."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from iree_bench.errors import BenchError
from iree_bench.steps.cache.store import SharedCache
from iree_bench.steps.compile.job import Executor
from iree_bench.steps.console import Console
from iree_bench.steps.context import Context
from iree_bench.steps.remote.options import CACHE_VARIABLE, EXECUTOR_VARIABLE
from iree_bench.suite.plan import Settings
from iree_bench.workers.calling import package_version


def open_shared_cache(settings: Settings, console: Console) -> SharedCache | None:
    if not settings.remote_cache:
        return None
    _require(CACHE_VARIABLE, "obstore", "obstore")
    from iree_bench.steps.remote.shared_cache import ObjectCache

    return ObjectCache(settings.remote_cache, settings.remote_cache_read_only, console)


@contextmanager
def open_executor(settings: Settings, context: Context) -> Iterator[Executor | None]:
    if not settings.remote_executor:
        yield None
        return
    _require(EXECUTOR_VARIABLE, "buildgrid", "buildgrid-common")
    # gRPC would print a line of its own for each failed handshake, and for each child process.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    from iree_bench.steps.remote.executor import RemoteExecutor

    with closing(RemoteExecutor(settings.remote_executor, context)) as executor:
        yield executor


def _require(variable: str, module: str, distribution: str) -> None:
    try:
        package_version(module, distribution, "remote")
    except BenchError as error:
        raise BenchError(f"{variable} is set. {error}") from error
