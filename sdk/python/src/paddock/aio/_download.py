"""Reading a file of a sandbox or a volume."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from pathlib import Path

from paddock import _wire
from paddock._io import tasks as io
from paddock.aio._transport import Replies, Transport, new_key
from paddock.aio.stream import Stream
from paddock.errors import AbortedError
from paddock.v1 import files_pb2, volumes_pb2

Request = files_pb2.ReadFileRequest | volumes_pb2.ReadVolumeFileRequest
_Reply = files_pb2.ReadFileResponse | volumes_pb2.ReadVolumeFileResponse
_Replies = Replies[_Reply]


async def open_file(transport: Transport, request: Request, length: int | None) -> Stream[bytes]:
    replies: _Replies = Replies(transport, request, lambda: request)
    opening = await replies.opening()
    if length == 0:
        replies.close()
        opening.ClearField("data")
    return Stream(_read_on(request, opening, replies), replies.close)


async def _read_on(request: Request, opening: _Reply, replies: _Replies) -> AsyncIterator[bytes]:
    """Keeps `request` at what is still to be read, ready to be sent again."""
    version = (opening.file.size, opening.file.modify_time)
    reply: _Reply | None = opening
    while reply is not None:
        if reply.HasField("file") and (reply.file.size, reply.file.modify_time) != version:
            replies.close()
            name = _wire.to_text(request.path)
            raise AbortedError(f"{name!r} changed while the connection was down: read it again")
        request.offset += len(reply.data)
        if request.length > len(reply.data):
            request.length -= len(reply.data)
        elif request.length:
            replies.close()  # all is here, and a length of 0 would ask for the rest of the file
        if reply.data:
            yield reply.data
        reply = await anext(replies, None)


async def join(pieces: Stream[bytes]) -> bytes:
    async with pieces:
        return b"".join([piece async for piece in pieces])


async def save(pieces: Stream[bytes], destination: str | os.PathLike[str]) -> None:
    partial = Path(destination).with_name(f".paddock-{new_key()}")
    try:
        async with pieces:
            with partial.open("xb") as out:
                async for piece in pieces:
                    await io.blocking(out.write, piece)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
