from __future__ import annotations

from paddock import _wire
from paddock._wire import Seconds
from paddock.aio._transport import Transport
from paddock.aio.connection import Connection
from paddock.aio.forward import Forward
from paddock.errors import InvalidArgumentError
from paddock.ports import PortUrl, SshServer
from paddock.v1 import ports_pb2 as pb


def _checked(port: int) -> int:
    if not 1 <= port <= 65535:
        raise InvalidArgumentError(f"{port} is no port; ports are 1 to 65535")
    return port


class Ports:
    """The servers in a sandbox, as `sandbox.ports`. Those on its loopback can be reached too."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._id = sandbox_id

    async def url(
        self, port: int, *, lifetime: Seconds | None = None, all_ports: bool = False
    ) -> PortUrl:
        """A port's URL, and a token that opens it, or with `all_ports` any of the sandbox's."""
        request = pb.GetPortUrlRequest(
            sandbox_id=self._id,
            port=_checked(port),
            lifetime=_wire.duration(lifetime),
            all_ports=all_ports,
        )
        reply = await self._transport.call(request, pb.GetPortUrlResponse)
        expiry = _wire.optional_time(reply, "expire_time")
        return PortUrl(reply.url, reply.public, reply.token, reply.browser_url, expiry)

    async def connect(self, port: int) -> Connection:
        """A TCP connection. It raises PortNotOpenError if nothing listens."""
        first = pb.ConnectPortRequest(sandbox_id=self._id, port=_checked(port))
        return await Connection._open(self._transport, first)

    def forward(self, port: int, *, local_port: int = 0, host: str = "127.0.0.1") -> Forward:
        """Listens here, by default on a free port, and carries each connection to `port`."""
        _checked(port)
        return Forward(lambda: self.connect(port), host, local_port)

    async def ssh_server(self) -> SshServer:
        request = pb.GetSshServerRequest(sandbox_id=self._id)
        reply = await self._transport.call(request, pb.GetSshServerResponse)
        return SshServer(reply.host_key, reply.user)

    async def connect_ssh(self, public_key: str, *, user: str = "") -> Connection:
        """A connection to an OpenSSH server that lets `user` in with this key, and nobody else."""
        login = pb.SshLogin(public_key=public_key, user=user)
        return await Connection._open(
            self._transport, pb.ConnectPortRequest(sandbox_id=self._id, ssh=login)
        )

    def forward_ssh(
        self, public_key: str, *, user: str = "", local_port: int = 0, host: str = "127.0.0.1"
    ) -> Forward:
        """The same as a local port, for any SSH client."""
        return Forward(lambda: self.connect_ssh(public_key, user=user), host, local_port)
