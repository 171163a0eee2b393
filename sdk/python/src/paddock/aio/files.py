from __future__ import annotations

import os
from collections.abc import AsyncIterator, Mapping, Sequence

from paddock import _wire
from paddock._io import tasks as io
from paddock._wire import GuestPath, to_bytes
from paddock.aio._download import join, open_file, save
from paddock.aio._transport import Replies, Transport, new_key
from paddock.aio._upload import FileWrite
from paddock.aio.stream import Stream
from paddock.errors import PathNotFoundError
from paddock.models import FileEvent, FileEventType, FileInfo
from paddock.recipe import LocalPath
from paddock.v1 import files_pb2 as pb


class Files:
    """A sandbox's files, as `sandbox.files`.

    Calls act with root's rights in the guest. `user` (default: the template's) owns what a call
    creates, and `~` and relative paths start at that user's home.
    """

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._id = sandbox_id

    async def stream(
        self, path: GuestPath, *, offset: int = 0, length: int | None = None, user: str = ""
    ) -> Stream[bytes]:
        """A file's content in pieces. A broken connection is resumed unless the file changed."""
        request = pb.ReadFileRequest(
            sandbox_id=self._id, path=to_bytes(path), user=user, offset=offset, length=length
        )
        return await open_file(self._transport, request, length)

    async def read_bytes(self, path: GuestPath, *, user: str = "") -> bytes:
        return await join(await self.stream(path, user=user))

    async def read_text(self, path: GuestPath, *, encoding: str = "utf-8", user: str = "") -> str:
        return (await self.read_bytes(path, user=user)).decode(encoding)

    async def download(self, path: GuestPath, destination: LocalPath, *, user: str = "") -> None:
        """Copies a file out. `destination` changes only once all of it has arrived."""
        await save(await self.stream(path, user=user), destination)

    async def write(
        self,
        path: GuestPath,
        data: io.Data,
        *,
        mode: int = 0,
        attributes: Mapping[str, str] | None = None,
        in_place: bool = False,
        user: str = "",
    ) -> FileInfo:
        """Replaces a file in one step, making its parents.

        `data` is text, bytes, an open file or an iterable of pieces. Without a `mode`, the file
        keeps the one it has, or gets 0o644. `in_place` writes into the file, as a shell's `>` does.
        """
        target = pb.WriteFileRequest.Target(
            path=to_bytes(path),
            user=user,
            mode=mode,
            attributes=attributes,
            in_place=in_place,
            idempotency_key=new_key(),
        )
        write = FileWrite(pb.WriteFileRequest(sandbox_id=self._id, target=target), data)
        reply = await write.run(self._transport, pb.WriteFileResponse)
        return _wire.file_info(reply.file)

    async def upload(self, source: LocalPath, path: GuestPath, *, user: str = "") -> FileInfo:
        """Copies a local file in, with its permission bits."""
        with open(source, "rb") as file:
            return await self.write(
                path, file, mode=os.fstat(file.fileno()).st_mode & 0o777, user=user
            )

    async def stat(self, path: GuestPath, *, user: str = "") -> FileInfo:
        request = pb.StatFileRequest(sandbox_id=self._id, path=to_bytes(path), user=user)
        reply = await self._transport.call(request, pb.StatFileResponse)
        return _wire.file_info(reply.file)

    async def exists(self, path: GuestPath, *, user: str = "") -> bool:
        try:
            await self.stat(path, user=user)
        except PathNotFoundError:
            return False
        return True

    def list(self, path: GuestPath = "~", *, depth: int = 1, user: str = "") -> Stream[FileInfo]:
        """What is in a directory, depth first and by name. Links below it are not followed."""
        request = pb.ListFilesRequest(
            sandbox_id=self._id, path=to_bytes(path), user=user, depth=depth
        )
        replies: Replies[pb.ListFilesResponse] = Replies(self._transport, request, lambda: None)
        files = (_wire.file_info(file) async for reply in replies for file in reply.files)
        return Stream(files, replies.close)

    async def make_directory(self, path: GuestPath, *, user: str = "") -> FileInfo:
        """Makes a directory and its parents. One that exists is left as it is."""
        request = pb.MakeDirectoryRequest(sandbox_id=self._id, path=to_bytes(path), user=user)
        reply = await self._transport.call(request, pb.MakeDirectoryResponse)
        return _wire.file_info(reply.file)

    async def move(self, source: GuestPath, destination: GuestPath, *, user: str = "") -> FileInfo:
        request = pb.MoveFileRequest(
            sandbox_id=self._id,
            source=to_bytes(source),
            destination=to_bytes(destination),
            user=user,
        )
        reply = await self._transport.call(request, pb.MoveFileResponse)
        return _wire.file_info(reply.file)

    async def remove(
        self, path: GuestPath, *, recursive: bool = False, missing_ok: bool = False, user: str = ""
    ) -> None:
        request = pb.RemoveFileRequest(
            sandbox_id=self._id,
            path=to_bytes(path),
            user=user,
            recursive=recursive,
            allow_missing=missing_ok,
        )
        await self._transport.call(request, pb.RemoveFileResponse, patient=recursive)

    async def watch(
        self,
        path: GuestPath,
        *,
        recursive: bool = False,
        describe_files: bool = False,
        user: str = "",
    ) -> Stream[FileEvent]:
        """The changes in a directory from the moment this returns.

        With `describe_files`, events carry a FileInfo. An OVERFLOW event says that some were
        lost, to a burst of changes or a broken connection: list the directory again.
        """
        watch = _watch(path, recursive, describe_files, user)
        request = pb.WatchFilesRequest(sandbox_id=self._id, watch=watch)
        replies: Replies[pb.WatchFilesResponse] = Replies(self._transport, request, lambda: request)
        await replies.opening()

        async def events() -> AsyncIterator[FileEvent]:
            async for reply in replies:
                if not reply.events:  # the opening message of a new call
                    yield FileEvent(FileEventType.OVERFLOW, "", None)
                for each in reply.events:
                    yield _wire.file_event(each)

        return Stream(events(), replies.close)

    async def create_watcher(
        self,
        path: GuestPath,
        *,
        recursive: bool = False,
        describe_files: bool = False,
        user: str = "",
    ) -> str:
        """Like `watch`, but the sandbox keeps the changes until any client polls the id."""
        watch = _watch(path, recursive, describe_files, user)
        request = pb.CreateWatcherRequest(sandbox_id=self._id, watch=watch)
        reply = await self._transport.call(request, pb.CreateWatcherResponse)
        return reply.watcher_id

    async def poll_watcher(self, watcher_id: str) -> Sequence[FileEvent]:
        """The changes since the last poll. It does not wait for any."""
        request = pb.PollWatcherRequest(sandbox_id=self._id, watcher_id=watcher_id)
        reply = await self._transport.call(request, pb.PollWatcherResponse)
        return [_wire.file_event(event) for event in reply.events]

    async def delete_watcher(self, watcher_id: str) -> None:
        request = pb.DeleteWatcherRequest(sandbox_id=self._id, watcher_id=watcher_id)
        await self._transport.call(request, pb.DeleteWatcherResponse)


def _watch(path: GuestPath, recursive: bool, describe_files: bool, user: str) -> pb.Watch:
    return pb.Watch(
        path=to_bytes(path), user=user, recursive=recursive, describe_files=describe_files
    )
