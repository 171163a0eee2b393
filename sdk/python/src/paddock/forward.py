"""A local port whose connections are carried into a sandbox."""

from __future__ import annotations

import contextlib
import logging
import selectors
import socket
import struct
import threading
from collections.abc import Callable

from paddock._wire import CHUNK_SIZE
from paddock.connection import Connection
from paddock.errors import PaddockError

_log = logging.getLogger("paddock")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Forward:
    """Listens on `host` and `port` until it is closed, or its `with` block is left.

    A connection that cannot be made is reset, and the logger "paddock" says why.
    """

    def __init__(self, connect: Callable[[], Connection], host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.setblocking(False)
        self.host = host
        self.port: int = self._listener.getsockname()[1]
        self._connect = connect
        self._stop, self._stopped = socket.socketpair()
        self._lock = threading.Lock()
        self._open: dict[socket.socket, Connection] | None = {}
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector, self._listener, self._stopped:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._stopped, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with contextlib.suppress(OSError):
                    client, _ = self._listener.accept()
                    threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client:
            client.setblocking(True)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                server = self._connect()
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
            _carry(client, server)
            with self._lock:
                del carried[client]

    def close(self) -> None:
        """Stops listening, and resets the connections that are open."""
        self._stop.close()
        self._acceptor.join()
        with self._lock:
            for client, server in (self._open or {}).items():
                server.abort()
                _reset(client)
            self._open = None

    def __enter__(self) -> Forward:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _reset(client: socket.socket) -> None:
    """Wakes the socket's reader, and has its closing tell the peer of a failure."""
    with contextlib.suppress(OSError):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        client.shutdown(socket.SHUT_RD)


def _upload(client: socket.socket, server: Connection) -> None:
    try:
        while data := client.recv(CHUNK_SIZE):
            server.sendall(data)
        server.shutdown()
    except OSError:
        server.abort()
    except PaddockError:
        pass  # the download learns why, after the server's last words


def _carry(client: socket.socket, server: Connection) -> None:
    upload = threading.Thread(target=_upload, args=(client, server), daemon=True)
    upload.start()
    try:
        for data in server:
            client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        upload.join()
        server.finish()
    except (OSError, PaddockError):
        server.abort()
        _reset(client)
        upload.join()
