"""client.py URL TOKEN CALLS: lists the tools and makes the calls, in both eras. Prints JSON."""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def visit(url: str, token: str, calls: list[Any], mode: str) -> dict[str, Any]:
    progress: list[float] = []

    async def note(done: float, total: float | None, message: str | None) -> None:
        progress.append(done)

    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=600, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = [each.name for each in (await client.list_tools()).tools]
        results = [await client.call_tool(*call, progress_callback=note) for call in calls]
        return {
            "revision": client.protocol_version,
            "tools": tools,
            "results": [each.model_dump(mode="json", by_alias=True) for each in results],
            "progress": progress,
        }


url, token, calls = sys.argv[1:]
print(
    json.dumps([asyncio.run(visit(url, token, json.loads(calls), m)) for m in ("auto", "legacy")])
)
