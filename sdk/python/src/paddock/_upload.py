"""Writing a file, from the start again if the connection breaks and the source can be reread."""

from __future__ import annotations

import io
import threading
from collections.abc import Iterator

import grpc

from paddock import _wire
from paddock._transport import R, Transport
from paddock.v1 import files_pb2, volumes_pb2

Request = files_pb2.WriteFileRequest | volumes_pb2.WriteVolumeFileRequest


class Upload:
    def __init__(self, first: Request, data: _wire.Data) -> None:
        self._first = first
        self._data = data
        self._start = data.tell() if isinstance(data, io.IOBase) and data.seekable() else None
        self._touched = False
        self._source_failure: Exception | None = None
        # gRPC reads the source on a thread of its own, which can outlast its attempt.
        self._lock = threading.Lock()
        self._attempt = 0

    def run(self, transport: Transport, reply: type[R]) -> R:
        retry = transport.retry()
        while True:
            try:
                requests = self._requests(self._attempt)
                return transport.send(type(self._first), requests, reply)
            except grpc.RpcError as failure:
                if self._source_failure:
                    raise self._source_failure from None
                retry.pause_or_raise(failure, repeatable=self._rewind())

    def _rewind(self) -> bool:
        in_memory = isinstance(self._data, str | bytes | bytearray | memoryview)
        if self._start is None and not in_memory:
            # Without the lock, which a source that blocks could hold for good.
            self._attempt += 1
            return not self._touched
        with self._lock:
            self._attempt += 1
            if isinstance(self._data, io.IOBase) and self._start is not None:
                self._data.seek(self._start)
        return True

    def _requests(self, attempt: int) -> Iterator[Request]:
        """Ends without the `last` message if the source fails, so the old file stays."""
        yield self._first
        chunks = _wire.chunks(self._data)
        while True:
            with self._lock:
                self._touched = True
                if attempt != self._attempt:
                    return
                try:
                    chunk = next(chunks, None)
                except Exception as failure:
                    self._source_failure = failure
                    return
            yield type(self._first)(data=chunk, last=chunk is None)
            if chunk is None:
                return
