"""One TCP connection to a server in a sandbox."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import grpc

from paddock._transport import Transport
from paddock._wire import CHUNK_SIZE
from paddock.errors import AbortedError, PaddockError
from paddock.v1 import ports_pb2 as pb

_LINGER_SECONDS = 5.0


class _Outbox:
    """Hands one request at a time to gRPC's thread, so a sender waits for a slow server."""

    def __init__(self, first: pb.ConnectPortRequest) -> None:
        self._changed = threading.Condition()
        self._next: pb.ConnectPortRequest | None = first
        self._ended = False

    def put(self, request: pb.ConnectPortRequest) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._next is None or self._ended)
            if not self._ended:
                self._next = request
                self._changed.notify_all()
            return not self._ended

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[pb.ConnectPortRequest]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._next is not None or self._ended)
                request, self._next = self._next, None
                self._changed.notify_all()
            if request is None:
                return
            yield request


class Connection:
    """Like a socket. One thread may send while another receives.

    It breaks when its sandbox is paused or deleted, and is never made again by itself.
    """

    def __init__(self, transport: Transport, first: pb.ConnectPortRequest) -> None:
        self._transport = transport
        self._unread = memoryview(b"")
        self._server_ended = False
        retry = transport.retry()
        while True:
            self._outbox = _Outbox(first)
            self._call = transport.converse(pb.ConnectPortRequest, iter(self._outbox))
            if not self._call.add_callback(self._outbox.end):
                self._outbox.end()
            try:
                if next(self._call, None) is None:
                    raise PaddockError("the stream ended before its first message")
                return
            except grpc.RpcError as failure:
                retry.pause_or_raise(failure)

    def sendall(self, data: bytes | bytearray | memoryview) -> None:
        """Waits while the server is behind."""
        view = memoryview(data).cast("B")
        for start in range(0, len(view), CHUNK_SIZE):
            piece = bytes(view[start : start + CHUNK_SIZE])
            if not self._outbox.put(pb.ConnectPortRequest(data=piece)):
                raise AbortedError("the connection's sending side is closed")

    def shutdown(self) -> None:
        """Closes the sending side. The server can still answer."""
        self._outbox.end()

    def recv(self, size: int = CHUNK_SIZE) -> bytes:
        """Up to `size` bytes, or none once the server has closed its sending side."""
        while not self._unread and not self._server_ended:
            reply = self._next_reply()
            self._server_ended = reply is None or reply.HasField("ended")
            self._unread = memoryview(reply.data if reply else b"")
        piece, self._unread = self._unread[:size], self._unread[size:]
        return bytes(piece)

    def _next_reply(self) -> pb.ConnectPortResponse | None:
        try:
            reply: pb.ConnectPortResponse | None = next(self._call, None)
        except grpc.RpcError as failure:
            raise self._transport.retry().translate(failure) from None
        return reply

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.recv, b"")

    def finish(self) -> None:
        """Closes the sending side, and waits until the server has closed too and has all that was
        sent. What it still sends is dropped."""
        self.shutdown()
        while self._next_reply() is not None:
            continue

    def close(self) -> None:
        """Like `finish`, but after five seconds it resets the connection, and it never raises."""
        patience = threading.Timer(_LINGER_SECONDS, self.abort)
        patience.start()
        try:
            with contextlib.suppress(PaddockError):
                self.finish()
        finally:
            patience.cancel()
            self.abort()

    def abort(self) -> None:
        """Resets the connection. It is safe from any thread."""
        self._call.cancel()
        self._outbox.end()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.abort()
        else:
            self.close()
