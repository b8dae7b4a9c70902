"""The gRPC channel to a cluster: TLS, headers, retries, and errors in plain words."""

import random
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import grpc
from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.google.rpc import code_pb2 as codes
from buildgrid.common.protos.google.rpc.error_details_pb2 import RetryInfo
from buildgrid.common.protos.google.rpc.status_pb2 import Status

from iree_bench.steps.remote import options
from iree_bench.steps.remote.options import ClusterOptions
from iree_bench.steps.remote.service import Service, UnavailableError
from iree_bench.text import shorten
from iree_bench.urls import redact

T = TypeVar("T")

_PASSING_CODES = (
    codes.ABORTED,
    codes.CANCELLED,
    codes.INTERNAL,
    codes.RESOURCE_EXHAUSTED,
    codes.UNAVAILABLE,
    codes.UNKNOWN,
)
_PAUSES_S = (0.2, 0.4, 0.8, 1.6)
_CHANNEL_OPTIONS = (
    # By default gRPC would still be waiting to connect again when our retries have run out.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # A result may come with the compiler's whole log inside it.
    ("grpc.max_receive_message_length", 64 << 20),
)


class StatusError(Exception):
    """The server's own account of a failure."""

    def __init__(self, status: Status) -> None:
        self.status = status

    @property
    def is_passing(self) -> bool:
        return self.status.code in _PASSING_CODES


class Connection:
    def __init__(self, cluster: ClusterOptions, service: Service) -> None:
        self.instance = cluster.instance
        self.service = service
        self._secrets = sorted(cluster.secrets, key=len, reverse=True)
        about = api.RequestMetadata(
            tool_details=api.ToolDetails(tool_name="iree-bench"),
            tool_invocation_id=str(uuid.uuid4()),
        )
        self._metadata = (
            *cluster.headers,
            ("build.bazel.remote.execution.v2.requestmetadata-bin", about.SerializeToString()),
        )
        if cluster.uses_tls:
            tls = grpc.ssl_channel_credentials(
                cluster.authority, cluster.identity, cluster.identity
            )
            self.channel = grpc.secure_channel(cluster.address, tls, _CHANNEL_OPTIONS)
        else:
            self.channel = grpc.insecure_channel(cluster.address, _CHANNEL_OPTIONS)

    def close(self) -> None:
        """Cancels the calls that were left behind."""
        self.channel.close()

    def start(self, method: Callable[..., T], request: object, timeout_s: float) -> T:
        """The deadline is for the server's sake. The service's own limit ends our wait sooner."""
        return method(request, metadata=self._metadata, timeout=timeout_s + self.service.patience_s)

    def ask(self, method: Callable[..., T], request: object, size: int = 0) -> T:
        """One request with one answer. Together they hold about `size` bytes."""
        timeout_s = self.service.time_for(size)
        return self.wait(lambda: self.start(method, request, timeout_s), size=size)

    def wait(self, call: Callable[[], T], **limits: Any) -> T:
        """As Service.call, with gRPC's errors as StatusError."""
        try:
            return self.service.call(call, **limits)
        except grpc.RpcError as error:
            raise StatusError(_status_of(error)) from error

    def retrying(self, attempt: Callable[[], T]) -> T:
        for pause_s in _PAUSES_S:
            try:
                return attempt()
            except StatusError as error:
                if not error.is_passing:
                    raise
                asked_s = min(_retry_delay_s(error.status), self.service.patience_s)
                self.service.pause(max(asked_s, pause_s * random.uniform(0.75, 1.25)))
        return attempt()

    def explain(self, status: Status) -> UnavailableError:
        names = {int(number): name for name, number in codes.Code.items()}
        name = names.get(status.code, status.code)
        remedy = f"Check the server and {options.EXECUTOR_VARIABLE}."
        if status.code in (codes.UNAUTHENTICATED, codes.PERMISSION_DENIED):
            remedy = f"Check the credentials in {options.HEADERS_VARIABLE}."
        elif "CERTIFICATE_VERIFY_FAILED" in status.message:
            remedy = f"Name the authority of its certificate in {options.CA_VARIABLE}."
        return UnavailableError(f"{name}: {self.quote(status.message)}. {remedy}")

    def quote(self, text: str) -> str:
        """A server's words on one line, without the credentials that it may have echoed."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return shorten(redact(" ".join(text.split()))).rstrip(".")


def _status_of(error: grpc.RpcError) -> Status:
    status = Status()
    for name, value in cast("Sequence[tuple[str, bytes]]", error.trailing_metadata() or ()):
        if name == "grpc-status-details-bin":
            status.ParseFromString(value)
    status.code, status.message = error.code().value[0], error.details() or ""
    return status


def _retry_delay_s(status: Status) -> float:
    info = RetryInfo()
    for detail in status.details:
        detail.Unpack(info)
    return float(info.retry_delay.ToTimedelta().total_seconds())
