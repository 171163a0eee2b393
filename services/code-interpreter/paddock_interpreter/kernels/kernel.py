"""What all kernels share: one process, from its start to its end, and the run of one cell."""

import asyncio
import os
import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .. import events
from ..activation import Activation, Changes, changes_between, read_activation
from ..events import Event
from ..waiting import first_of, settle
from .streams import Streams

Send = Callable[[Event], Awaitable[None]]

STATE_LOST = "The context starts afresh, without its variables."


@dataclass(frozen=True)
class Setup:
    cwd: Path
    activation: Path
    scratch: Path  # where the kernel makes a folder of its own


@dataclass(frozen=True)
class Cell:
    code: str
    variables: dict[str, str]  # for this cell alone


class Process(Protocol):
    """The leader of a process group."""

    @property
    def pid(self) -> int: ...

    async def wait(self) -> int:
        """The exit status, or minus the signal."""


class Kernel(ABC):
    """Starts when it is made. One that has ended stays so."""

    _activation: Activation  # the last one that the process knows of

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.streams = Streams()
        self.ready: asyncio.Future[None] = asyncio.Future()
        self.ended: asyncio.Future[Event] = asyncio.Future()  # with the error that says why
        self._group: int | None = None
        self._own_exit: int | None = None  # its status, if nothing here has ended it
        self._cells = 0
        self._life = asyncio.create_task(self._live())
        self._life.add_done_callback(lambda _: self.streams.close())

    @abstractmethod
    async def _spawn(self, folder: Path, env: dict[str, str], stack: AsyncExitStack) -> Process:
        """Starts the process. `stack` is unwound when the kernel has ended."""

    @abstractmethod
    async def _greet(self) -> None:
        """Returns once the process takes cells and interrupts."""

    @abstractmethod
    async def _submit(self, cell: Cell, changes: Changes) -> None:
        """Raises OSError or ValueError if the cell cannot start."""

    @abstractmethod
    async def _receive(self) -> Event | None:
        """The cell's next result or error, or None at its end. Hangs if the process is gone."""

    def _last_words(self) -> Event | None:
        """What the cell that was running gets when the kernel has ended."""
        return self.ended.result()

    async def started(self) -> bool:
        await first_of(self.ready, self.ended)
        return not self.ended.done()

    async def run(self, cell: Cell, send: Send) -> None:
        """One cell at a time, once started. If the kernel ends, so does the run, with an error."""
        if self.ended.done():
            await send(self.ended.result())
            return
        self._drop_output()
        self.streams.wanted = True
        try:
            now = read_activation(self.setup.activation)
            await self._submit(cell, changes_between(self._activation, now))
        except (OSError, ValueError) as cause:
            await send(events.error("NotStarted", str(cause)))
        else:
            self._activation = now
            self._cells += 1
            await send(events.count(self._cells))
            await self._relay(send)
        finally:
            self._drop_output()

    def interrupt(self) -> None:
        self._signal(signal.SIGINT)

    def stop(self, name: str, reason: str) -> None:
        """Ends the kernel and what it started. A running cell gets this error."""
        settle(self.ended, events.error(name, reason))
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self._group:
            with suppress(ProcessLookupError):
                os.killpg(self._group, number)

    def _drop_output(self) -> None:
        self.streams.wanted = False
        self.streams.take()

    async def _relay(self, send: Send) -> None:
        while True:
            reply = asyncio.create_task(self._receive())
            await self._relay_output(reply, send)
            cut_short = reply.cancel()
            event = self._last_words() if cut_short else reply.result()
            if event:
                await send(event)
            if cut_short or not event:
                return

    async def _relay_output(self, reply: asyncio.Task[Event | None], send: Send) -> None:
        """All that is written before the reply, or the kernel's end."""
        last = False
        while not last:
            await first_of(reply, self.streams.due, self.ended)
            last = reply.done() or self.ended.done()
            for text in self.streams.take():
                await send(text)

    async def _live(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                await self._watch(await self._start(stack))
        except (OSError, ValueError) as cause:
            self._fail_to_start(str(cause))

    async def _start(self, stack: AsyncExitStack) -> Process:
        if not self.setup.cwd.is_dir():
            raise ValueError(f"{self.setup.cwd} is not a directory")
        self._activation = read_activation(self.setup.activation)
        self.setup.scratch.mkdir(mode=0o700, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.setup.scratch))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        env = {**os.environ, **self._activation.variables, "PWD": str(self.setup.cwd)}
        return await self._spawn(folder, env, stack)

    async def _watch(self, process: Process) -> None:
        self._group = process.pid
        exiting = asyncio.create_task(process.wait())
        greeting = asyncio.create_task(self._greet())
        await first_of(greeting, exiting, self.ended)
        if greeting.done() and not greeting.exception():
            self.ready.set_result(None)
            self._drop_output()
        greeting.cancel()
        await first_of(exiting, self.ended)
        self._signal(signal.SIGKILL)
        self._group = None
        self._note_exit(await exiting)

    def _note_exit(self, status: int) -> None:
        if not self.ready.done():
            self._fail_to_start(f"it {describe_exit(status)}")
        elif not self.ended.done():
            self._own_exit = status
            self.stop("KernelDied", f"The kernel {describe_exit(status)}. {STATE_LOST}")

    def _fail_to_start(self, cause: str) -> None:
        said = "".join(text["text"] for text in self.streams.take() if text["type"] == "stderr")
        settle(self.ended, events.error("KernelFailed", f"The kernel did not start: {cause}", said))


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", as happens when the sandbox runs out of memory" if status == -signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
