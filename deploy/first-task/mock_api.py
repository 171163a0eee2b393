"""An API on loopback that wants a token. It prints its port and that token, and ends with stdin."""

import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

TOKEN = secrets.token_hex(16)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        self.send_response_only(200 if known else 401)
        self.end_headers()
        self.wfile.write(b"the mock API got the real token\n" if known else b"wrong token\n")


server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
server.daemon_threads = True
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], TOKEN, flush=True)
sys.stdin.read()
