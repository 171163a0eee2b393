"""server.py ADDRESS: a server on streamable HTTP, which prints its port once it listens."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sums")


@server.tool()
async def add(a: int, b: int, context: Context) -> int:
    """Adds two numbers."""
    await context.report_progress(1, 2)
    return a + b


listener = socket.create_server((sys.argv[1], 0))
print(listener.getsockname()[1], flush=True)
config = uvicorn.Config(server.streamable_http_app(host=sys.argv[1]), log_level="error")
uvicorn.Server(config).run([listener])
