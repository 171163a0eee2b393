"""The HTTP API. It checks no token: the gateway has, before a request gets here."""

import asyncio
import json
import sys
from contextlib import suppress
from typing import Any

from tornado.iostream import StreamClosedError
from tornado.web import Application, RequestHandler, stream_request_body

from .. import events, limits
from ..events import Event
from ..waiting import first_of, settle
from .contexts import Contexts
from .forms import Form, optional_text, parse_form, read_cell
from .refusal import Refusal

KEEPALIVE_SECONDS = 5


@stream_request_body
class Route(RequestHandler):
    def initialize(self, contexts: Contexts) -> None:
        self.contexts = contexts
        self.gone: asyncio.Future[None] = asyncio.Future()
        self._body = bytearray()

    def data_received(self, chunk: bytes) -> None:
        # The rest is read and dropped: a client that is cut off while it sends sees no reply.
        if len(self._body) <= limits.REQUEST_BYTES:
            self._body += chunk

    def on_connection_close(self) -> None:
        super().on_connection_close()
        settle(self.gone)

    def form(self, *fields: str) -> Form:
        if len(self._body) > limits.REQUEST_BYTES:
            limit = limits.REQUEST_BYTES // limits.MIB
            raise Refusal(413, f"a request may have at most {limit} MiB; upload data as a file")
        # A web page in a browser inside the sandbox cannot send this type here.
        kind = self.request.headers.get("Content-Type", "").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise Refusal(415, "the body's Content-Type must be application/json")
        return parse_form(self._body, fields)

    def reply(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(value))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        cause = kwargs["exc_info"][1]
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write(cause.words if isinstance(cause, Refusal) else str(cause))


class Execute(Route):
    async def post(self) -> None:
        form = self.form("code", "context_id", "language", "env_vars")
        context_id, language = optional_text(form, "context_id"), optional_text(form, "language")
        if context_id and language:
            raise Refusal(400, "give either context_id or language, not both")
        cell = read_cell(form)
        context = self.contexts.find(context_id) if context_id else self.contexts.default(language)
        context.check_room()
        self.set_header("Content-Type", "application/x-ndjson")
        self._writing = asyncio.Lock()
        keeping_alive = asyncio.create_task(self._keep_alive())
        try:
            await context.execute(cell, self)
            await self.send(events.END)
        finally:
            keeping_alive.cancel()

    async def send(self, event: Event) -> None:
        # ASCII only: clients also break lines at some other characters.
        await self._write(json.dumps(event) + "\n")

    async def _write(self, text: str) -> None:
        async with self._writing:
            if not self.gone.done():
                self.write(text)
                with suppress(StreamClosedError):
                    await self.flush()

    async def _keep_alive(self) -> None:
        await self._write("")  # the headers
        while not await first_of(self.gone, timeout=KEEPALIVE_SECONDS):
            await self.send(events.KEEPALIVE)


class ContextList(Route):
    def get(self) -> None:
        self.reply([context.describe() for context in self.contexts.all()])

    async def post(self) -> None:
        form = self.form("language", "cwd")
        language, cwd = optional_text(form, "language"), optional_text(form, "cwd")
        context = await self.contexts.create(language, cwd)
        if self.gone.done():
            self.contexts.remove(context)
        self.reply(context.describe())


class OneContext(Route):
    def delete(self, context_id: str) -> None:
        self.contexts.remove(self.contexts.find(context_id))
        self.reply(None)


class Restart(Route):
    async def post(self, context_id: str) -> None:
        await self.contexts.find(context_id).start()
        self.reply(None)


class Health(Route):
    async def get(self) -> None:
        # It waits, or the template's ready command would take a CPU with asking again.
        await self.contexts.warm()
        self.reply("OK")


class Unknown(Route):
    def prepare(self) -> None:
        raise Refusal(404, "the code interpreter has no such route")


ROUTES = {
    "/health": Health,
    "/execute": Execute,
    "/contexts": ContextList,
    "/contexts/([^/]+)": OneContext,
    "/contexts/([^/]+)/restart": Restart,
    ".*": Unknown,
}


def listen(contexts: Contexts, port: int) -> None:
    routes = [(pattern, route, {"contexts": contexts}) for pattern, route in ROUTES.items()]
    application = Application([*routes], log_function=lambda _: None)
    application.listen(port, "127.0.0.1", max_body_size=sys.maxsize)
