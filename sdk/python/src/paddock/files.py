from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from paddock import _wire
from paddock._download import read_on, save
from paddock._transport import Replies, Transport, new_key
from paddock._upload import Upload
from paddock._wire import GuestPath, to_bytes
from paddock.errors import PathNotFoundError
from paddock.models import FileEvent, FileEventType, FileInfo
from paddock.stream import Stream
from paddock.v1 import files_pb2 as pb

LocalPath = str | os.PathLike[str]


class Files:
    """A sandbox's files, as `sandbox.files`.

    Calls act with root's rights in the guest. `user` (default: the template's) owns what a call
    creates, and `~` and relative paths start at that user's home.
    """

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._id = sandbox_id

    def stream(
        self, path: GuestPath, *, offset: int = 0, length: int | None = None, user: str = ""
    ) -> Stream[bytes]:
        """A file's content in pieces. A broken connection is resumed unless the file changed."""
        request = pb.ReadFileRequest(
            sandbox_id=self._id, path=to_bytes(path), user=user, offset=offset, length=length
        )
        replies: Replies[pb.ReadFileResponse] = Replies(self._transport, request, lambda: request)
        opening = replies.opening()
        pieces = iter(()) if length == 0 else read_on(request, opening, replies)
        return Stream(pieces, replies.close)

    def read_bytes(self, path: GuestPath, *, user: str = "") -> bytes:
        with self.stream(path, user=user) as pieces:
            return b"".join(pieces)

    def read_text(self, path: GuestPath, *, encoding: str = "utf-8", user: str = "") -> str:
        return self.read_bytes(path, user=user).decode(encoding)

    def download(self, path: GuestPath, destination: LocalPath, *, user: str = "") -> None:
        """Copies a file out. `destination` changes only once all of it has arrived."""
        save(self.stream(path, user=user), destination)

    def write(
        self,
        path: GuestPath,
        data: _wire.Data,
        *,
        mode: int = 0,
        attributes: Mapping[str, str] | None = None,
        user: str = "",
    ) -> FileInfo:
        """Replaces a file in one step, making its parents.

        `data` is text, bytes, an open file or an iterable of pieces. Without a `mode`, the file
        keeps the one it has, or gets 0o644.
        """
        target = pb.WriteFileRequest.Target(
            path=to_bytes(path),
            user=user,
            mode=mode,
            attributes=attributes,
            idempotency_key=new_key(),
        )
        upload = Upload(pb.WriteFileRequest(sandbox_id=self._id, target=target), data)
        return _wire.file_info(upload.run(self._transport, pb.WriteFileResponse).file)

    def upload(self, source: LocalPath, path: GuestPath, *, user: str = "") -> FileInfo:
        """Copies a local file in, with its permission bits."""
        with open(source, "rb") as file:
            return self.write(path, file, mode=os.fstat(file.fileno()).st_mode & 0o777, user=user)

    def stat(self, path: GuestPath, *, user: str = "") -> FileInfo:
        request = pb.StatFileRequest(sandbox_id=self._id, path=to_bytes(path), user=user)
        return _wire.file_info(self._transport.call(request, pb.StatFileResponse).file)

    def exists(self, path: GuestPath, *, user: str = "") -> bool:
        try:
            self.stat(path, user=user)
        except PathNotFoundError:
            return False
        return True

    def list(self, path: GuestPath = "~", *, depth: int = 1, user: str = "") -> Stream[FileInfo]:
        """What is in a directory, depth first and by name. Links below it are not followed."""
        request = pb.ListFilesRequest(
            sandbox_id=self._id, path=to_bytes(path), user=user, depth=depth
        )
        replies: Replies[pb.ListFilesResponse] = Replies(self._transport, request, lambda: None)
        files = (_wire.file_info(file) for reply in replies for file in reply.files)
        return Stream(files, replies.close)

    def make_directory(self, path: GuestPath, *, user: str = "") -> FileInfo:
        """Makes a directory and its parents. One that exists is left as it is."""
        request = pb.MakeDirectoryRequest(sandbox_id=self._id, path=to_bytes(path), user=user)
        return _wire.file_info(self._transport.call(request, pb.MakeDirectoryResponse).file)

    def move(self, source: GuestPath, destination: GuestPath, *, user: str = "") -> FileInfo:
        request = pb.MoveFileRequest(
            sandbox_id=self._id,
            source=to_bytes(source),
            destination=to_bytes(destination),
            user=user,
        )
        return _wire.file_info(self._transport.call(request, pb.MoveFileResponse).file)

    def remove(
        self, path: GuestPath, *, recursive: bool = False, missing_ok: bool = False, user: str = ""
    ) -> None:
        request = pb.RemoveFileRequest(
            sandbox_id=self._id,
            path=to_bytes(path),
            user=user,
            recursive=recursive,
            allow_missing=missing_ok,
        )
        self._transport.call(request, pb.RemoveFileResponse, patient=recursive)

    def watch(
        self, path: GuestPath, *, recursive: bool = False, describe: bool = False, user: str = ""
    ) -> Stream[FileEvent]:
        """The changes in a directory from the moment this returns.

        With `describe`, events carry a FileInfo. An OVERFLOW event says that some were lost, to a
        burst of changes or a broken connection: list the directory again.
        """
        watch = pb.Watch(
            path=to_bytes(path), user=user, recursive=recursive, describe_files=describe
        )
        request = pb.WatchFilesRequest(sandbox_id=self._id, watch=watch)
        replies: Replies[pb.WatchFilesResponse] = Replies(self._transport, request, lambda: request)
        replies.opening()

        def events() -> Iterator[FileEvent]:
            for reply in replies:
                if not reply.events:  # the opening message of a new call
                    yield FileEvent(FileEventType.OVERFLOW, "", None)
                yield from map(_wire.file_event, reply.events)

        return Stream(events(), replies.close)
