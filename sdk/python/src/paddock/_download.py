"""Reading a file of a sandbox or a volume."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from paddock import _wire
from paddock._transport import Replies, new_key
from paddock.errors import AbortedError
from paddock.stream import Stream
from paddock.v1 import files_pb2, volumes_pb2

Request = files_pb2.ReadFileRequest | volumes_pb2.ReadVolumeFileRequest
Reply = TypeVar("Reply", files_pb2.ReadFileResponse, volumes_pb2.ReadVolumeFileResponse)


def read_on(request: Request, opening: Reply, replies: Replies[Reply]) -> Iterator[bytes]:
    """Keeps `request` at what is still to be read, ready to be sent again."""
    version = (opening.file.size, opening.file.modify_time)
    for reply in itertools.chain([opening], replies):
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


def save(pieces: Stream[bytes], destination: str | os.PathLike[str]) -> None:
    partial = Path(destination).with_name(f".paddock-{new_key()}")
    try:
        with pieces, partial.open("xb") as out:
            out.writelines(pieces)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
