"""A local port whose connections are carried into a sandbox."""

from __future__ import annotations

import contextlib
import logging
import socket
import struct
import threading
from collections.abc import Awaitable, Callable

from paddock._io import tasks as io
from paddock._wire import CHUNK_SIZE
from paddock.aio.connection import Connection
from paddock.errors import PaddockError

_log = logging.getLogger("paddock")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Forward:
    """Listens on `host` and `port` until it is closed, or its `with` block is left.

    A connection that cannot be made is reset, and the logger "paddock" says why.
    """

    def __init__(self, connect: Callable[[], Awaitable[Connection]], host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
        self.host = host
        self.port: int = listening.getsockname()[1]
        self._listener = io.Listener(listening)
        self._connect = connect
        self._lock = threading.Lock()  # never held while waiting
        self._open: dict[socket.socket, Connection] | None = {}
        self._acceptor = io.Task(self._accept)

    async def _accept(self) -> None:
        async for client in self._listener.clients():
            io.Task(self._serve, client)

    async def _serve(self, client: socket.socket) -> None:
        with client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                server = await self._connect()
            except PaddockError as error:
                _log.warning("cannot forward a connection to port %d: %s", self.port, error)
                _reset(client)
                return
            with self._lock:
                carried = self._open
                if carried is None:
                    server.abort()
                    return
                carried[client] = server
            await _carry(client, server)
            with self._lock:
                del carried[client]

    async def close(self) -> None:
        """Stops listening, and resets the connections that are open."""
        self._listener.stop()
        await self._acceptor.join()
        with self._lock:
            for client, server in (self._open or {}).items():
                server.abort()
                _reset(client)
            self._open = None

    async def __aenter__(self) -> Forward:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _reset(client: socket.socket) -> None:
    """Wakes the socket's reader, and has its closing tell the peer of a failure."""
    with contextlib.suppress(OSError):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        client.shutdown(socket.SHUT_RD)


async def _upload(client: socket.socket, server: Connection) -> None:
    try:
        while data := await io.recv(client, CHUNK_SIZE):
            await server.sendall(data)
        await server.shutdown()
    except OSError:
        server.abort()
    except PaddockError:
        pass  # the download learns why, after the server's last words


async def _carry(client: socket.socket, server: Connection) -> None:
    upload = io.Task(_upload, client, server)
    try:
        async for data in server:
            await io.sendall(client, data)
        client.shutdown(socket.SHUT_WR)
        await upload.join()
        await server.finish()
    except (OSError, PaddockError):
        server.abort()
        _reset(client)
        await upload.join()
