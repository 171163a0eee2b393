"""One TCP connection to a server in a sandbox."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator

import grpc

from paddock._io import tasks as io
from paddock._wire import CHUNK_SIZE
from paddock.aio._transport import Transport
from paddock.errors import AbortedError, PaddockError
from paddock.v1 import ports_pb2 as pb

_LINGER_SECONDS = 5.0


async def _connect(transport: Transport, first: pb.ConnectPortRequest) -> io.Duplex:
    call = transport.converse(first)
    try:
        await call.send(first)
        if await call.read() is None:
            raise PaddockError("the stream ended before its first message")
    except BaseException:
        call.cancel()
        raise
    return call


class Connection:
    """Like a socket. One thread or task may send while another receives.

    It breaks when its sandbox is paused or deleted, and is never made again by itself.
    """

    def __init__(self, transport: Transport, call: io.Duplex) -> None:
        self._transport = transport
        self._call = call
        self._unread = memoryview(b"")
        self._server_ended = False

    @classmethod
    async def _open(cls, transport: Transport, first: pb.ConnectPortRequest) -> Connection:
        retry = transport.retry()
        while True:
            try:
                return cls(transport, await _connect(transport, first))
            except grpc.RpcError as failure:
                await retry.pause_or_raise(failure)

    async def sendall(self, data: bytes | bytearray | memoryview) -> None:
        """Waits while the server is behind."""
        view = memoryview(data).cast("B")
        for start in range(0, len(view), CHUNK_SIZE):
            piece = bytes(view[start : start + CHUNK_SIZE])
            if not await self._call.send(pb.ConnectPortRequest(data=piece)):
                raise AbortedError("the connection's sending side is closed")

    async def shutdown(self) -> None:
        """Closes the sending side. The server can still answer."""
        await self._call.end()

    async def recv(self, size: int = CHUNK_SIZE) -> bytes:
        """Up to `size` bytes, or none once the server has closed its sending side."""
        while not self._unread and not self._server_ended:
            reply = await self._next_reply()
            self._server_ended = reply is None or reply.HasField("ended")
            self._unread = memoryview(reply.data if reply else b"")
        piece, self._unread = self._unread[:size], self._unread[size:]
        return bytes(piece)

    async def _next_reply(self) -> pb.ConnectPortResponse | None:
        try:
            reply: pb.ConnectPortResponse | None = await self._call.read()
        except grpc.RpcError as failure:
            raise self._transport.retry().translate(failure) from None
        return reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.recv():
            yield data

    async def finish(self) -> None:
        """Closes the sending side, and waits until the server has closed too and has all that was
        sent. What it still sends is dropped."""
        await self.shutdown()
        while await self._next_reply() is not None:
            continue

    async def close(self) -> None:
        """Like `finish`, but after five seconds it resets the connection, and it never raises."""
        patience = io.call_later(_LINGER_SECONDS, self.abort)
        try:
            with contextlib.suppress(PaddockError):
                await self.finish()
        finally:
            patience.cancel()
            self.abort()

    def abort(self) -> None:
        """Resets the connection. It is safe from any thread or task."""
        self._call.cancel()

    async def __aenter__(self) -> Connection:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        if failure:
            self.abort()
        else:
            await self.close()
