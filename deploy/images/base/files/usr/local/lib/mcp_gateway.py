#!/usr/bin/python3
"""What E2B's SDKs run for their option `mcp`: `mcp-gateway --config JSON`.

It checks that the sandbox has tools of each server that is named, and then passes requests that
show GATEWAY_ACCESS_TOKEN from port 50005 to the sandbox's MCP endpoint.
"""

import argparse
import hmac
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ENDPOINT = "tools.paddock.internal"
PORT = 50005
TOKEN_FILE = Path("/etc/mcp-gateway/.token")
MAX_BODY = 4 << 20
PASSED_ON = re.compile(r"accept|allow|cache-control|content-type|origin|mcp-.*", re.IGNORECASE)


def list_tools() -> Iterator[dict[str, Any]]:
    params: dict[str, str] = {}
    with closing(HTTPConnection(ENDPOINT)) as connection:
        while True:
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params}
            connection.request(
                "POST", "/mcp", json.dumps(body), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            text = response.read().decode()
            if response.status != 200 or "result" not in (answer := json.loads(text)):
                sys.exit(text)
            yield from answer["result"]["tools"]
            if "nextCursor" not in answer["result"]:
                return
            params["cursor"] = answer["result"]["nextCursor"]


def check_servers(config: dict[str, Any]) -> None:
    if not config:
        return
    offered = {tool.get("_meta", {}).get("paddock/server") for tool in list_tools()}
    for key, settings in config.items():
        name = re.sub(r"[^a-z0-9]", "-", key.lower())
        if name not in offered:
            remedy = f"an admin can run `paddock tool set-server {name}`"
            sys.exit(f"there are no tools of '{name}'; {remedy}")
        if settings:
            sys.exit(f"'{key}' has the settings that it was registered with; pass {{}} for it")


class Relay(BaseHTTPRequestHandler):
    """Each answer ends its connection, so a stream of events needs no framing."""

    token = ""

    def do_POST(self) -> None:
        shown = self.headers.get("Authorization", "").encode()
        length = self.headers.get("Content-Length", "" if self.command == "POST" else "0")
        if not hmac.compare_digest(shown, f"Bearer {self.token}".encode()):
            self.send_error(401, explain="Send the token of get_mcp_token() as a Bearer token")
        elif not length.isdecimal() or int(length) > MAX_BODY:
            self.send_error(413, explain="A request needs a Content-Length, of at most 4 MiB")
        else:
            with closing(HTTPConnection(ENDPOINT)) as connection:
                headers = {k: v for k, v in self.headers.items() if PASSED_ON.fullmatch(k)}
                connection.request(self.command, self.path, self.rfile.read(int(length)), headers)
                self.pass_back(connection.getresponse())

    do_GET = do_DELETE = do_POST

    def pass_back(self, response: HTTPResponse) -> None:
        self.send_response(response.status)
        for name, value in response.getheaders():
            if PASSED_ON.fullmatch(name):
                self.send_header(name, value)
        self.end_headers()
        while piece := response.read1():
            self.wfile.write(piece)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def detach() -> None:
    """The SDK waits for the command, and for the end of its output."""
    if os.fork():
        os._exit(0)
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nothing, descriptor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=json.loads, default={})
    config = parser.parse_args().config
    if not (token := os.environ.get("GATEWAY_ACCESS_TOKEN")):
        sys.exit("GATEWAY_ACCESS_TOKEN is not set")
    check_servers(config)
    Relay.token = token
    server = Server(("127.0.0.1", PORT), Relay)
    TOKEN_FILE.parent.mkdir(mode=0o700, exist_ok=True)
    TOKEN_FILE.write_text(token)
    detach()
    server.serve_forever()


if __name__ == "__main__":
    main()
