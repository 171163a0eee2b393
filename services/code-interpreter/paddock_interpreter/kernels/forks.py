"""Python kernels are forked from a process that has done the slow imports.

inside/python/fork_server.py is that process, and describes the messages.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from .streams import Streams

MODULE = "paddock_interpreter.inside.python.fork_server"


@dataclass
class Fork:
    pid: int
    lifeline: asyncio.StreamReader

    async def wait(self) -> int:
        with suppress(ValueError, ConnectionError):
            return int(await self.lifeline.readline())
        return -signal.SIGKILL


def installed() -> set[str]:
    """The packages, with their versions, and the hooks that Python runs at its start."""
    names = (name for folder in filter(os.path.isdir, sys.path) for name in os.listdir(folder))
    return {name for name in names if name.endswith((".dist-info", ".pth"))}


class ForkServer:
    def __init__(self, preload: bool) -> None:
        self._installed = installed()
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", MODULE, *(["--preload"] if preload else [])]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)

    def usable(self) -> bool:
        """False once the packages change. Even a new one counts: pandas looks for pyarrow once."""
        return self._installed == installed() and self._process.poll() is None

    def retire(self) -> None:
        """It ends when it has served what was asked. Its kernels live on."""
        self._socket.close()

    def request(self, descriptors: list[int]) -> None:
        socket.send_fds(self._socket, [b"k"], descriptors)


class Forker:
    def __init__(self, preload: bool) -> None:
        self._preload = preload
        self._server: ForkServer | None = None

    async def fork(self, request: object, streams: Streams, stack: AsyncExitStack) -> Fork:
        """Unwinding `stack` ends the kernel, and so does the end of this process."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            # This also holds on to the writer, which would close the socket if it were collected.
            stack.callback(writer.close)
            self._current().request([theirs.fileno(), streams.stdout, streams.stderr])
        writer.write(json.dumps(request).encode() + b"\n")
        with suppress(ValueError, ConnectionError):
            return Fork(int(await reader.readline()), reader)
        raise OSError("Python failed while it imported the kernel's packages")

    def _current(self) -> ForkServer:
        if self._server and not self._server.usable():
            self._server.retire()
            self._server = None
        self._server = self._server or ForkServer(self._preload)
        # That takes longer than a client would wait for a successor.
        self._preload = False
        return self._server
