"""One HTTP request to a sandbox's code interpreter, over a connection to its port."""

from __future__ import annotations

import contextlib
import http.client
import io
import json
import threading
from collections.abc import Generator, Iterator
from typing import Any, cast

from paddock.connection import Connection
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
from paddock.ports import Ports

PORT = 49999
MAX_LINE = 128 * 1024 * 1024
_MAX_COMPLAINT = 2000

_ERRORS_BY_STATUS: dict[int, type[PaddockError]] = {
    400: InvalidArgumentError,
    404: ContextNotFoundError,
    413: InvalidArgumentError,
    429: ResourceExhaustedError,
}


class _Socket(io.RawIOBase):
    """As much of a socket as http.client uses."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.sendall = connection.sendall

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Socket(self._connection))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._connection.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        """http.client takes a chunk's size of -1 as an order to read without any limit."""
        raise ValueError("a chunk has a negative size")


def request(
    ports: Ports, method: str, path: str, body: object = None, *, timeout: float | None
) -> Generator[bytes, None, None]:
    """The reply's lines, as they come. Closing this resets the connection, which ends the work.

    After `timeout` the same happens, and it raises DeadlineExceededError.
    """
    with _connect(ports) as connection, _aborting(connection, timeout):
        client = http.client.HTTPConnection("localhost", PORT)
        client.sock = cast(Any, _Socket(connection))
        try:
            content = None if body is None else json.dumps(body).encode()
            client.request(method, path, content, {"Content-Type": "application/json"})
            yield from _lines(client.getresponse())
        except (http.client.IncompleteRead, http.client.RemoteDisconnected):
            raise AbortedError("the interpreter closed the connection in mid-reply") from None
        except (http.client.HTTPException, ValueError) as fault:
            problem = repr(fault)[:200]
            raise InterpreterReplyError(f"port {PORT} does not speak HTTP: {problem}") from None
        finally:
            connection.abort()


def _connect(ports: Ports) -> Connection:
    try:
        return ports.connect(PORT)
    except PortNotOpenError:
        raise NoInterpreterError(
            f"no code interpreter listens on the sandbox's port {PORT}: create the sandbox from "
            'the template "code-interpreter-v1", or from one that is built on it'
        ) from None


@contextlib.contextmanager
def _aborting(connection: Connection, timeout: float | None) -> Iterator[None]:
    if timeout is None:
        yield
        return
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        connection.abort()

    timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    except PaddockError:
        if expired.is_set():
            raise DeadlineExceededError(f"the interpreter took more than {timeout:g} s") from None
        raise
    finally:
        timer.cancel()


def _lines(reply: http.client.HTTPResponse) -> Iterator[bytes]:
    if not 200 <= reply.status < 300:
        complaint = reply.read(_MAX_COMPLAINT).decode(errors="replace").strip()
        kind = _ERRORS_BY_STATUS.get(reply.status, InterpreterReplyError)
        raise kind(f"the interpreter answered {reply.status}: {complaint}")
    while line := reply.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise InterpreterReplyError(f"the interpreter sent a line of over {MAX_LINE >> 20} MiB")
        yield line
