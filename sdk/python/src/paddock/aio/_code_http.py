"""One HTTP request to a sandbox's code interpreter, over a connection to its port."""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from io import BytesIO

import h11

from paddock._io import tasks as io
from paddock.aio.connection import Connection
from paddock.aio.ports import Ports
from paddock.errors import (
    AbortedError,
    ContextNotFoundError,
    DeadlineExceededError,
    InterpreterReplyError,
    InvalidArgumentError,
    NoInterpreterError,
    PaddockError,
    PortNotOpenError,
    ResourceExhaustedError,
)

PORT = 49999
MAX_LINE = 128 * 1024 * 1024
_MAX_COMPLAINT = 2000
_HTTP = b"HTTP/"

_ERRORS_BY_STATUS: dict[int, type[PaddockError]] = {
    400: InvalidArgumentError,
    404: ContextNotFoundError,
    413: InvalidArgumentError,
    429: ResourceExhaustedError,
}


class _Exchange:
    """A request and its reply."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._http = h11.Connection(h11.CLIENT)
        self._start = b""  # of the reply

    async def send(self, method: str, path: str, body: object) -> None:
        content = b"" if body is None else json.dumps(body).encode()
        headers = [
            ("Host", f"localhost:{PORT}"),
            ("Content-Type", "application/json"),
            ("Content-Length", str(len(content))),
        ]
        head = self._http.send(h11.Request(method=method, target=path, headers=headers))
        await self._connection.sendall(head + content)

    async def status(self) -> int:
        while not isinstance(event := await self._next_event(), h11.Response):
            continue
        return event.status_code

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._take(await self._connection.recv())
        except h11.RemoteProtocolError as fault:
            if self._http.trailing_data[1]:
                raise AbortedError("the interpreter closed the connection in mid-reply") from None
            raise _no_http(fault) from None
        return event

    def _take(self, data: bytes) -> None:
        """Another kind of server may never send the empty line that h11 would wait for."""
        self._start = (self._start + data[: len(_HTTP)])[: len(_HTTP)]
        if not _HTTP.startswith(self._start):
            raise _no_http(data)
        self._http.receive_data(data)


def _no_http(evidence: object) -> InterpreterReplyError:
    return InterpreterReplyError(f"port {PORT} does not speak HTTP: {repr(evidence)[:200]}")


async def request(
    ports: Ports, method: str, path: str, body: object = None, *, timeout: float | None
) -> AsyncGenerator[bytes, None]:
    """The reply's lines, as they come. Closing this resets the connection, which ends the work.

    After `timeout` the same happens, and it raises DeadlineExceededError.
    """
    connection = await _connect(ports)
    with _aborting(connection, timeout):
        exchange = _Exchange(connection)
        await exchange.send(method, path, body)
        if not 200 <= (status := await exchange.status()) < 300:
            raise await _refusal(status, exchange.body())
        async for line in _lines(exchange.body()):
            yield line


async def _connect(ports: Ports) -> Connection:
    try:
        return await ports.connect(PORT)
    except PortNotOpenError:
        raise NoInterpreterError(
            f"no code interpreter listens on the sandbox's port {PORT}: create the sandbox from "
            'the template "code-interpreter-v1", or from one that is built on it'
        ) from None


@contextlib.contextmanager
def _aborting(connection: Connection, timeout: float | None) -> Iterator[None]:
    """At the end of the block, or after `timeout`."""
    expired = io.Flag()

    def expire() -> None:
        expired.set()
        connection.abort()

    timer = None if timeout is None else io.call_later(timeout, expire)
    try:
        yield
    except PaddockError:
        if expired.is_set():
            raise DeadlineExceededError(f"the interpreter took more than {timeout:g} s") from None
        raise
    finally:
        if timer:
            timer.cancel()
        connection.abort()


async def _refusal(status: int, body: AsyncIterator[bytes]) -> PaddockError:
    said = b""
    while len(said) < _MAX_COMPLAINT and (piece := await anext(body, None)) is not None:
        said += piece
    complaint = said[:_MAX_COMPLAINT].decode(errors="replace").strip()
    kind = _ERRORS_BY_STATUS.get(status, InterpreterReplyError)
    return kind(f"the interpreter answered {status}: {complaint}")


async def _lines(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    line = bytearray()
    async for piece in body:
        for part in BytesIO(piece):
            line += part
            if len(line) > MAX_LINE:
                limit = MAX_LINE >> 20
                raise InterpreterReplyError(f"the interpreter sent a line of over {limit} MiB")
            if part.endswith(b"\n"):
                yield bytes(line)
                line.clear()
    if line:
        yield bytes(line)
