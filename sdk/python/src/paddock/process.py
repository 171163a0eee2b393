from __future__ import annotations

import codecs
import contextlib
import threading
from collections.abc import Callable, Iterator

from paddock import _wire
from paddock._transport import Replies, Transport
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

    def add(self, data: bytes, *, last: bool = False) -> None:
        room = self._limit - len(self.kept)
        self.kept += data[:room]
        self.dropped += max(0, len(data) - room)
        if self._handler and (text := self._decoder.decode(data, last)):
            self._handler(text)


class Process:
    """A process in a sandbox, from `Sandbox.start`, `Sandbox.terminal` or `Sandbox.attach`.

    One thread at a time may read its output, while others write to it, signal it or detach.
    Leaving its `with` block kills a process that this object started and has not seen exit.
    """

    def __init__(
        self, transport: Transport, request: pb.StartProcessRequest | pb.AttachProcessRequest
    ) -> None:
        self._transport = transport
        self._sandbox_id = request.sandbox_id
        self._started_here = isinstance(request, pb.StartProcessRequest)
        self._events: _Events = Replies(transport, request, self._attach_request)
        started = self._events.opening().event
        self.pid: int = started.started.pid
        self.offset: int = started.next_offset
        """How far its output has been read. `Sandbox.attach` can go on from here."""
        self.missed_bytes = 0
        """Output that had left the sandbox's buffer before it was read."""
        self.status: ExitStatus | None = None
        """Set once the output has been read to its end."""
        if isinstance(request, pb.StartProcessRequest) and request.detach:
            self.detach()

    def __repr__(self) -> str:
        return f"<Process {self.pid} in sandbox {self._sandbox_id}>"

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
        if self._started_here and self.status is None:
            with contextlib.suppress(NotFoundError, FailedPreconditionError):
                self.kill()

    @property
    def _selector(self) -> pb.ProcessSelector:
        return pb.ProcessSelector(pid=self.pid)

    def _attach_request(self) -> pb.AttachProcessRequest:
        return pb.AttachProcessRequest(
            sandbox_id=self._sandbox_id, process=self._selector, offset=self.offset
        )

    def output(self) -> Iterator[Output]:
        """The output that has not been read yet, as it comes, until the exit or `detach`."""
        if self.status is not None:
            return
        if self._events.closed:
            self._events = Replies(self._transport, self._attach_request(), self._attach_request)
        events = self._events
        for reply in events:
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

    def wait(
        self,
        *,
        check: bool = False,
        on_stdout: TextHandler | None = None,
        on_stderr: TextHandler | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> Result:
        """Reads the rest of the output. The arguments are those of `Sandbox.run`."""
        stdout, stderr = _Capture(max_output, on_stdout), _Capture(max_output, on_stderr)
        for piece in self.output():
            (stdout if piece.stream == "stdout" else stderr).add(piece.data)
        stdout.add(b"", last=True)
        stderr.add(b"", last=True)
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

    def write(self, data: _wire.Data) -> None:
        """Writes to its stdin or terminal, and waits while the process does not read."""
        for chunk in _wire.chunks(data):
            self._write_input(chunk, close=False)

    def close_stdin(self) -> None:
        self._write_input(b"", close=True)

    def _write_input(self, data: bytes, *, close: bool) -> None:
        request = pb.WriteInputRequest(
            sandbox_id=self._sandbox_id, process=self._selector, data=data, close=close
        )
        self._transport.call(request, pb.WriteInputResponse, patient=True)

    def resize(self, columns: int, rows: int) -> None:
        size = pb.TerminalSize(columns=columns, rows=rows)
        request = pb.ResizeTerminalRequest(
            sandbox_id=self._sandbox_id, process=self._selector, size=size
        )
        self._transport.call(request, pb.ResizeTerminalResponse)

    def signal(self, number: int, *, main_only: bool = False) -> None:
        """Sends a signal, by Linux's number, to the process and its descendants."""
        request = pb.SignalProcessRequest(
            sandbox_id=self._sandbox_id, process=self._selector, signal=number, main_only=main_only
        )
        self._transport.call(request, pb.SignalProcessResponse)

    def kill(self) -> None:
        """Returns once neither the process nor any descendant lives."""
        self.signal(_LINUX_SIGKILL)


@contextlib.contextmanager
def feeding(process: Process, data: _wire.Data) -> Iterator[None]:
    """Writes all of `data` to the process from another thread, while the block reads its output.

    If the source fails, the process is killed, so that it cannot take a part for the whole.
    """
    failures: list[Exception] = []

    def feed() -> None:
        try:
            process.write(data)
            process.close_stdin()
        except (FailedPreconditionError, NotFoundError):
            pass  # it has stopped reading, as `head` does
        except Exception as failure:
            failures.append(failure)
            with contextlib.suppress(PaddockError):
                process.kill()

    # Never joined: the source may block for good after the process has exited.
    threading.Thread(target=feed, name="paddock-stdin", daemon=True).start()
    try:
        yield
    finally:
        if failures:
            raise failures[0]
