"""A guest's sockets, driven from a test.

Under emulation a program takes about a second to start and to read its CAs, so one stays.
"""

import http.client
import io
import json
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from paddock import Sandbox

PROGRAM = Path(__file__).with_name("probe_in_guest.py").read_text()
PATIENCE = 60


class GuestError(OSError):
    """A socket call failed in the guest."""


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]
    text: str

    @property
    def json(self) -> Any:
        assert self.status == 200, self
        return json.loads(self.text)


class Probe:
    program = PROGRAM
    user = ""

    def __init__(self, sandbox: Sandbox, *, attach: bool = False) -> None:
        """`attach` finds the one that came along through a resume, a fork or a rollback."""
        self.sandbox = sandbox
        if attach:
            self.attach()
        else:
            command = ["python3", "-c", self.program]
            self._process = sandbox.start(command, open_stdin=True, user=self.user, tag="probe")
            self._output = self._process.output()

    def attach(self) -> None:
        self._process = self.sandbox.attach("probe", offset=None)
        self._output = self._process.output()

    def _exchange(self, question: str) -> bytes:
        self._process.write(question)
        line = b""
        while not line.endswith(b"\n"):
            piece = next(self._output)
            assert piece.stream == "stdout", piece.data.decode()
            line += piece.data
        return line

    def call(self, *call: object) -> Any:
        answer = json.loads(self._exchange(json.dumps(call) + "\n"))
        if "error" in answer:
            raise GuestError(answer["error"])
        return answer["result"]

    def lookup(self, name: str, family: int = socket.AF_INET) -> list[str]:
        return list(self.call("lookup", name, family))

    def connect(self, host: str, port: int, *, udp: bool = False) -> "Connection":
        return Connection(self, self.call("connect", host, port, udp), host)

    def open(self, url: str, *, address: str = "", ca: str | None = None) -> "Connection":
        """To the URL's host, or to `address` in its name. `ca` replaces the guest's own CAs."""
        parts = urlsplit(url)
        assert parts.hostname
        secure = parts.scheme == "https"
        connection = self.connect(address or parts.hostname, parts.port or (443 if secure else 80))
        connection.authority = parts.netloc
        if secure:
            connection.start_tls(parts.hostname, ca)
        return connection

    def request(
        self,
        url: str,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: str = "",
        **options: Any,
    ) -> Answer:
        """HTTP/1.1 on a connection of its own. `options` are those of `open`."""
        target = "/" + "".join(url.split("/", 3)[3:])
        with self.open(url, **options) as connection:
            return connection.request(target, method, headers, body)

    def reaches(self, url: str, **options: Any) -> bool:
        try:
            return self.request(url, **options).status == 200
        except (OSError, http.client.HTTPException):
            return False


class Connection:
    def __init__(self, probe: Probe, index: int, authority: str) -> None:
        self._probe = probe
        self._index = index
        self.authority = authority
        self.issuer = ""
        """Of the certificate that the guest was shown."""

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._probe.call("close", self._index)

    def start_tls(self, name: str, ca: str | None = None, timeout: float = PATIENCE) -> None:
        self.issuer = self._probe.call("start_tls", self._index, name, ca, timeout)

    def send(self, data: bytes) -> None:
        self._probe.call("send", self._index, data.decode("latin-1"))

    def finish(self) -> None:
        """Closes the sending half."""
        self._probe.call("finish", self._index)

    def receive(self, size: int = 65536, timeout: float = PATIENCE) -> bytes:
        return str(self._probe.call("receive", self._index, size, timeout)).encode("latin-1")

    def receive_until(self, marker: bytes) -> bytes:
        seen = b""
        while marker not in seen:
            piece = self.receive()
            assert piece, f"the connection ended after {seen!r}, without {marker!r}"
            seen += piece
        return seen

    def rest(self) -> bytes:
        """All that comes until the connection is closed or reset, which it must be."""
        seen = b""
        try:
            while piece := self.receive():
                seen += piece
        except GuestError as error:
            assert "timed out" not in str(error), f"the connection is still open after {seen!r}"
        return seen

    def echoes(self, data: bytes = b"ping\n", timeout: float = PATIENCE) -> bool:
        try:
            self.send(data)
            return self.receive(timeout=timeout) == data
        except GuestError:
            return False

    def ask(
        self,
        target: str = "/",
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: str = "",
    ) -> None:
        fields = {"Host": self.authority, **(headers or {})}
        if body:
            fields["Content-Length"] = str(len(body.encode()))
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.send(f"{method} {target} HTTP/1.1\r\n{head}\r\n{body}".encode())

    def answer(self, method: str = "GET") -> Answer:
        response = http.client.HTTPResponse(self, method=method)  # type: ignore[arg-type]
        response.begin()
        headers = {name.lower(): value for name, value in response.getheaders()}
        return Answer(response.status, headers, response.read().decode("latin-1"))

    def request(
        self,
        target: str = "/",
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: str = "",
    ) -> Answer:
        self.ask(target, method, headers, body)
        return self.answer(method)

    def makefile(self, mode: str) -> io.BufferedReader:
        """For http.client."""
        return io.BufferedReader(Incoming(self), 65536)


class Incoming(io.RawIOBase):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._connection.receive(len(buffer))
        buffer[: len(data)] = data
        return len(data)
