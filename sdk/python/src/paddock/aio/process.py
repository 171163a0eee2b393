from __future__ import annotations

import codecs
import contextlib
from collections.abc import AsyncIterator, Callable

import grpc

from paddock import _wire
from paddock._io import tasks as io
from paddock.aio._transport import Replies, Transport
from paddock.errors import CommandError, FailedPreconditionError, NotFoundError, PaddockError
from paddock.models import ExitStatus, Output, Result
from paddock.v1 import processes_pb2 as pb

DEFAULT_MAX_OUTPUT = 64 * 1024 * 1024
_LINUX_SIGKILL = 9

TextHandler = Callable[[str], object]
_Events = Replies[pb.StartProcessResponse | pb.AttachProcessResponse]


class _Capture:
    """Keeps the first `limit` bytes of a stream, and hands all of it on as text."""

    def __init__(self, limit: int, handler: TextHandler | None) -> None:
        self.kept = bytearray()
        self.dropped = 0
        self._limit = limit
        self._handler = handler
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    async def add(self, data: bytes, *, last: bool = False) -> None:
        room = self._limit - len(self.kept)
        self.kept += data[:room]
        self.dropped += max(0, len(data) - room)
        if self._handler and (text := self._decoder.decode(data, last)):
            await io.notify(self._handler, text)


class Process:
    """A process in a sandbox, from `Sandbox.start`, `Sandbox.terminal` or `Sandbox.attach`.

    One thread or task at a time may read its output, while others write to it, signal it or detach.
    Leaving its `with` block kills a process that this object started and has not seen exit.
    """

    def __init__(
        self, transport: Transport, request: pb.StartProcessRequest | pb.AttachProcessRequest
    ) -> None:
        self._transport = transport
        self._sandbox_id = request.sandbox_id
        self._started_here = isinstance(request, pb.StartProcessRequest)
        self._events: _Events = Replies(transport, request, self._attach_request)
        self.pid = 0
        self.offset = 0
        """How far its output has been read. `Sandbox.attach` can go on from here."""
        self.missed_bytes = 0
        """Output that had left the sandbox's buffer before it was read."""
        self.status: ExitStatus | None = None
        """Set once the output has been read to its end."""

    @classmethod
    async def _open(
        cls, transport: Transport, request: pb.StartProcessRequest | pb.AttachProcessRequest
    ) -> Process:
        process = cls(transport, request)
        opening = await process._events.opening()
        process.pid, process.offset = opening.event.started.pid, opening.event.next_offset
        if isinstance(request, pb.StartProcessRequest) and request.detach:
            process.detach()
        return process

    def __repr__(self) -> str:
        return f"<Process {self.pid} in sandbox {self._sandbox_id}>"

    async def __aenter__(self) -> Process:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.detach()
        if self._started_here and self.status is None:
            with contextlib.suppress(NotFoundError, FailedPreconditionError):
                await self.kill()

    @property
    def _selector(self) -> pb.ProcessSelector:
        return pb.ProcessSelector(pid=self.pid)

    def _attach_request(self) -> pb.AttachProcessRequest:
        return pb.AttachProcessRequest(
            sandbox_id=self._sandbox_id, process=self._selector, offset=self.offset
        )

    async def output(self) -> AsyncIterator[Output]:
        """The output that has not been read yet, as it comes, until the exit or `detach`."""
        if self.status is not None:
            return
        if self._events.closed:
            self._events = Replies(self._transport, self._attach_request(), self._attach_request)
        events = self._events
        async for reply in events:
            event = reply.event
            self.offset = max(self.offset, event.next_offset)
            self.missed_bytes += event.missed_bytes
            if event.stdout_data:
                yield Output("stdout", event.stdout_data)
            elif event.stderr_data:
                yield Output("stderr", event.stderr_data)
            elif event.HasField("exited"):
                self.status = _wire.exit_status(event.exited)
                events.close()
        if not events.closed:
            raise PaddockError(f"the output of process {self.pid} ended without an exit status")

    async def wait(
        self,
        *,
        check: bool = False,
        on_stdout: TextHandler | None = None,
        on_stderr: TextHandler | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> Result:
        """Reads the rest of the output. The arguments are those of `Sandbox.run`."""
        stdout, stderr = _Capture(max_output, on_stdout), _Capture(max_output, on_stderr)
        async for piece in self.output():
            await (stdout if piece.stream == "stdout" else stderr).add(piece.data)
        await stdout.add(b"", last=True)
        await stderr.add(b"", last=True)
        if self.status is None:
            raise PaddockError(f"process {self.pid} was detached before it exited")
        missed = self.missed_bytes + stdout.dropped + stderr.dropped
        result = Result(self.status, bytes(stdout.kept), bytes(stderr.kept), missed)
        if check and (result.exit_code != 0 or result.status.timed_out):
            raise CommandError(result)
        return result

    def detach(self) -> None:
        """Stops reading, and lets the process run on. `output` and `wait` attach again."""
        self._events.close()

    async def write(self, data: io.Data) -> None:
        """Writes to its stdin or terminal, and waits while the process does not read."""
        async for chunk in io.chunks(data):
            await self._write_input(chunk, close=False)

    async def stream_input(self, data: io.Data, *, close: bool = False) -> None:
        """Like `write`, without a round trip for each piece. It raises if the connection breaks."""

        async def rest() -> AsyncIterator[pb.StreamInputRequest]:
            async for chunk in io.chunks(data):
                yield pb.StreamInputRequest(data=chunk)
            if close:
                yield pb.StreamInputRequest(close=True)

        first = pb.StreamInputRequest(sandbox_id=self._sandbox_id, process=self._selector)
        try:
            await self._transport.send(first, rest(), pb.StreamInputResponse)
        except grpc.RpcError as failure:
            raise self._transport.retry().translate(failure) from None

    async def close_stdin(self) -> None:
        await self._write_input(b"", close=True)

    async def _write_input(self, data: bytes, *, close: bool) -> None:
        request = pb.WriteInputRequest(
            sandbox_id=self._sandbox_id, process=self._selector, data=data, close=close
        )
        await self._transport.call(request, pb.WriteInputResponse, patient=True)

    async def resize(self, columns: int, rows: int) -> None:
        size = pb.TerminalSize(columns=columns, rows=rows)
        request = pb.ResizeTerminalRequest(
            sandbox_id=self._sandbox_id, process=self._selector, size=size
        )
        await self._transport.call(request, pb.ResizeTerminalResponse)

    async def signal(self, number: int, *, main_only: bool = False) -> None:
        """Sends a signal, by Linux's number, to the process and its descendants."""
        request = pb.SignalProcessRequest(
            sandbox_id=self._sandbox_id, process=self._selector, signal=number, main_only=main_only
        )
        await self._transport.call(request, pb.SignalProcessResponse)

    async def kill(self) -> None:
        """Returns once neither the process nor any descendant lives."""
        await self.signal(_LINUX_SIGKILL)


@contextlib.asynccontextmanager
async def feeding(process: Process, data: io.Data) -> AsyncIterator[None]:
    """Writes all of `data` to the process on the side, while the block reads its output.

    If the source fails, the process is killed, so that it cannot take a part for the whole.
    """
    failures: list[Exception] = []

    async def feed() -> None:
        try:
            await process.write(data)
            await process.close_stdin()
        except (FailedPreconditionError, NotFoundError):
            pass  # it has stopped reading, as `head` does
        except Exception as failure:
            failures.append(failure)
            with contextlib.suppress(PaddockError):
                await process.kill()

    # Never joined: the source may block for good after the process has exited.
    feeder = io.Task(feed)
    try:
        yield
    finally:
        feeder.abandon()
        if failures:
            raise failures[0]
