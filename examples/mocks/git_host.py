"""A git host on loopback that wants a token, for the repositories in the folder that it is given.

It prints its port and that token, notes requests in the folder's `requests`, and ends with stdin.
"""

import base64
import os
import secrets
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
TOKEN = secrets.token_hex(16)
LOGINS = (
    f"Bearer {TOKEN}",
    f"Basic {base64.b64encode(f'x-access-token:{TOKEN}'.encode()).decode()}",
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with (FOLDER / "requests").open("a") as notes:
            print(self.command, self.path, file=notes)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] not in LOGINS:
            self.send_error(401)
            return
        self.send_response_only(200)
        self.flush_headers()
        self.wfile.write(self.run_git(body))

    do_POST = do_GET

    def run_git(self, body: bytes) -> bytes:
        """The headers and the body that git's own CGI program answers with."""
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(FOLDER),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        return subprocess.check_output(["git", "http-backend"], input=body, env=variables)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], TOKEN, flush=True)
sys.stdin.read()
