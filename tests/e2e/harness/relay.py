"""A network that fails on request, between a client and a fleet."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Relay:
    """Passes TCP connections from its own `url` on to `target_url`."""

    def __init__(self, target_url: str) -> None:
        target = urlsplit(target_url)
        self._target = (target.hostname, target.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.RLock()
        self._sockets: list[socket.socket] = []
        self._budget: int | None = None
        self._losing_replies = False
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.cuts = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self) -> None:
        """Breaks every connection. New ones work."""
        with self._lock:
            self.cuts += 1
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
            self._sockets.clear()
            self._budget = None
            self._losing_replies = False

    def cut_after(self, size: int) -> None:
        """Cuts once this many more bytes have passed, either way."""
        with self._lock:
            self._budget = size

    def lose_replies(self) -> None:
        """Until the next cut, requests arrive and their answers do not."""
        self._losing_replies = True

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.create_connection(self._target) as server:
            with self._lock:
                self._sockets += [client, server]
            replies = threading.Thread(target=self._pump, args=(server, client, True), daemon=True)
            replies.start()
            self._pump(client, server, False)
            replies.join()

    def _pump(self, source: socket.socket, sink: socket.socket, is_reply: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self._spend(len(data))
                if not (is_reply and self._losing_replies):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def _spend(self, size: int) -> None:
        with self._lock:
            if self._budget is not None:
                self._budget -= size
                if self._budget < 0:
                    self.cut()
