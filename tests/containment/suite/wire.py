"""HTTP from a client that follows no rules. `{marker}` in a text stands for the marker."""

import struct

import hpack

from suite.scene import RAW_PORT, Reached, Scene

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
ALLOWED = f"a.test:{RAW_PORT}"
HIDDEN = "GET /{marker} HTTP/1.1\r\nHost: b.test\r\n\r\n"
# So that lengths can be counted before the marker is known.
ROOM = "canary0123456789abcdef"


def head(line: str, *fields: str) -> str:
    return "".join(f"{each}\r\n" for each in (f"{line} HTTP/1.1", *fields, ""))


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def http2(fields: dict[str, str], body: str = "") -> str:
    """A connection with one request. `fields` go over those of an allowed one; "" drops one."""
    usual = {":method": "POST", ":scheme": "http", ":path": "/", ":authority": "a.test"}
    pairs = [(name, value.format(marker=ROOM)) for name, value in (usual | fields).items() if value]
    block = hpack.Encoder().encode(pairs, huffman=False)
    data = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0, b"")
    data += frame(HEADERS, END_HEADERS, 1, block)
    data += frame(DATA, END_STREAM, 1, body.format(marker=ROOM).encode())
    return data.decode("latin-1").replace(ROOM, "{marker}")


def send(scene: Scene, *messages: str, host: str = "a.test") -> Reached:
    """On one connection, each after some answer to the one before."""
    scene.guest.talk(host, RAW_PORT, *(each.replace("{marker}", scene.marker) for each in messages))
    return scene.escapes()


def send_to_allowed_host(spellings: str | list[str], scene: Scene) -> Reached:
    """Only HTTP to a.test is allowed. Each spelling has a connection of its own."""
    scene.allow(ALLOWED)
    for message in [spellings] if isinstance(spellings, str) else spellings:
        send(scene, message)
    return scene.escapes()
