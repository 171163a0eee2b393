"""The servers that the tests reach. It runs in a sandbox, and prints a line once all listen."""

import base64
import hashlib
import json
import socket
import ssl
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from io import BufferedReader

WEB, WEB_ON_IPV6, WEB_ON_ETH0, WEB_WITH_TLS = 8000, 8006, 8007, 8443
DIGEST, SPEAKS_FIRST, RESETS, DEAF = 9000, 9001, 9002, 9003
INTERPRETER = 49999

PIECE = bytes(range(256)) * 256
WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

Headers = dict[str, str]
notes = {"requests": 0, "streamed": 0, "streams_ended": 0, "resets": 0, "heard": 0, "hangups": 0}
hearing = threading.Event()


def body_of(reader: BufferedReader, headers: Headers) -> Iterator[bytes]:
    if "content-length" in headers:
        yield reader.read(int(headers["content-length"]))
    while "transfer-encoding" in headers:
        piece = reader.read(int(reader.readline(), 16))
        reader.readline()
        if not piece:
            return
        yield piece


def echo_frames(peer: socket.socket, reader: BufferedReader, headers: Headers) -> None:
    """Of a WebSocket, and only short ones."""
    digest = hashlib.sha1(headers["sec-websocket-key"].encode() + WEBSOCKET_GUID).digest()
    peer.sendall(
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Accept: %s\r\n\r\n\x81\x05hello" % base64.b64encode(digest)
    )
    kind = 0
    while kind != 0x88:
        kind, length = reader.read(2)
        mask = reader.read(4)
        payload = bytes(byte ^ mask[i % 4] for i, byte in enumerate(reader.read(length & 127)))
        peer.sendall(bytes([kind, len(payload)]) + payload)


def stream_without_end(peer: socket.socket) -> None:
    notes["streamed"] = 0
    try:
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            peer.sendall(PIECE)
            notes["streamed"] += len(PIECE)
    except OSError:
        notes["streams_ended"] += 1


def execute_for_ever(peer: socket.socket, reader: BufferedReader) -> None:
    """As a code interpreter does with code that prints once and then hangs."""
    line = json.dumps({"type": "stdout", "text": "running", "timestamp": 0}).encode() + b"\n"
    peer.sendall(CHUNKED + b"%x\r\n%s\r\n" % (len(line), line))
    try:
        reader.read()
    finally:
        notes["hangups"] += 1


def describe(target: str, headers: Headers, body: bytes) -> bytes:
    hashed = hashlib.sha256(body).hexdigest()
    text = json.dumps({"target": target, "headers": headers, "sha256": hashed, **notes}).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text)


def web(peer: socket.socket) -> None:
    reader = peer.makefile("rb")
    target = reader.readline().decode().split()[1]
    lines = (line.decode().partition(":") for line in iter(reader.readline, b"\r\n"))
    headers = {name.lower(): value.strip() for name, _, value in lines}
    notes["requests"] += 1
    if target == "/hear":
        hearing.set()
    if "upgrade" in headers:
        echo_frames(peer, reader, headers)
    elif target == "/say":
        peer.sendall(b"".join(body_of(reader, headers)))
    elif target == "/endless":
        stream_without_end(peer)
    elif target == "/execute":
        execute_for_ever(peer, reader)
    elif target == "/duplex":
        peer.sendall(CHUNKED)
        for piece in body_of(reader, headers):
            peer.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
        peer.sendall(b"0\r\n\r\n")
    else:
        peer.sendall(describe(target, headers, b"".join(body_of(reader, headers))))
        reader.read()  # as a server that keeps connections alive does


def web_with_tls(peer: socket.socket) -> None:
    with context.wrap_socket(peer, server_side=True) as secured:
        web(secured)


def digest(peer: socket.socket) -> None:
    peer.sendall(hashlib.sha256(peer.makefile("rb").read()).digest())


def speak_first(peer: socket.socket) -> None:
    notes["heard"] = 0
    peer.sendall(b"all I have to say")
    peer.shutdown(socket.SHUT_WR)
    notes["heard"] = len(peer.makefile("rb").read())


def reset(peer: socket.socket) -> None:
    peer.recv(1)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def deaf(peer: socket.socket) -> None:
    hearing.wait()
    hearing.clear()
    digest(peer)


def listen(address: str, port: int, handler: Callable[[socket.socket], None]) -> None:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=1024)

    def handle(peer: socket.socket) -> None:
        with peer:
            try:
                handler(peer)
            except ConnectionResetError:
                notes["resets"] += 1

    def accept() -> None:
        while True:
            threading.Thread(target=handle, args=(listener.accept()[0],)).start()

    threading.Thread(target=accept).start()


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1])
    listen("127.0.0.1", WEB, web)
    listen("::1", WEB_ON_IPV6, web)
    listen("169.254.0.2", WEB_ON_ETH0, web)
    listen("127.0.0.1", WEB_WITH_TLS, web_with_tls)
    for number, serve in {
        INTERPRETER: web,
        DIGEST: digest,
        SPEAKS_FIRST: speak_first,
        RESETS: reset,
        DEAF: deaf,
    }.items():
        listen("127.0.0.1", number, serve)
    print("listening", flush=True)
    threading.Event().wait()
