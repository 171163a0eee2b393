"""ipykernel, driven by Jupyter's protocol over Unix sockets."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import zmq
import zmq.asyncio
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

from .. import events, limits
from ..activation import Changes
from ..events import Event
from .forks import Forker
from .kernel import Cell, Kernel, Process, Setup

Message = dict[str, Any]

# How many messages wait here before the kernel has to.
BACKLOG = 4


class PythonKernel(Kernel):
    def __init__(self, setup: Setup, forker: Forker) -> None:
        super().__init__(setup)
        self._forker = forker
        self._session = Session(key=secrets.token_hex().encode(), digest_history_size=0)
        self._cell_id: str | None = None
        self._failed = False
        self._heard = False
        self._replies: asyncio.Queue[Event | None] = asyncio.Queue(BACKLOG)

    async def _spawn(self, folder: Path, env: dict[str, str], stack: AsyncExitStack) -> Process:
        file, address = write_connection_file(
            str(folder / "connection.json"),
            transport="ipc",
            ip=str(folder / "socket"),
            key=self._session.key,
        )
        request = {"connection_file": file, "cwd": str(self.setup.cwd), "env": env}
        process = await self._forker.fork(request, self.streams, stack)
        prefix = f"ipc://{address['ip']}-"
        self._shell = connect(zmq.DEALER, f"{prefix}{address['shell_port']}", stack)
        self._iopub = connect(zmq.SUB, f"{prefix}{address['iopub_port']}", stack)
        self._iopub.subscribe(b"")
        stack.callback(asyncio.create_task(self._listen()).cancel)
        return process

    async def _greet(self) -> None:
        # What a kernel publishes before our subscription has reached it is lost.
        while not self._heard:
            await self._send(self._session.msg("kernel_info_request"))
            await self._shell.recv_multipart()

    async def _submit(self, cell: Cell, changes: Changes) -> None:
        content = {"code": cell.code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        metadata = {"variables": cell.variables, "changes": asdict(changes)}
        request = self._session.msg("execute_request", content, metadata=metadata)
        self._cell_id, self._failed = request["msg_id"], False
        # The replies on this socket only repeat what was published.
        while await self._shell.poll(0):
            await self._shell.recv_multipart()
        await self._send(request)

    async def _receive(self) -> Event | None:
        return await self._replies.get()

    async def _send(self, message: Message) -> None:
        await self._shell.send_multipart(self._session.serialize(message))

    async def _listen(self) -> None:
        while True:
            frames = await self._iopub.recv_multipart()
            self._heard = True
            # A cell can publish anything, and its end must still be seen.
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                _, signed = self._session.feed_identities(frames)
                message = self._session.deserialize(signed, content=False)
                if self._cell_id and message["parent_header"].get("msg_id") == self._cell_id:
                    await self._pass_on(message["msg_type"], message["content"])

    async def _pass_on(self, kind: str, packed: bytes) -> None:
        if kind not in ("status", "error", "display_data", "execute_result"):
            return
        if len(packed) > limits.RESULT_BYTES:
            await self._replies.put(events.result_too_large())
            return
        content = self._session.unpack(packed)
        if kind == "status":
            if content["execution_state"] == "idle":
                self._cell_id = None
                await self._replies.put(None)
        elif kind != "error" or not self._failed:
            self._failed |= kind == "error"
            await self._replies.put(to_event(kind, content))


def connect(kind: int, address: str, stack: AsyncExitStack) -> zmq.asyncio.Socket:
    socket = zmq.asyncio.Context.instance().socket(kind)
    stack.callback(socket.close, linger=0)
    socket.rcvhwm = BACKLOG
    socket.connect(address)
    return socket


def to_event(kind: str, content: Message) -> Event:
    if kind == "error":
        return events.error(content["ename"], content["evalue"], join_frames(content["traceback"]))
    bundle = content["data"]
    if isinstance(text := bundle.get("text/plain"), str):
        bundle["text/plain"] = unquoted(text)
    return events.result(bundle, is_main=kind == "execute_result")


def join_frames(frames: list[str]) -> str:
    """IPython lists every frame of a runaway recursion."""
    lines = []
    for frame, run in groupby(frames):
        lines.append(frame.removesuffix("\n"))
        if repeats := len(list(run)) - 1:
            lines.append(f"  [and {repeats} more of that]")
    return "\n".join(lines)


def unquoted(text: str) -> str:
    """E2B's clients expect a string's repr without its quotes."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
