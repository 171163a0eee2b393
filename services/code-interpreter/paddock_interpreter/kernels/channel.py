"""The kernels of our own making, which take requests and reply in lines on one socket."""

import asyncio
import shutil
import socket
from abc import abstractmethod
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from .. import limits
from .kernel import Kernel, Process

INSIDE = Path(__file__).parent.parent / "inside"


def find_program(name: str) -> str:
    """By the server's PATH, since a sandbox may set its own to anything."""
    if path := shutil.which(name):
        return path
    raise FileNotFoundError(f"{name} is not installed")


class ChannelKernel(Kernel):
    """The socket is the program's standard input."""

    @abstractmethod
    def _command(self) -> list[str]: ...

    async def _spawn(self, folder: Path, env: dict[str, str], stack: AsyncExitStack) -> Process:
        self._folder = folder
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_unix_connection(
                sock=ours, limit=limits.RESULT_BYTES
            )
            stack.callback(self._writer.transport.abort)
            return await asyncio.create_subprocess_exec(
                *(find_program("setpriv"), "--pdeathsig=KILL", *self._command()),
                stdin=theirs.fileno(),
                stdout=self.streams.stdout,
                stderr=self.streams.stderr,
                cwd=self.setup.cwd,
                env=env,
                start_new_session=True,
            )

    async def _read_line(self) -> bytes | None:
        """None for one that is over the limit. Hangs once the socket has closed."""
        fits = True
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                try:
                    line = await self._reader.readuntil()
                    return line if fits else None
                except asyncio.LimitOverrunError as overrun:
                    fits = False
                    await self._reader.readexactly(overrun.consumed)
        return await asyncio.Future[bytes]()
