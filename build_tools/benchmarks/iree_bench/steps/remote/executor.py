"""Compiling on a cluster that speaks the Remote Execution API, version 2.

Only a whole module is taken from a worker. After any failure the compile is repeated here, since a
worker's log cannot prove that the model is at fault, and not its memory, disk or libraries.
"""

import io
import time
from pathlib import Path
from typing import NamedTuple

from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.google.rpc import code_pb2 as codes

from iree_bench import files
from iree_bench.errors import BenchError
from iree_bench.processes import Finished
from iree_bench.steps.compile.job import MODULE_FILE, CompileJob
from iree_bench.steps.context import Context
from iree_bench.steps.once import Once
from iree_bench.steps.remote.action import (
    BROKEN_WORKER_STATUS,
    Action,
    cpu_seconds,
    make_action,
    tool_files,
)
from iree_bench.steps.remote.blobs import Blob, Storage
from iree_bench.steps.remote.connection import Connection, StatusError
from iree_bench.steps.remote.execution import Execution, ask_capabilities
from iree_bench.steps.remote.options import EXECUTOR_VARIABLE, PLATFORM_VARIABLE, cluster_options
from iree_bench.steps.remote.service import Service, UnavailableError
from iree_bench.toolchain.vmfb import inspect_module
from iree_bench.urls import redact

# How the API says that an input or an output has been evicted.
_MISSING_BLOB_CODES = (codes.FAILED_PRECONDITION, codes.NOT_FOUND)


class _Session(NamedTuple):
    tools: dict[str, Blob]
    storage: Storage


class RemoteExecutor:
    """Implements Executor. It makes no request before the first compile."""

    def __init__(self, location: str, context: Context) -> None:
        self._options = cluster_options(location)
        self.jobs = self._options.jobs
        self._context = context
        self._service = Service(f"the cluster {redact(location)}", context.console)
        self._connection = Connection(self._options, self._service)
        self._execution = Execution(self._connection)
        self._session: Once[_Session] = Once()

    def close(self) -> None:
        self._connection.close()

    def run(self, job: CompileJob, output: Path) -> Finished | None:
        if self._service.is_given_up:
            return None
        try:
            if finished := self._run(job, output):
                return finished
        except StatusError as error:
            self._service.give_up(self._connection.explain(error.status))
        except UnavailableError as error:
            self._service.give_up(error)
        for partial in output.iterdir():
            files.remove(partial)
        return None

    def _start_session(self) -> _Session:
        capabilities = ask_capabilities(self._connection)
        if not capabilities.execution_capabilities.exec_enabled:
            raise UnavailableError(
                f"It does not run actions. Check the instance name in {EXECUTOR_VARIABLE}."
            )
        batch_bytes = capabilities.cache_capabilities.max_batch_total_size_bytes
        tools = tool_files(self._context.compiler, self._context.memo)
        return _Session(tools, Storage(self._connection, batch_bytes))

    def _run(self, job: CompileJob, output: Path) -> Finished | None:
        tools, storage = self._session.get((), self._start_session)
        action = make_action(job, tools, self._options.platform)
        try:
            return self._attempt(action, storage, output, skip_cache=False)
        except StatusError as error:
            if error.status.code not in _MISSING_BLOB_CODES:
                raise
        return self._attempt(action, storage, output, skip_cache=True)

    def _attempt(
        self, action: Action, storage: Storage, output: Path, *, skip_cache: bool
    ) -> Finished | None:
        storage.provide(action.blobs)
        started = time.monotonic()
        response = self._execution.run(action, skip_cache=skip_cache)
        result = response.result
        worker_s = _seconds_on_worker(result)
        # Not every server stops an action at its timeout.
        if response.status.code == codes.DEADLINE_EXCEEDED or worker_s > action.timeout_s:
            self._announce_repeat("reached its TIMEOUT")
            return None
        if result.exit_code and response.cached_result and not skip_cache:
            # A broken worker's result would otherwise outlive its repair.
            return self._attempt(action, storage, output, skip_cache=True)
        if result.exit_code in (BROKEN_WORKER_STATUS, 126, 127):
            log = _text(storage, result.stderr_raw, result.stderr_digest)
            cause = self._connection.quote(Finished(result.exit_code, "", log).last_line)
            raise UnavailableError(
                f"A worker cannot run the compiler: {cause}. Choose Linux workers with this "
                f"machine's architecture in {PLATFORM_VARIABLE}."
            )
        if result.exit_code or not _download_outputs(action, result, storage, output):
            self._announce_repeat("failed")
            return None
        stdout = _text(storage, result.stdout_raw, result.stdout_digest)
        wall_s = worker_s or time.monotonic() - started
        return Finished(0, "", "", wall_s=wall_s, cpu_s=cpu_seconds(stdout))

    def _announce_repeat(self, what: str) -> None:
        self._context.console.say(f"A compile {what} on the cluster, and is repeated here.")


def _download_outputs(
    action: Action, result: api.ActionResult, storage: Storage, output: Path
) -> bool:
    """Whether they hold a whole module. The compiler reports success even on a full disk."""
    digests = {file.path: file.digest for file in result.output_files}
    for path in filter(digests.__contains__, action.outputs):
        with (output / Path(path).name).open("wb") as file:
            storage.download(digests[path], file)
    try:
        inspect_module(output / MODULE_FILE)
    except (BenchError, FileNotFoundError):
        return False
    return True


def _text(storage: Storage, inlined: bytes, digest: api.Digest) -> str:
    content = io.BytesIO(inlined)
    if not inlined:
        storage.download(digest, content)
    return content.getvalue().decode(errors="replace")


def _seconds_on_worker(result: api.ActionResult) -> float:
    times = result.execution_metadata
    start, end = times.execution_start_timestamp, times.execution_completed_timestamp
    return max(float(end.ToMilliseconds() - start.ToMilliseconds()), 0) / 1000
