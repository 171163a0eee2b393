"""Searches for secrets in all that a fleet keeps."""

import base64
import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.processes import Process, process_may_end

PIECE = 16 << 20
OVERLAP = 4096


def spellings(text: str) -> list[bytes]:
    """As it is, in hex as Postgres dumps bytes, and inside base64 at each alignment."""
    data = text.encode()
    return [data, data.hex().encode(), *(base64.b64encode(data[at:])[:-4] for at in range(3))]


def found(pieces: Iterable[bytes], texts: Iterable[str]) -> set[str]:
    wanted = [(text, each) for text in texts for each in spellings(text)]
    return {text for piece in pieces for text, spelling in wanted if spelling in piece}


def read_range(descriptor: int, start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, PIECE):
        yield os.pread(descriptor, min(PIECE + OVERLAP, end - at), at)


def file_contents(paths: Iterable[Path], written_since: float = 0) -> Iterator[bytes]:
    """Without the holes."""
    for path in paths:
        with suppress(FileNotFoundError):
            if path.is_file() and path.stat().st_mtime >= written_since:
                with path.open("rb") as file:
                    yield from extents(file.fileno())


def extents(descriptor: int) -> Iterator[bytes]:
    end = 0
    try:
        while True:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
            end = os.lseek(descriptor, start, os.SEEK_HOLE)
            yield from read_range(descriptor, start, end)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise


def guest_memory(vmm: Process, size: int) -> Iterator[bytes]:
    """All of each mapping of that size."""
    with process_may_end(), open(f"/proc/{vmm.pid}/mem", "rb") as memory:
        for line in vmm.read("maps").splitlines():
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            if end - start == size and line.split()[1].startswith("rw"):
                yield from read_range(memory.fileno(), start, end)
