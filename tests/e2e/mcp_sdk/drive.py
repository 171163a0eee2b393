"""The official SDK's client, in its own environment. It takes a line of JSON for each call."""

import json
import sys

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def server_of(setup):
    if "url" in setup:
        http = httpx2.AsyncClient(headers=setup["headers"], timeout=600, trust_env=False)
        return streamable_http_client(setup["url"], http_client=http)
    program, *arguments = setup["argv"]
    return StdioServerParameters(command=program, args=arguments, env=setup["env"])


async def answer(client, name, arguments):
    try:
        result = await (client.call_tool(name, arguments) if name else client.list_tools())
    except MCPError as error:
        return {"code": error.code, "message": error.message}
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main():
    setup = json.loads(sys.stdin.readline())
    async with Client(server_of(setup), mode=setup["mode"]) as client:
        print(json.dumps(client.protocol_version), flush=True)
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            print(json.dumps(await answer(client, *json.loads(line))), flush=True)


anyio.run(main)
