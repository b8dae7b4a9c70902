"""Having the cluster run an action, and telling a long wait from one that would never end."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.build.bazel.remote.execution.v2.remote_execution_pb2_grpc import (
    CapabilitiesStub,
    ExecutionStub,
)
from buildgrid.common.protos.google.longrunning.operations_pb2 import Operation
from buildgrid.common.protos.google.rpc import code_pb2 as codes
from buildgrid.common.protos.google.rpc.status_pb2 import Status

from iree_bench.steps.remote.action import Action
from iree_bench.steps.remote.connection import Connection, StatusError
from iree_bench.steps.remote.options import PLATFORM_VARIABLE, TIMEOUT_VARIABLE
from iree_bench.steps.remote.service import UnavailableError

# Finding a worker, or setting one up, may take this many times as long as a plain answer.
_WORKER_PATIENCE = 3
# A stream that reaches this deadline is opened again.
_STREAM_S = 3600
_REOPEN_PAUSE_S = 0.5
_MAX_RESTARTS = 8


@dataclass(eq=False)
class _Run:
    action: Action
    submitted: float
    name: str = ""  # Of the operation, once the server has told it.
    started: float | None = None
    restarts: int = 0

    def restart(self, name: str = "") -> None:
        """Its clocks begin again, so this cannot be allowed without end."""
        self.name, self.submitted, self.started = name, time.monotonic(), None
        self.restarts += 1
        if self.restarts > _MAX_RESTARTS:
            raise UnavailableError("It keeps losing a compile. Check the server and its workers.")


def ask_capabilities(connection: Connection) -> api.ServerCapabilities:
    request = api.GetCapabilitiesRequest(instance_name=connection.instance)
    method = CapabilitiesStub(connection.channel).GetCapabilities
    answer: api.ServerCapabilities = connection.retrying(lambda: connection.ask(method, request))
    return answer


class Execution:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stub = ExecutionStub(connection.channel)
        self._patience_s = _WORKER_PATIENCE * connection.service.patience_s
        self._runs: set[_Run] = set()
        self._last_finished = 0.0

    def run(self, action: Action, *, skip_cache: bool) -> api.ExecuteResponse:
        """A response whose status is OK, or DEADLINE_EXCEEDED if the action ran out of time."""
        request = api.ExecuteRequest(
            instance_name=self._connection.instance,
            action_digest=action.digest,
            skip_cache_lookup=skip_cache,
        )
        run = _Run(action, time.monotonic())
        self._runs.add(run)
        try:
            while not (response := self._connection.retrying(lambda: self._follow(run, request))):
                self._connection.service.pause(_REOPEN_PAUSE_S)
            self._last_finished = time.monotonic()
            return response
        finally:
            self._runs.remove(run)

    def _follow(self, run: _Run, request: api.ExecuteRequest) -> api.ExecuteResponse | None:
        """Read one stream of updates. None means that it broke while the action goes on."""
        last = None
        try:
            for last in self._updates(run, request):
                if last.done:
                    break
                self._note(run, last)
        except StatusError as error:
            if run.name and error.status.code in (codes.NOT_FOUND, codes.UNIMPLEMENTED):
                # The server has lost the operation, so the next attempt submits it again.
                run.restart()
                raise _passing(error.status.message) from error
            if not last or not (error.is_passing or error.status.code == codes.DEADLINE_EXCEEDED):
                raise
        if not last:
            raise _passing("The stream of updates was empty")
        if not last.done:
            return None
        try:
            return _response_of(last)
        except StatusError:
            run.restart()
            raise

    def _updates(self, run: _Run, request: api.ExecuteRequest) -> Iterator[Operation]:
        connection = self._connection
        if run.name:
            resume = api.WaitExecutionRequest(name=run.name)
            stream = connection.start(self._stub.WaitExecution, resume, _STREAM_S)
        else:
            stream = connection.start(self._stub.Execute, request, _STREAM_S)

        def is_alive() -> bool:
            # A compile is silent for minutes. The server has to answer other requests meanwhile.
            self._check_progress(run)
            ask_capabilities(connection)
            return True

        while update := connection.wait(lambda: next(stream, None), is_alive=is_alive):
            yield update

    def _note(self, run: _Run, update: Operation) -> None:
        run.name = update.name
        metadata = api.ExecuteOperationMetadata()
        update.metadata.Unpack(metadata)
        if metadata.stage in (api.ExecutionStage.CACHE_CHECK, api.ExecutionStage.QUEUED):
            if run.started:  # Its worker is gone, and it waits for another.
                run.restart(run.name)
        elif not run.started:
            run.started = time.monotonic()
        self._check_progress(run)

    def _check_progress(self, run: _Run) -> None:
        # To queue behind our own compiles is no fault, and not every server tells queued from
        # running. So each of them that finishes sets the clock back.
        waited_s = time.monotonic() - max(run.started or run.submitted, self._last_finished)
        if run.started:
            if waited_s > run.action.timeout_s + self._patience_s:
                raise UnavailableError(
                    "It let a compile run far beyond its TIMEOUT. Check the workers."
                )
        elif waited_s > self._patience_s and not any(other.started for other in list(self._runs)):
            raise UnavailableError(
                f"No worker took a compile in {self._patience_s} s. Check the workers and "
                f"{PLATFORM_VARIABLE}, or raise {TIMEOUT_VARIABLE}."
            )


def _response_of(operation: Operation) -> api.ExecuteResponse:
    if operation.error.code:  # The API forbids this field, yet servers use it.
        raise StatusError(operation.error)
    response = api.ExecuteResponse()
    if not operation.response.Unpack(response):
        raise _passing("An action ended without a response")
    if response.status.code not in (codes.OK, codes.DEADLINE_EXCEEDED):
        raise StatusError(response.status)
    return response


def _passing(message: str) -> StatusError:
    return StatusError(Status(code=codes.UNAVAILABLE, message=message))
