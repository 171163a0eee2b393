"""A DNS server that records what it is asked."""

import socket
import struct

from harness.world.listening import Reader, Writer

A, TXT, AAAA = 1, 16, 28
NXDOMAIN = 3
HEADER = struct.Struct(">6H")


def question(name: str, kind: int = A) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return labels + struct.pack(">BHH", 0, kind, 1)


def query(name: str, kind: int = A) -> bytes:
    return HEADER.pack(7, 0x0100, 1, 0, 0, 0) + question(name, kind)


def read_question(message: bytes) -> tuple[str, int, int]:
    """The name, the type, and where the question ends."""
    labels, at = [], HEADER.size
    while length := message[at]:
        labels.append(message[at + 1 : at + 1 + length].decode())
        at += 1 + length
    return ".".join(labels).lower(), int.from_bytes(message[at + 1 : at + 3], "big"), at + 5


def reply(asked: bytes, addresses: list[str] | None) -> bytes:
    """With those of `addresses` that are of the type asked for. None means no such name."""
    _, kind, end = read_question(asked)
    records = []
    for address in addresses or []:
        family, its_kind = (socket.AF_INET6, AAAA) if ":" in address else (socket.AF_INET, A)
        if its_kind == kind:
            data = socket.inet_pton(family, address)
            records.append(struct.pack(">HHHIH", 0xC00C, kind, 1, 1, len(data)) + data)
    flags = 0x8180 | (NXDOMAIN if addresses is None else 0)
    header = asked[:2] + HEADER.pack(0, flags, 1, len(records), 0, 0)[2:]
    return header + asked[HEADER.size : end] + b"".join(records)


class Resolver:
    """`names` maps a name to its addresses, which those below it share. `queries` has names."""

    address = "203.0.113.53"

    def __init__(self, names: dict[str, list[str]]) -> None:
        self.names = names
        self.queries: list[str] = []
        self.received = b""

    def answer(self, asked: bytes) -> bytes:
        self.received += asked
        name, _, _ = read_question(asked)
        self.queries.append(name)
        while name and name not in self.names:
            name = name.partition(".")[2]
        return reply(asked, self.names.get(name))

    async def serve(self, reader: Reader, writer: Writer) -> None:
        while True:
            length = int.from_bytes(await reader.readexactly(2), "big")
            message = self.answer(await reader.readexactly(length))
            writer.write(len(message).to_bytes(2, "big") + message)
