"""A mock MCP server on streamable HTTP, of either era, which insists on its era's rules."""

import asyncio
import json
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from harness.world.http import Request, Response

CURRENT, PREVIOUS = "2026-07-28", "2025-11-25"
META = "io.modelcontextprotocol/"
Json = dict[str, Any]


def tool(name: str, description: str = "A tool.", **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema}


def text(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}]}


def plain(message: Json, status: int = 200, **headers: str) -> Response:
    body = json.dumps({"jsonrpc": "2.0"} | message).encode()
    return Response(status, body, {"content-type": "application/json"} | headers)


def event(message: Json) -> bytes:
    return f"event: message\r\ndata: {json.dumps({'jsonrpc': '2.0'} | message)}\r\n\r\n".encode()


@dataclass
class McpServer:
    """A call gets its arguments back as text, unless `results` has another answer for the tool.

    One with a progress token gets three steps first. One with the argument `wait` is not answered
    until `go` is set.
    """

    tools: list[Json]
    revision: str = CURRENT
    token: str = ""
    page_size: int = 1000
    results: dict[str, Callable[[Request], Json | Response]] = field(default_factory=dict)
    sessions: set[str] = field(default_factory=set)
    requests: list[Request] = field(default_factory=list)
    calls: list[tuple[str, Json]] = field(default_factory=list)
    go: threading.Event = field(default_factory=threading.Event)

    def methods(self) -> list[str]:
        return [json.loads(each.body).get("method", "") for each in self.requests]

    def answer(self, request: Request) -> Response:
        self.requests.append(request)
        if self.token and self.token not in request.credentials:
            return Response(401, b"who are you?")
        message = json.loads(request.body)
        check = self._check_current if self.revision == CURRENT else self._check_session
        if early := check(request, message):
            return early
        if "id" not in message:
            return Response(202)
        if message["method"] == "tools/call":
            return self._call(request, message)
        return plain({"id": message["id"], "result": self._page(message["params"])})

    def _check_current(self, request: Request, message: Json) -> Response | None:
        params, headers = message["params"], request.headers
        meta = params.get("_meta", {})
        if (
            not headers.get("mcp-protocol-version") == meta.get(META + "protocolVersion") == CURRENT
            or META + "clientCapabilities" not in meta
            or headers.get("mcp-method") != message["method"]
            or headers.get("mcp-name") != params.get("name")
        ):
            return plain({"error": {"code": -32020, "message": "header mismatch"}}, 400)
        if message["method"] == "server/discover":
            return plain({"id": message["id"], "result": {"supportedVersions": [CURRENT]}})
        return None

    def _check_session(self, request: Request, message: Json) -> Response | None:
        if message["method"] == "initialize":
            self.sessions.add(session := secrets.token_hex(8))
            result = {"protocolVersion": self.revision, "capabilities": {"tools": {}}}
            return plain(
                {"id": message["id"], "result": result}, 200, **{"mcp-session-id": session}
            )
        if request.headers.get("mcp-protocol-version") != self.revision:
            return Response(400, b"unsupported version")
        return None if request.headers.get("mcp-session-id") in self.sessions else Response(404)

    def _page(self, params: Json) -> Json:
        start = int(params.get("cursor", 0))
        end = start + self.page_size
        more = {"nextCursor": str(end)} if end < len(self.tools) else {}
        return {"tools": self.tools[start:end]} | more

    def _call(self, request: Request, message: Json) -> Response:
        name, arguments = message["params"]["name"], message["params"]["arguments"]
        self.calls.append((name, arguments))
        result = self.results.get(name, lambda _: text(json.dumps(arguments)))(request)
        if isinstance(result, Response):
            return result
        token = message["params"].get("_meta", {}).get("progressToken")
        if token is None and "wait" not in arguments:
            return plain({"id": message["id"], "result": result})

        async def events() -> AsyncIterator[bytes]:
            yield b": open\r\n\r\n"
            for done in () if token is None else (0, 50, 100):
                params = {"progressToken": token, "progress": done, "total": 100}
                yield event({"method": "notifications/progress", "params": params})
                await asyncio.sleep(0.05)  # as the conformance suite asks
            while "wait" in arguments and not self.go.is_set():
                await asyncio.sleep(0.05)
            yield event({"id": message["id"], "result": result})

        return Response(body=events(), headers={"content-type": "text/event-stream"})
