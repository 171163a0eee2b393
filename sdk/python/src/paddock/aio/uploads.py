from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import grpc

from paddock import _build_wire, _context, _wire
from paddock._io import tasks as io
from paddock.aio._transport import Transport
from paddock.builds import Upload, UploadToken
from paddock.errors import NotFoundError
from paddock.recipe import LocalPath
from paddock.v1 import templates_pb2 as pb


class Uploads:
    """Build contexts and images' archives that the fleet holds for a while: `client.uploads`.

    Builds and imports send their own. These calls are for sending one ahead, or from elsewhere.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, key: str) -> Upload:
        """Also keeps it for longer."""
        reply = await self._transport.call(pb.GetUploadRequest(key=key), pb.GetUploadResponse)
        return _build_wire.upload(reply.upload)

    async def write(
        self, source: LocalPath, *, key: str = "", dockerfile: LocalPath | None = None
    ) -> Upload:
        """Sends a file, or a folder less what its .dockerignore, or that of `dockerfile`, names.

        Without a `key` it goes by its digest, and is not sent if the fleet has the same bytes.
        """
        path = Path(source)
        if not path.is_dir():
            with path.open("rb") as file:
                return await self._write(file.fileno(), key)
        rules = _context.IgnoreRules.of(path, Path(dockerfile) if dockerfile else None)
        with tempfile.TemporaryFile() as packed:
            await io.blocking(_context.pack, path, rules, packed)
            packed.flush()
            return await self._write(packed.fileno(), key)

    async def create_token(self, key: str, *, lifetime: _wire.Seconds | None = None) -> UploadToken:
        """A Client with this in place of an API key can `write` that one key, and no more."""
        request = pb.CreateUploadTokenRequest(key=key, lifetime=_wire.duration(lifetime))
        reply = await self._transport.call(request, pb.CreateUploadTokenResponse)
        return UploadToken(reply.token, _wire.time(reply.expire_time))

    async def _write(self, descriptor: int, key: str) -> Upload:
        if not key:
            key = await io.blocking(_digest, descriptor)
            with contextlib.suppress(NotFoundError):
                return await self.get(key)
        first = pb.WriteUploadRequest(key=key, size=os.fstat(descriptor).st_size)
        retry = self._transport.retry()
        while True:
            try:
                reply = await self._transport.send(first, _rest(descriptor), pb.WriteUploadResponse)
                return _build_wire.upload(reply.upload)
            except grpc.RpcError as failure:
                await retry.pause_or_raise(failure)


def _chunks(descriptor: int) -> Iterator[bytes]:
    """From the start, each time."""
    offset = 0
    while chunk := os.pread(descriptor, _wire.CHUNK_SIZE, offset):
        offset += len(chunk)
        yield chunk


def _digest(descriptor: int) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(descriptor):
        digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"


async def _rest(descriptor: int) -> AsyncIterator[pb.WriteUploadRequest]:
    async for chunk in io.chunks(_chunks(descriptor)):
        yield pb.WriteUploadRequest(data=chunk)
