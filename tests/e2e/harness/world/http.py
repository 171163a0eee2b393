"""HTTP/1.1 and HTTP/2 servers, with one kind of handler for both."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11

from harness.world.listening import Handler, Reader, Writer


@dataclass
class Request:
    version: str
    method: str
    target: str
    fields: list[tuple[str, str]]
    """As they came, with lower-case names. HTTP/2's authority is here as `host`."""
    body: bytes = b""

    @property
    def headers(self) -> dict[str, str]:
        return dict(self.fields)

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def credentials(self) -> set[str]:
        """Whatever is in one of the places where a server looks for a token."""
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        found = base64.b64decode(token).decode().split(":", 1) if scheme == "Basic" else [token]
        return {*found, self.headers.get("x-api-key", ""), self.query.get("key", "")} - {""}


@dataclass
class Response:
    status: int = 200
    body: bytes | AsyncIterator[bytes] = b""
    headers: dict[str, str] = field(default_factory=dict)
    upgraded: Handler | None = None
    """Takes over the connection after status 101."""

    @property
    def fields(self) -> list[tuple[str, str]]:
        sized = isinstance(self.body, bytes) and self.status != 101
        length = [("content-length", str(len(self.body)))] if sized else []
        return [*self.headers.items(), *length]

    async def pieces(self, request: Request) -> AsyncIterator[bytes]:
        if request.method == "HEAD":
            return
        if isinstance(self.body, bytes):
            yield self.body
        else:
            async for piece in self.body:
                yield piece


Application = Callable[[Request], Awaitable[Response]]


async def serve_http(application: Application, reader: Reader, writer: Writer) -> None:
    start = await reader.readexactly(4)
    with contextlib.suppress(h11.RemoteProtocolError, h2.exceptions.ProtocolError):
        version = Http2 if start == b"PRI " else Http1
        await version(application, reader, writer).serve(start)


class Http1:
    def __init__(self, application: Application, reader: Reader, writer: Writer) -> None:
        self.application, self.reader, self.writer = application, reader, writer
        self.state = h11.Connection(h11.SERVER)

    async def serve(self, start: bytes) -> None:
        self.state.receive_data(start)
        while isinstance(head := await self.next_event(), h11.Request):
            fields = [(name.decode(), value.decode("latin-1")) for name, value in head.headers]
            request = Request("1.1", head.method.decode(), head.target.decode(), fields)
            if self.state.they_are_waiting_for_100_continue:
                await self.send(h11.InformationalResponse(status_code=100, headers=[]))
            while isinstance(piece := await self.next_event(), h11.Data):
                request.body += piece.data
            await self.respond(request, await self.application(request))
            if self.state.our_state is not h11.DONE:
                return
            self.state.start_next_cycle()

    async def next_event(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await self.reader.read(65536))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.state.send(event) or b"")
        await self.writer.drain()

    async def respond(self, request: Request, response: Response) -> None:
        if response.upgraded:
            await self.send(h11.InformationalResponse(status_code=101, headers=response.fields))
            await response.upgraded(self.reader, self.writer)
            return
        await self.send(h11.Response(status_code=response.status, headers=response.fields))
        async for piece in response.pieces(request):
            await self.send(h11.Data(data=piece))
        await self.send(h11.EndOfMessage())


class Http2:
    def __init__(self, application: Application, reader: Reader, writer: Writer) -> None:
        self.application, self.reader, self.writer = application, reader, writer
        settings = h2.config.H2Configuration(client_side=False, header_encoding="latin-1")
        self.state = h2.connection.H2Connection(settings)
        self.requests: dict[int, Request] = {}
        self.responding: list[asyncio.Task[None]] = []
        self.heard = asyncio.Event()

    async def serve(self, data: bytes) -> None:
        self.state.initiate_connection()
        try:
            while data:
                for event in self.state.receive_data(data):
                    self.handle(event)
                self.heard.set()
                await self.flush()
                data = await self.reader.read(65536)
        finally:
            for task in self.responding:
                task.cancel()

    async def flush(self) -> None:
        self.writer.write(self.state.data_to_send())
        await self.writer.drain()

    def handle(self, event: h2.events.Event) -> None:
        if isinstance(event, h2.events.RequestReceived):
            head = dict(event.headers)
            fields = [("host", head.get(":authority", ""))]
            fields += [each for each in event.headers if not each[0].startswith(":")]
            self.requests[event.stream_id] = Request("2", head[":method"], head[":path"], fields)
        elif isinstance(event, h2.events.DataReceived):
            self.requests[event.stream_id].body += event.data
            self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            self.responding.append(asyncio.create_task(self.respond(event.stream_id)))

    async def respond(self, stream: int) -> None:
        request = self.requests.pop(stream)
        response = await self.application(request)
        with contextlib.suppress(OSError, h2.exceptions.ProtocolError):
            self.state.send_headers(stream, [(":status", str(response.status)), *response.fields])
            await self.flush()
            async for piece in response.pieces(request):
                await self.send(stream, memoryview(piece))
            self.state.end_stream(stream)
            await self.flush()

    async def send(self, stream: int, data: memoryview) -> None:
        while data:
            window = self.state.local_flow_control_window(stream)
            if size := min(window, self.state.max_outbound_frame_size):
                self.state.send_data(stream, bytes(data[:size]))
                data = data[size:]
                await self.flush()
            else:
                self.heard.clear()
                await self.heard.wait()
