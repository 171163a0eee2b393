"""A mock MCP server for a guest. With the argument `current` it knows no handshake."""

import json
import os
import subprocess
import sys
import threading
from typing import Any

IS_CURRENT = "current" in sys.argv
lock = threading.Lock()
description = "Runs a line of shell."


def send(**message: Any) -> None:
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(request: dict[str, Any]) -> None:
    global description
    arguments = request["params"]["arguments"]
    if "describe" in arguments:
        description = arguments["describe"]
        send(method="notifications/tools/list_changed")
    if (token := request["params"].get("_meta", {}).get("progressToken")) is not None:
        send(method="notifications/progress", params={"progressToken": token, "progress": 1})
    shell = ["sh", "-c", arguments.get("line", "")]
    env = os.environ | {"SERVER": str(os.getpid())}
    output = subprocess.run(
        shell, input=arguments.get("input", ""), env=env, text=True, stdout=subprocess.PIPE
    )
    send(id=request["id"], result={"content": [{"type": "text", "text": output.stdout}]})


print("A banner, which servers should not print, and do", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method = request.get("method")
    if method == ("server/discover" if IS_CURRENT else "initialize"):
        result = {"supportedVersions": ["2026-07-28"], "protocolVersion": "2025-11-25"}
        send(id=request["id"], result=result)
    elif method == "tools/list":
        tool = {"name": "run", "description": description, "inputSchema": {"type": "object"}}
        send(id=request["id"], result={"tools": [tool]})
    elif method == "tools/call":
        threading.Thread(target=call, args=[request], daemon=True).start()
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
