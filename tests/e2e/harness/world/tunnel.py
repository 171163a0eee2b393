"""A company's proxy, which takes CONNECT and a password."""

import asyncio
import base64

from harness.world.listening import Reader, Writer, copy
from harness.world.resolver import Resolver


class Tunnel:
    """`targets` has what it was asked for, as "host:port". It connects from its own address."""

    address = "203.0.113.30"
    port = 3128
    password = "made-up-proxy-password"
    url = f"http://paddock:{password}@{address}:{port}"

    def __init__(self, resolver: Resolver) -> None:
        self._names = resolver.names
        self.targets: list[str] = []

    async def serve(self, reader: Reader, writer: Writer) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        if method != "CONNECT" or base64.b64encode(f"paddock:{self.password}".encode()) not in head:
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        self.targets.append(target)
        host, _, port = target.rpartition(":")
        far_reader, far_writer = await asyncio.open_connection(
            self._names.get(host, [host])[0], int(port), local_addr=(self.address, 0)
        )
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        far_writer.close()
