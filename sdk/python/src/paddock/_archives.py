"""Sends build contexts and images' archives, unless the fleet already has the same bytes."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import grpc

from paddock import _context, _wire
from paddock._transport import Transport
from paddock.errors import NotFoundError
from paddock.v1 import templates_pb2 as pb


def _chunks(descriptor: int) -> Iterator[bytes]:
    """By position, since gRPC reads on a thread that can outlast its attempt."""
    offset = 0
    while chunk := os.pread(descriptor, _wire.CHUNK_SIZE, offset):
        offset += len(chunk)
        yield chunk


def _requests(key: str, descriptor: int) -> Iterator[pb.WriteUploadRequest]:
    yield pb.WriteUploadRequest(key=key, size=os.fstat(descriptor).st_size)
    for chunk in _chunks(descriptor):
        yield pb.WriteUploadRequest(data=chunk)


def _upload(transport: Transport, descriptor: int) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(descriptor):
        digest.update(chunk)
    key = f"sha256:{digest.hexdigest()}"
    try:
        return transport.call(pb.GetUploadRequest(key=key), pb.GetUploadResponse).upload.key
    except NotFoundError:
        retry = transport.retry()
    while True:
        try:
            requests = _requests(key, descriptor)
            return transport.send(
                pb.WriteUploadRequest, requests, pb.WriteUploadResponse
            ).upload.key
        except grpc.RpcError as failure:
            retry.pause_or_raise(failure)


def upload_file(transport: Transport, path: Path) -> str:
    """Returns the upload's key, as does the next."""
    with path.open("rb") as file:
        return _upload(transport, file.fileno())


def upload_context(transport: Transport, context: Path, dockerfile: Path | None) -> str:
    if not context.is_dir():
        return upload_file(transport, context)
    with tempfile.TemporaryFile() as file:
        _context.pack(context, _context.IgnoreRules.of(context, dockerfile), file)
        file.flush()
        return _upload(transport, file.fileno())
