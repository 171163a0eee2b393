"""Servers on the world's event loop. A socket stays in the namespace where it was made."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Awaitable, Callable

Reader, Writer = asyncio.StreamReader, asyncio.StreamWriter
Handler = Callable[[Reader, Writer], Awaitable[None]]


def bound(address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    made.bind((address, port))
    made.setblocking(False)
    if kind == socket.SOCK_STREAM:
        made.listen(256)
    return made


async def serve_tcp(
    listener: socket.socket,
    handler: Handler,
    accepted: Callable[[str], None] = lambda peer: None,
    tls: ssl.SSLContext | None = None,
) -> None:
    """`accepted` learns of each connection, even one whose handshake fails."""
    loop = asyncio.get_running_loop()

    async def serve(client: socket.socket) -> None:
        reader = Reader()
        protocol = asyncio.StreamReaderProtocol(reader)
        with contextlib.suppress(OSError, EOFError):
            transport, _ = await loop.connect_accepted_socket(lambda: protocol, client, ssl=tls)
            with contextlib.closing(Writer(transport, protocol, reader, loop)) as writer:
                await handler(reader, writer)

    tasks = set()
    with listener:
        while True:
            client, peer = await loop.sock_accept(listener)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            accepted(peer[0])
            tasks.add(task := asyncio.create_task(serve(client)))
            task.add_done_callback(tasks.discard)


async def serve_udp(listener: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    loop = asyncio.get_running_loop()
    with listener:
        while True:
            datagram, peer = await loop.sock_recvfrom(listener, 65536)
            await loop.sock_sendto(listener, answer(datagram), peer)


async def copy(reader: Reader, writer: Writer) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
