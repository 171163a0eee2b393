"""All that a test's sandboxes could reach: mocks in a network namespace of their own.

A veth pair joins it to the tests' namespace, where the fleets are. Neither has a default route.
"""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, TypeVar

from harness.isolation import ip, leave_network
from harness.world.certificates import Certificates
from harness.world.listening import bound, serve_tcp, serve_udp
from harness.world.registries import GitServer
from harness.world.resolver import Resolver
from harness.world.site import Site
from harness.world.tunnel import Tunnel

T = TypeVar("T")

FLEET_ADDRESSES = ("203.0.113.1", "10.99.0.1", "2001:db8::1")
S3_NAME, S3_ADDRESS = "s3.test", "203.0.113.40"
GRPC_NAME, GRPC_ADDRESS = "grpc.test", "203.0.113.41"


def add_address(address: str, device: str) -> str:
    return f"address add {address}{'/64 nodad' if ':' in address else '/24'} dev {device}"


class World:
    """Each site has the name that its attribute has, under `.test`, and all names below that."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="paddock-world-", dir="/var/tmp"))
        self._folder.chmod(0o755)
        self.tokens: set[str] = set()
        self._token_file = self._folder / "tokens"
        self._token_file.touch()
        self.git = GitServer(self._folder)
        self.sites: list[Site] = []
        self.a = self._site("a.test", "203.0.113.10", "2001:db8::10")
        self.b = self._site("b.test", "203.0.113.20")
        self.private = self._site("private.test", "10.99.0.10")
        # These two are on the fleet's own machine.
        self.host = self._site("host.test", FLEET_ADDRESSES[0])
        self.loopback = self._site("loopback.test", "127.0.0.9")

        names = {site.name: site.addresses for site in self.sites}
        names |= {S3_NAME: [S3_ADDRESS], GRPC_NAME: [GRPC_ADDRESS]}
        self.resolver = Resolver(names)
        self.tunnel = Tunnel(self.resolver)
        self.certificates = Certificates(self._folder, list(names), [self.a.address, S3_ADDRESS])
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._running: list[object] = []

    def _site(self, name: str, *addresses: str) -> Site:
        self.sites.append(Site(name, *addresses, tokens=self.tokens, git=self.git))
        return self.sites[-1]

    def __enter__(self) -> "World":
        assert not ip("route show default"), "the tests are not in a namespace of their own"
        self._thread.start()
        self.inside(self._wire)
        ip(*(add_address(each, "world") for each in FLEET_ADDRESSES), "link set world up")
        tls = self.certificates.server_context()
        servers = [*self.host.servers(tls), *self.loopback.servers(tls)]
        for server in servers + self.inside(lambda: list(self._far_servers())):
            self._running.append(asyncio.run_coroutine_threadsafe(server, self._loop))
        self._grpc = self.inside(self._start_grpc)
        return self

    def __exit__(self, *_: object) -> None:
        async def end_tasks() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self._grpc.communicate()
        asyncio.run_coroutine_threadsafe(end_tasks(), self._loop).result()
        # While the thread lives: its namespace would take the link along, at some later moment.
        ip("link delete world")
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        shutil.rmtree(self._folder)

    def inside(self, action: Callable[[], T]) -> T:
        """Calls `action` where the sockets and processes that it makes belong to the world."""

        async def call() -> T:
            return action()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def _wire(self) -> None:
        leave_network()
        addresses = [*self.a.addresses, self.b.address, self.private.address]
        addresses += [Resolver.address, Tunnel.address, S3_ADDRESS, GRPC_ADDRESS]
        ip(
            f"link add fleet type veth peer name world netns {os.getpid()}",
            *(add_address(each, "fleet") for each in addresses),
            "link set fleet up",
        )

    def _far_servers(self) -> Iterator[Coroutine[Any, Any, None]]:
        tls = self.certificates.server_context()
        for site in (self.a, self.b, self.private):
            yield from site.servers(tls)
        yield serve_udp(bound(Resolver.address, 53, socket.SOCK_DGRAM), self.resolver.answer)
        yield serve_tcp(bound(Resolver.address, 53), self.resolver.serve)
        yield serve_tcp(bound(Tunnel.address, Tunnel.port), self.tunnel.serve)

    def _start_grpc(self) -> subprocess.Popen[bytes]:
        program = Path(__file__).with_name("echo_service.py")
        arguments = (f"{GRPC_ADDRESS}:443", *self.certificates.files(), self._token_file)
        server = subprocess.Popen(
            [sys.executable, "-I", program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert server.stdout and server.stdout.readline(), "the gRPC mock did not start"
        return server

    @property
    def gateway_settings(self) -> dict[str, str]:
        """What an egress-gateway needs to find and trust the mocks."""
        ca_file = str(self.certificates.ca_file)
        return {"dns.resolvers": f"{Resolver.address}:53", "upstream.extra_cas": ca_file}

    def new_token(self) -> str:
        """A made-up credential, which every mock accepts from now on."""
        token = f"made-up-{secrets.token_hex(16)}"
        self.tokens.add(token)
        self._token_file.write_text("\n".join(self.tokens))
        return token

    def forget(self) -> None:
        """Clears all records."""
        for site in self.sites:
            site.forget()
        self.resolver.queries.clear()
        self.resolver.received = b""
        self.tunnel.targets.clear()
