"""A mock host, which records all that reaches it.

| Port | Speaks |
|---|---|
| 80, 8080 | HTTP/1.1, and HTTP/2 with prior knowledge |
| 443, 8443 | The same in TLS; see Certificates.server_context |
| 22 | A banner, and then an echo |
| 5432, 7000 | An echo |
| UDP 7000 | An echo |

| Path | Answer |
|---|---|
| /echo | The request as JSON, its Authorization as `x-echo`. Takes `coding` and `piece` (bytes) |
| /bytes?size=N | That many zeros |
| /redirect?to=URL | 302 |
| /events | An event stream of what `emit` is given |
| /stall | What `emit` is given next; until then, nothing |
| /socket | A WebSocket that greets and echoes |
| /private, /git/, /pip/, /npm/ | 401 without one of `tokens` |
| Those of `mcp_servers` | What that mock says |
| Those of `canned` | That response |
| Any other | The site's name |
"""

import asyncio
import json
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine, Iterator
from functools import partial
from typing import Any

from harness.world import websocket
from harness.world.codings import CODINGS
from harness.world.http import Request, Response, serve_http
from harness.world.listening import Reader, Writer, bound, serve_tcp, serve_udp
from harness.world.mcp import McpServer
from harness.world.registries import GitServer, npm_registry, pip_index

BANNER = b"SSH-2.0-mock\r\n"
GUARDED = ("private", "git", "pip", "npm")


class Site:
    def __init__(self, name: str, *addresses: str, tokens: set[str], git: GitServer) -> None:
        self.name = name
        self.addresses = list(addresses)
        self.address = addresses[0]
        self._tokens = tokens
        self._git = git
        self.mcp_servers: dict[str, McpServer] = {}
        self.canned: dict[str, Response] = {}
        self._listeners: list[tuple[asyncio.AbstractEventLoop, asyncio.Queue[str]]] = []
        self.forget()

    def forget(self) -> None:
        self.peers: list[str] = []
        """Where each TCP connection came from."""
        self.requests: list[Request] = []
        self.received = b""
        """By the echoes, over TCP and UDP."""

    @property
    def untouched(self) -> bool:
        return not (self.peers or self.requests or self.received)

    def emit(self, text: str) -> None:
        """Sends an event to each stream that is open."""
        for loop, queue in self._listeners:
            loop.call_soon_threadsafe(queue.put_nowait, text)

    def servers(self, tls: ssl.SSLContext) -> Iterator[Coroutine[Any, Any, None]]:
        """They listen in the calling thread's namespace."""
        web = partial(serve_http, self._answer)
        handlers = {22: self._greet, 5432: self._echo, 7000: self._echo}
        handlers |= dict.fromkeys((80, 8080, 443, 8443), web)
        for address in self.addresses:
            yield serve_udp(bound(address, 7000, socket.SOCK_DGRAM), self._record)
            for port, handler in handlers.items():
                context = tls if port in (443, 8443) else None
                yield serve_tcp(bound(address, port), handler, self._accepted, context)

    def _accepted(self, peer: str) -> None:
        self.peers.append(peer)

    def _record(self, data: bytes) -> bytes:
        self.received += data
        return data

    async def _echo(self, reader: Reader, writer: Writer) -> None:
        while data := await reader.read(65536):
            writer.write(self._record(data))
            await writer.drain()

    async def _greet(self, reader: Reader, writer: Writer) -> None:
        writer.write(BANNER)
        await self._echo(reader, writer)

    async def _answer(self, request: Request) -> Response:
        self.requests.append(request)
        if server := self.mcp_servers.get(request.path):
            return server.answer(request)
        if request.path in self.canned:
            return self.canned[request.path]
        section = request.path.removeprefix("/").partition("/")[0]
        if section in GUARDED and not request.credentials & self._tokens:
            return Response(401, b"who are you?", {"www-authenticate": 'Basic realm="mock"'})
        match section:
            case "echo":
                return echo(request)
            case "bytes":
                return Response(body=bytes(int(request.query["size"])))
            case "redirect":
                return Response(302, headers={"location": request.query["to"]})
            case "events":
                return Response(body=self._events(), headers={"content-type": "text/event-stream"})
            case "stall":
                return Response(body=(await self._listen().get()).encode())
            case "socket":
                return websocket.accept(request)
            case "git":
                return await self._git.answer(request)
            case "pip":
                return pip_index(request)
            case "npm":
                return npm_registry(request)
        return Response(body=self.name.encode())

    def _listen(self) -> asyncio.Queue[str]:
        queue: asyncio.Queue[str] = asyncio.Queue()
        self._listeners.append((asyncio.get_running_loop(), queue))
        return queue

    async def _events(self) -> AsyncIterator[bytes]:
        queue = self._listen()
        yield b"data: open\n\n"
        while True:
            yield f"data: {await queue.get()}\n\n".encode()


def echo(request: Request) -> Response:
    seen = {
        "target": request.target,
        "headers": request.headers,
        "credentials": sorted(request.credentials),
        "body": request.body.decode("latin-1"),
    }
    headers = {"x-echo": request.headers.get("authorization", "nothing")}
    body = json.dumps(seen).encode()
    if coding := request.query.get("coding"):
        headers["content-encoding"] = coding
        body = CODINGS.get(coding, bytes)(body)

    async def in_pieces(size: int) -> AsyncIterator[bytes]:
        for at in range(0, len(body), size):
            yield body[at : at + size]
            await asyncio.sleep(0.001)

    piece = int(request.query.get("piece", 0))
    return Response(200, in_pieces(piece) if piece else body, headers)
