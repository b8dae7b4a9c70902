"""A gRPC proxy in front of a real executor, which records calls and lets a test spoil them."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from tests.rigs import SERVER_LIFETIME_S


class Call:
    """One call, with its messages as bytes."""

    def __init__(self, upstream, path, requests, context):
        self.requests = requests
        self.context = context
        self._method = upstream.stream_stream(path)

    def forward(self):
        """Yield the real server's answers."""
        try:
            yield from self._method(self.requests, timeout=SERVER_LIFETIME_S)
        except grpc.RpcError as error:
            self.context.abort(error.code(), error.details())

    def fail(self, code, message="spoiled by the test"):
        self.context.abort(grpc.StatusCode[code], message)

    def stall(self):
        """Say nothing until the client hangs up."""
        ended = threading.Event()
        if self.context.add_callback(ended.set):
            ended.wait(SERVER_LIFETIME_S)
        return iter(())


class Proxy(grpc.GenericRpcHandler):
    def __init__(self, upstream):
        self.url = ""
        self.calls = []  # The name of each method called, such as "Execute".
        self.headers = []
        self._upstream = upstream
        self._faults = {}

    def spoil(self, method, fault, *, times=1_000_000):
        """Let `fault(call)` give the answers to the next calls of a method."""
        self._faults[method] = (fault for _ in range(times))

    def service(self, details):
        method = details.method.rpartition("/")[2]
        self.calls.append(method)
        self.headers.append(dict(details.invocation_metadata))
        answer = next(self._faults.get(method, iter(())), Call.forward)
        # On the wire, every kind of call is a stream in each direction.
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: answer(
                Call(self._upstream, details.method, requests, context)
            )
        )


@contextlib.contextmanager
def proxy_to(url, *, tls=None):
    """Yield a Proxy. With `tls`, a Certificate, it serves that and demands it of clients too."""
    with grpc.insecure_channel(url.removeprefix("grpc://")) as upstream:
        proxy = Proxy(upstream)
        server = grpc.server(ThreadPoolExecutor(32), handlers=[proxy])
        if tls:
            public, key = tls.public.read_bytes(), tls.key.read_bytes()
            credentials = grpc.ssl_server_credentials([(key, public)], public, True)
            proxy.url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            proxy.url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield proxy
        finally:
            server.stop(0).wait()
