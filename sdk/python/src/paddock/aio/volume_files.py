from __future__ import annotations

import os
from datetime import datetime

from paddock import _wire
from paddock._io import tasks as io
from paddock._wire import GuestPath, to_bytes
from paddock.aio._download import join, open_file, save
from paddock.aio._transport import Replies, Transport, new_key
from paddock.aio._upload import FileWrite
from paddock.aio.stream import Stream
from paddock.errors import PathNotFoundError
from paddock.recipe import LocalPath
from paddock.v1 import volumes_pb2 as pb
from paddock.volume_files import VolumeFile, VolumeFileType


class VolumeFiles:
    """A volume's files, with no sandbox. A change is durable once its call returns.

    Paths start at the volume's root. What is made without a `mode`, `uid` or `gid` gets those of
    the file that it replaces, or else its directory's owner and the usual mode.
    """

    def __init__(self, transport: Transport, volume: str) -> None:
        self._transport = transport
        self._volume = volume

    async def stream(
        self, path: GuestPath, *, offset: int = 0, length: int | None = None
    ) -> Stream[bytes]:
        """A file's content in pieces. A broken connection is resumed unless the file changed."""
        request = pb.ReadVolumeFileRequest(
            volume=self._volume, path=to_bytes(path), offset=offset, length=length
        )
        return await open_file(self._transport, request, length)

    async def read_bytes(self, path: GuestPath) -> bytes:
        return await join(await self.stream(path))

    async def read_text(self, path: GuestPath, *, encoding: str = "utf-8") -> str:
        return (await self.read_bytes(path)).decode(encoding)

    async def download(self, path: GuestPath, destination: LocalPath) -> None:
        """Copies a file out. `destination` changes only once all of it has arrived."""
        await save(await self.stream(path), destination)

    async def write(
        self,
        path: GuestPath,
        data: io.Data,
        *,
        mode: int | None = None,
        uid: int | None = None,
        gid: int | None = None,
        exclusive: bool = False,
    ) -> VolumeFile:
        """Replaces a file in one step, making its parents.

        `data` is text, bytes, an open file or an iterable of pieces. With `exclusive`, it raises
        AlreadyExistsError if something is there.
        """
        target = pb.WriteVolumeFileRequest.Target(
            path=to_bytes(path),
            metadata=_metadata(mode, uid, gid),
            exclusive=exclusive,
            idempotency_key=new_key(),
        )
        write = FileWrite(pb.WriteVolumeFileRequest(volume=self._volume, target=target), data)
        reply = await write.run(self._transport, pb.WriteVolumeFileResponse)
        return _file(reply.file)

    async def upload(self, source: LocalPath, path: GuestPath) -> VolumeFile:
        """Copies a local file in, with its permission bits."""
        with open(source, "rb") as file:
            return await self.write(path, file, mode=os.fstat(file.fileno()).st_mode & 0o777)

    async def stat(self, path: GuestPath) -> VolumeFile:
        """Of a symbolic link, it describes the link."""
        request = pb.StatVolumeFileRequest(volume=self._volume, path=to_bytes(path))
        reply = await self._transport.call(request, pb.StatVolumeFileResponse)
        return _file(reply.file)

    async def exists(self, path: GuestPath) -> bool:
        try:
            await self.stat(path)
        except PathNotFoundError:
            return False
        return True

    def list(self, path: GuestPath = "/", *, depth: int = 1) -> Stream[VolumeFile]:
        """What is in a directory. A directory comes before its contents; nothing else is sorted."""
        request = pb.ListVolumeFilesRequest(volume=self._volume, path=to_bytes(path), depth=depth)
        replies: Replies[pb.ListVolumeFilesResponse] = Replies(
            self._transport, request, lambda: None
        )
        return Stream(
            (_file(file) async for reply in replies for file in reply.files), replies.close
        )

    async def make_directory(
        self,
        path: GuestPath,
        *,
        mode: int | None = None,
        uid: int | None = None,
        gid: int | None = None,
    ) -> VolumeFile:
        """Makes a directory and its parents. One that exists is left as it is."""
        request = pb.MakeVolumeDirectoryRequest(
            volume=self._volume, path=to_bytes(path), metadata=_metadata(mode, uid, gid)
        )
        reply = await self._transport.call(request, pb.MakeVolumeDirectoryResponse)
        return _file(reply.file)

    async def make_link(self, path: GuestPath, target: GuestPath) -> VolumeFile:
        """Makes `path` a symbolic link to `target`, in place of any file or link."""
        request = pb.MakeVolumeLinkRequest(
            volume=self._volume, path=to_bytes(path), target=to_bytes(target)
        )
        reply = await self._transport.call(request, pb.MakeVolumeLinkResponse)
        return _file(reply.file)

    async def move(self, source: GuestPath, destination: GuestPath) -> VolumeFile:
        request = pb.MoveVolumeFileRequest(
            volume=self._volume, source=to_bytes(source), destination=to_bytes(destination)
        )
        reply = await self._transport.call(request, pb.MoveVolumeFileResponse)
        return _file(reply.file)

    async def set_metadata(
        self,
        path: GuestPath,
        *,
        mode: int | None = None,
        uid: int | None = None,
        gid: int | None = None,
        modify_time: datetime | None = None,
    ) -> VolumeFile:
        request = pb.UpdateVolumeFileRequest(
            volume=self._volume,
            path=to_bytes(path),
            metadata=_metadata(mode, uid, gid, modify_time),
        )
        reply = await self._transport.call(request, pb.UpdateVolumeFileResponse)
        return _file(reply.file)

    async def remove(
        self, path: GuestPath, *, recursive: bool = False, missing_ok: bool = False
    ) -> None:
        request = pb.RemoveVolumeFileRequest(
            volume=self._volume, path=to_bytes(path), recursive=recursive, allow_missing=missing_ok
        )
        await self._transport.call(request, pb.RemoveVolumeFileResponse, patient=recursive)


def _metadata(
    mode: int | None, uid: int | None, gid: int | None, modify_time: datetime | None = None
) -> pb.VolumeFileMetadata:
    return pb.VolumeFileMetadata(
        mode=_wire.optional_count(mode),
        uid=_wire.optional_count(uid),
        gid=_wire.optional_count(gid),
        modify_time=_wire.timestamp(modify_time),
    )


def _file(message: pb.VolumeFile) -> VolumeFile:
    return VolumeFile(
        path=_wire.to_text(message.path),
        type=_wire.word(VolumeFileType, pb.VolumeFileType, message.type),
        size=message.size,
        mode=message.mode,
        uid=message.uid,
        gid=message.gid,
        modify_time=_wire.time(message.modify_time),
        change_time=_wire.time(message.change_time),
        link_target=_wire.to_text(message.link_target) or None,
    )
