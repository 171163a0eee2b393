"""A context: a series of kernels, of which the newest runs its cells in the order of arrival."""

import asyncio
import uuid
from pathlib import Path
from typing import Any, Protocol

from .. import events, limits
from ..events import Event
from ..kernels.kernel import STATE_LOST, Cell, Kernel
from ..kernels.languages import Launcher
from ..waiting import first_of
from .refusal import Refusal

# An interrupt can come too early, or be caught. And if the clock jumps, it takes one wait, not all.
INTERRUPTS = 6
# A signal just as a cell starts or ends can cost Node.js or bash its state. So the first one waits
# until a short cell is over, and a long one is under way.
GRACE_SECONDS = 0.2

REMOVED = ("ContextRemoved", "The context was removed.")
KILLED = ("KernelKilled", f"An abandoned execution ignored its interrupts. {STATE_LOST}")


class Client(Protocol):
    gone: asyncio.Future[None]

    async def send(self, event: Event) -> None:
        """Waits while the client is slow. Returns at once if it is gone."""


class Context:
    def __init__(self, language: str, cwd: Path, launcher: Launcher, patience: float) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.cwd = cwd
        self._launcher = launcher
        self._patience = patience
        self._kernel: Kernel | None = None
        self._turn = asyncio.Lock()
        self._executions = 0
        self._removed = False
        self._reported: Kernel | None = None  # the last one of whose end a client has been told

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": str(self.cwd)}

    async def start(self) -> None:
        """Ends the kernel that there is, and waits for a new one. Raises Refusal if that fails."""
        if self._kernel:
            self._kernel.stop("ContextRestarted", "The context was restarted.")
        kernel = self._kernel = self._launcher.launch(self.language, self.cwd)
        if not await kernel.started() and kernel is self._kernel:
            failure = kernel.ended.result()
            raise Refusal(500, f"{failure['value']}\n{failure['traceback']}".strip())

    def remove(self) -> None:
        self._removed = True
        if self._kernel:
            self._kernel.stop(*REMOVED)

    def check_room(self) -> None:
        if self._executions >= limits.EXECUTIONS_PER_CONTEXT:
            raise Refusal(429, f"the context has {self._executions} executions already, its limit")

    async def execute(self, cell: Cell, client: Client) -> None:
        self._executions += 1
        try:
            async with self._turn:
                if client.gone.done():
                    return
                sending = await self._take_turn(cell, client)
        finally:
            self._executions -= 1
        await sending

    async def _take_turn(self, cell: Cell, client: Client) -> asyncio.Future[Any]:
        """Returns when the kernel is free or has ended, with what is still being sent."""
        if self._removed:
            return asyncio.create_task(client.send(events.error(*REMOVED)))
        kernel = await self._live_kernel(client)
        await first_of(kernel.ready, kernel.ended, client.gone)
        if client.gone.done():
            return client.gone
        running = asyncio.create_task(kernel.run(cell, client.send))
        await first_of(running, kernel.ended, client.gone)
        await self._interrupt(kernel, running)
        if kernel.ended.done() and not client.gone.done():
            self._reported = kernel
        return running

    async def _live_kernel(self, client: Client) -> Kernel:
        last = self._kernel
        if last and not last.ended.done():
            return last
        kernel = self._kernel = self._launcher.launch(self.language, self.cwd)
        if last and last.ready.done() and last is not self._reported:
            await client.send(events.output("stderr", f"{last.ended.result()['value']}\n"))
        return kernel

    async def _interrupt(self, kernel: Kernel, running: asyncio.Task[None]) -> None:
        """Does nothing if the run or the kernel has ended."""
        await first_of(running, kernel.ended, timeout=GRACE_SECONDS)
        for _ in range(INTERRUPTS):
            if running.done() or kernel.ended.done():
                return
            kernel.interrupt()
            await first_of(running, kernel.ended, timeout=self._patience / INTERRUPTS)
        if not running.done():
            kernel.stop(*KILLED)
