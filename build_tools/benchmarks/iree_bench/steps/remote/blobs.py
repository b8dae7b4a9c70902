"""The cluster's content-addressable storage."""

import hashlib
import io
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.build.bazel.remote.execution.v2.remote_execution_pb2_grpc import (
    ContentAddressableStorageStub,
)
from buildgrid.common.protos.google.bytestream.bytestream_pb2 import ReadRequest, WriteRequest
from buildgrid.common.protos.google.bytestream.bytestream_pb2_grpc import ByteStreamStub

from iree_bench.files import CHUNK_BYTES, bytes_digest
from iree_bench.steps.remote.connection import Connection, StatusError
from iree_bench.steps.remote.service import UnavailableError

# Well below gRPC's usual limit of 4 MB on a message.
_MAX_BATCH_BYTES = 1 << 20
_BATCH_BYTES_PER_BLOB = 100  # For its digest.


class Blob(NamedTuple):
    sha256: str
    size: int
    source: Path | bytes

    @classmethod
    def of_bytes(cls, content: bytes) -> Self:
        return cls(bytes_digest(content), len(content), content)

    @classmethod
    def of_file(cls, path: Path, sha256: str) -> Self:
        return cls(sha256, path.stat().st_size, path)

    @property
    def digest(self) -> api.Digest:
        return api.Digest(hash=self.sha256, size_bytes=self.size)

    def open(self) -> BinaryIO:
        return self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source)


class Storage:
    def __init__(self, connection: Connection, server_batch_bytes: int) -> None:
        self._connection = connection
        self._batch_bytes = min(server_batch_bytes or _MAX_BATCH_BYTES, _MAX_BATCH_BYTES)
        self._batches = ContentAddressableStorageStub(connection.channel)
        self._streams = ByteStreamStub(connection.channel)
        self._upload_locks: dict[str, threading.Lock] = {}

    def provide(self, blobs: Iterable[Blob]) -> None:
        """Upload those that the cluster lacks. Asking also keeps it from evicting the others."""
        batch: list[Blob] = []
        room = self._batch_bytes
        for blob in self._missing(blobs):
            needed = blob.size + _BATCH_BYTES_PER_BLOB
            if needed > self._batch_bytes:
                self._provide_large(blob)
                continue
            if needed > room:
                self._connection.retrying(partial(self._write_batch, batch))
                batch, room = [], self._batch_bytes
            batch.append(blob)
            room -= needed
        if batch:
            self._connection.retrying(partial(self._write_batch, batch))

    def download(self, digest: api.Digest, target: BinaryIO) -> None:
        if digest.size_bytes:
            self._connection.retrying(partial(self._read_stream, digest, target))

    def _missing(self, blobs: Iterable[Blob]) -> list[Blob]:
        distinct = {blob.sha256: blob for blob in blobs}
        request = api.FindMissingBlobsRequest(
            instance_name=self._connection.instance,
            blob_digests=[blob.digest for blob in distinct.values()],
        )
        answer = self._connection.retrying(
            lambda: self._connection.ask(self._batches.FindMissingBlobs, request)
        )
        missing = {digest.hash for digest in answer.missing_blob_digests}
        return [blob for sha256, blob in distinct.items() if sha256 in missing]

    def _provide_large(self, blob: Blob) -> None:
        # Every compile finds the compiler missing at the same moment. Only the first sends it.
        with self._upload_locks.setdefault(blob.sha256, threading.Lock()):
            if self._missing([blob]):
                self._connection.retrying(partial(self._write_stream, blob))

    def _write_batch(self, blobs: list[Blob]) -> None:
        request = api.BatchUpdateBlobsRequest(instance_name=self._connection.instance)
        for blob in blobs:
            with blob.open() as file:
                request.requests.add(digest=blob.digest, data=file.read())
        answer = self._connection.ask(self._batches.BatchUpdateBlobs, request, request.ByteSize())
        for response in answer.responses:
            if response.status.code:
                raise StatusError(response.status)

    def _write_stream(self, blob: Blob) -> None:
        name = self._resource(f"uploads/{uuid.uuid4()}/blobs/{blob.sha256}/{blob.size}")
        service = self._connection.service
        last_sent = time.monotonic()

        def requests() -> Iterator[WriteRequest]:
            nonlocal last_sent
            with blob.open() as file:
                for offset in range(0, blob.size, CHUNK_BYTES):
                    yield WriteRequest(
                        resource_name=name,
                        write_offset=offset,
                        data=file.read(CHUNK_BYTES),
                        finish_write=offset + CHUNK_BYTES >= blob.size,
                    )
                    last_sent = time.monotonic()

        def write() -> int:
            timeout_s = service.time_for(blob.size)
            answer = self._connection.start(self._streams.Write, requests(), timeout_s)
            return int(answer.committed_size)

        def is_moving() -> bool:
            return time.monotonic() - last_sent < service.time_for(CHUNK_BYTES)

        committed = self._connection.wait(write, is_alive=is_moving)
        if committed != blob.size:
            raise UnavailableError(
                f"It kept {committed:,} of {blob.size:,} bytes of an upload. Check its storage."
            )

    def _read_stream(self, digest: api.Digest, target: BinaryIO) -> None:
        target.seek(0)
        target.truncate()
        name = self._resource(f"blobs/{digest.hash}/{digest.size_bytes}")
        timeout_s = self._connection.service.time_for(digest.size_bytes)
        answers = self._connection.start(
            self._streams.Read, ReadRequest(resource_name=name), timeout_s
        )
        actual = hashlib.sha256()
        while target.tell() <= digest.size_bytes and (
            answer := self._connection.wait(lambda: next(answers, None), size=CHUNK_BYTES)
        ):
            target.write(answer.data)
            actual.update(answer.data)
        if (actual.hexdigest(), target.tell()) != (digest.hash, digest.size_bytes):
            raise UnavailableError(
                "It sent bytes that differ from their digest. Check its storage."
            )

    def _resource(self, path: str) -> str:
        return f"{self._connection.instance}/{path}".lstrip("/")
