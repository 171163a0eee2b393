"""Visiting ports' URLs. Their names are below localhost, which not every resolver knows."""

import os
import socket
import ssl

import httpx

from harness.relay import Relay
from paddock import PortUrl, Sandbox

WEB_PORT, PAGE = 8000, "served\n"


def trusting_fleet() -> ssl.SSLContext:
    """Trusts the shared fleet's authority, and no other."""
    return ssl.create_default_context(cafile=os.environ["PADDOCK_CA_FILE"])


class Loopback(httpx.HTTPTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        assert request.url.host.endswith(".localhost"), f"{request.url} is not the fleet's"
        local = httpx.Request(
            request.method,
            request.url.copy_with(host="127.0.0.1"),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.host},
        )
        return super().handle_request(local)


class WildcardName(Relay):
    """For clients with a resolver of their own: an HTTP proxy that leads every name to the target.

    `hosts` has the name of each connection.
    """

    def __init__(self, target_url: str) -> None:
        self.hosts: list[str] = []
        super().__init__(target_url)

    def _serve(self, client: socket.socket) -> None:
        with client.makefile("rb") as reader:
            head = b"".join(iter(lambda: reader.readline().strip(), b""))
        self.hosts.append(head.split()[1].decode())
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        super()._serve(client)


def start_web_server(sandbox: Sandbox) -> None:
    """It serves PAGE on WEB_PORT."""
    sandbox.files.write("/dev/shm/index.html", PAGE)
    server = sandbox.start(f"exec python3 -u -m http.server -d /dev/shm {WEB_PORT}", detach=True)
    next(server.output())
    server.detach()


def fetch_page(link: PortUrl) -> str:
    """On a new connection, from any fleet."""
    with httpx.Client(transport=Loopback(verify=False), timeout=120) as web:
        return web.get(link.url, headers=link.headers).text


def visit(link: PortUrl, *, token: bool = True, http2: bool = False) -> httpx.Client:
    """A client for paths below the link, which checks the gateway's certificate."""
    return httpx.Client(
        base_url=link.url,
        headers=link.headers if token else {},
        transport=Loopback(verify=trusting_fleet(), http2=http2),
        timeout=120,
    )
