"""Writing a file, from the start again if the connection breaks and the source can be reread."""

from __future__ import annotations

from collections.abc import AsyncIterator
from io import IOBase

import grpc

from paddock import _wire
from paddock._io import tasks as io
from paddock.aio._transport import R, Transport
from paddock.v1 import files_pb2, volumes_pb2

Request = files_pb2.WriteFileRequest | volumes_pb2.WriteVolumeFileRequest


class FileWrite:
    def __init__(self, first: Request, data: io.Data) -> None:
        self._first = first
        self._data = data
        self._start = data.tell() if isinstance(data, IOBase) and data.seekable() else None
        self._touched = False

    async def run(self, transport: Transport, reply: type[R]) -> R:
        retry = transport.retry()
        while True:
            try:
                return await transport.send(self._first, self._rest(), reply)
            except grpc.RpcError as failure:
                await retry.pause_or_raise(failure, repeatable=self._rewind())

    def _rewind(self) -> bool:
        if isinstance(self._data, IOBase) and self._start is not None:
            self._data.seek(self._start)
            return True
        return isinstance(self._data, _wire.InMemory) or not self._touched

    async def _rest(self) -> AsyncIterator[Request]:
        """If the source fails there is no `last` message, so the old file stays."""
        self._touched = True
        async for chunk in io.chunks(self._data):
            yield type(self._first)(data=chunk)
        yield type(self._first)(last=True)
