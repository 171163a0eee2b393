from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from paddock import _wire
from paddock._transport import Transport
from paddock._wire import Seconds
from paddock.connection import Connection
from paddock.errors import InvalidArgumentError
from paddock.forward import Forward
from paddock.v1 import ports_pb2 as pb


@dataclass(frozen=True)
class PortUrl:
    url: str
    """`https://<port>-<sandbox id>.<domain>`"""
    public: bool
    """Whether that opens without a token."""
    token: str = field(repr=False)
    browser_url: str = field(repr=False)
    """The URL with the token in it."""
    expire_time: datetime | None

    @property
    def headers(self) -> dict[str, str]:
        """For a request to `url`."""
        return {"Paddock-Port-Token": self.token}


@dataclass(frozen=True)
class SshServer:
    host_key: str
    """As in "ssh-ed25519 AAAA...". It may change at a boot or a rollback."""
    user: str
    """The template's."""


def _checked(port: int) -> int:
    if not 1 <= port <= 65535:
        raise InvalidArgumentError(f"{port} is no port; ports are 1 to 65535")
    return port


class Ports:
    """The servers in a sandbox, as `sandbox.ports`. Those on its loopback can be reached too."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._id = sandbox_id

    def url(
        self, port: int, *, expires_in: Seconds | None = None, all_ports: bool = False
    ) -> PortUrl:
        """A port's URL, and a token that opens it, or with `all_ports` any of the sandbox's."""
        request = pb.GetPortUrlRequest(
            sandbox_id=self._id,
            port=_checked(port),
            token_lifetime=_wire.duration(expires_in),
            all_ports=all_ports,
        )
        reply = self._transport.call(request, pb.GetPortUrlResponse)
        expiry = _wire.time(reply.expire_time) if reply.HasField("expire_time") else None
        return PortUrl(reply.url, reply.public, reply.token, reply.browser_url, expiry)

    def connect(self, port: int) -> Connection:
        """A TCP connection. It raises PortNotOpenError if nothing listens."""
        first = pb.ConnectPortRequest(sandbox_id=self._id, port=_checked(port))
        return Connection(self._transport, first)

    def forward(self, port: int, *, local_port: int = 0, host: str = "127.0.0.1") -> Forward:
        """Listens here, by default on a free port, and carries each connection to `port`."""
        _checked(port)
        return Forward(lambda: self.connect(port), host, local_port)

    def ssh_server(self) -> SshServer:
        request = pb.GetSshServerRequest(sandbox_id=self._id)
        reply = self._transport.call(request, pb.GetSshServerResponse)
        return SshServer(reply.host_key, reply.user)

    def connect_ssh(self, public_key: str, *, user: str = "") -> Connection:
        """A connection to an OpenSSH server that lets `user` in with this key, and nobody else."""
        login = pb.SshLogin(public_key=public_key, user=user)
        return Connection(self._transport, pb.ConnectPortRequest(sandbox_id=self._id, ssh=login))

    def forward_ssh(
        self, public_key: str, *, user: str = "", local_port: int = 0, host: str = "127.0.0.1"
    ) -> Forward:
        """The same as a local port, for any SSH client."""
        return Forward(lambda: self.connect_ssh(public_key, user=user), host, local_port)
