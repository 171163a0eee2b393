"""As much of RFC 6455 as an echo of short messages needs."""

import base64
import hashlib
import itertools

from harness.world.http import Request, Response
from harness.world.listening import Reader, Writer

GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
FINAL_TEXT = 0x81


def masked(data: bytes, mask: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(data, itertools.cycle(mask or b"\0")))


def frame(payload: bytes, mask: bytes = b"", first_byte: int = FINAL_TEXT) -> bytes:
    assert len(payload) < 126
    return bytes([first_byte, len(payload) | (0x80 if mask else 0)]) + mask + masked(payload, mask)


def accept(request: Request) -> Response:
    """Greets with the request's Authorization header, and then echoes each frame."""

    async def echo(reader: Reader, writer: Writer) -> None:
        writer.write(frame(f"hello {request.headers.get('authorization', 'stranger')}".encode()))
        while True:
            head = await reader.readexactly(6)
            payload = masked(await reader.readexactly(head[1] & 0x7F), head[2:])
            writer.write(frame(payload, first_byte=head[0]))

    digest = hashlib.sha1((request.headers["sec-websocket-key"] + GUID).encode()).digest()
    headers = {"upgrade": "websocket", "connection": "Upgrade"}
    headers["sec-websocket-accept"] = base64.b64encode(digest).decode()
    return Response(101, headers=headers, upgraded=echo)
