"""Stands on the interpreter's port, and replies with whatever the code says.

The code is JSON: a `raw` reply, or a `status` and the `pieces` of a body. The piece "ECHO" is a
result that holds the request, "STALL" waits until the client has gone, and "WAIT" then says so.
"""

import contextlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script = json.loads(request["code"])
        self.close_connection = True
        if "raw" in script:
            self.wfile.write(script["raw"].encode())
            return
        self.send_response(script["status"])
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in script["pieces"]:
            self.play(piece, request)
        self.send_chunk("")

    def play(self, piece: str, request: object) -> None:
        if piece == "ECHO":
            self.send_chunk(json.dumps({"type": "result", "json": request}) + "\n")
        elif piece in ("STALL", "WAIT"):
            with contextlib.suppress(ConnectionError):
                self.rfile.read()
            if piece == "WAIT":
                print("the client left", flush=True)
        else:
            self.send_chunk(piece)

    def send_chunk(self, text: str) -> None:
        data = text.encode()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 49999), Handler)
    print("listening", flush=True)
    server.serve_forever()
