"""Waiting with asyncio."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import inspect
import socket
import threading
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, ClassVar, TypeVar

import grpc
from google.protobuf.message import Message

from paddock import _wire
from paddock._settings import CHANNEL_OPTIONS, Endpoint

T = TypeVar("T")

Data = _wire.Data | asyncio.StreamReader | AsyncIterable[bytes | str]
sleep = asyncio.sleep

_ACCEPT_PAUSE = 0.1


class Flag:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.set = self._event.set
        self.is_set = self._event.is_set

    async def wait(self, timeout: float) -> bool:
        """Whether it is set by then."""
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._event.wait(), timeout)
        return self.is_set()


async def blocking(function: Callable[..., T], *arguments: object) -> T:
    """Calls what reads or writes local files, without holding up the loop.

    Not in the loop's executor: a read of a pipe may never end, and `asyncio.run` would wait for it.
    """
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*arguments))
            except BaseException as failure:
                outcome.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def chunks(data: Data) -> AsyncIterator[bytes]:
    """Pieces that fit in a message, each as soon as the source has it."""
    if isinstance(data, _wire.InMemory):
        for chunk in _wire.chunks(data):
            yield chunk
    elif isinstance(data, asyncio.StreamReader):  # whose iterator gives only whole, short lines
        while chunk := await data.read(_wire.CHUNK_SIZE):
            yield chunk
    elif isinstance(data, AsyncIterable):
        async for piece in data:
            for chunk in _wire.chunks(piece):
                yield chunk
    else:
        rest = _wire.chunks(data)
        while chunk := await blocking(lambda: next(rest, b"")):
            yield chunk


async def notify(handler: Callable[[T], object], value: T) -> None:
    """Calls a handler of the user's, which may be a coroutine function."""
    if inspect.isawaitable(outcome := handler(value)):
        await outcome


def call_later(seconds: float, function: Callable[[], None]) -> asyncio.TimerHandle:
    """The result has `cancel`."""
    return asyncio.get_running_loop().call_later(seconds, function)


class Task:
    """Runs a function beside its caller, from now on."""

    _running: ClassVar[set[asyncio.Task[None]]] = set()  # the loop holds them only weakly

    def __init__(
        self, function: Callable[..., Coroutine[Any, Any, None]], *arguments: object
    ) -> None:
        self._task = asyncio.create_task(function(*arguments))
        self._running.add(self._task)
        self._task.add_done_callback(self._running.discard)

    async def join(self) -> None:
        await asyncio.wait([self._task])

    def abandon(self) -> None:
        """Says that nobody needs it to go on."""
        self._task.cancel()


class Listener:
    def __init__(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        self._listening = listening
        self._woken = asyncio.Event()
        self._stopped = False

    async def clients(self) -> AsyncIterator[socket.socket]:
        """Until `stop`. Then it closes the listening socket."""
        loop = asyncio.get_running_loop()
        with self._listening:
            while not self._stopped:
                accepting = asyncio.ensure_future(loop.sock_accept(self._listening))
                accepting.add_done_callback(lambda _: self._woken.set())
                try:
                    await self._woken.wait()
                finally:
                    accepting.cancel()
                    await asyncio.wait([accepting])
                self._woken.clear()
                if accepting.cancelled():
                    return
                if accepting.exception():  # such as a lack of descriptors
                    await sleep(_ACCEPT_PAUSE)
                else:
                    yield accepting.result()[0]

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()


async def recv(peer: socket.socket, size: int) -> bytes:
    """For a Listener's client, as is the next."""
    return await asyncio.get_running_loop().sock_recv(peer, size)


async def sendall(peer: socket.socket, data: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(peer, data)


def _begin(step: Awaitable[T]) -> asyncio.Future[T]:
    """gRPC raises CancelledError in whoever waits on a call that has been cancelled. So each step
    of a call has a task of its own, and the caller's task is cancelled only by the caller."""
    task = asyncio.ensure_future(step)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # it may be left unread
    return task


def _result(step: asyncio.Future[T]) -> T:
    if step.cancelled():
        nothing = grpc.aio.Metadata()
        raise grpc.aio.AioRpcError(
            grpc.StatusCode.CANCELLED, nothing, nothing, "the call was cancelled", None
        )
    return step.result()


class Call:
    """A stream of replies."""

    def __init__(self, call: Any) -> None:
        self._call = call
        self._replies = aiter(call)
        self._reading: asyncio.Future[Any] | None = None

    async def read(self) -> Any:
        """The next reply, or None after the last. A failure is gRPC's own error, every time.

        A read that is cancelled loses nothing.
        """
        if self._reading is None:
            self._reading = _begin(self._next())
        await asyncio.wait([self._reading])
        reply = _result(self._reading)
        self._reading = None
        return reply

    async def _next(self) -> Any:
        return await anext(self._replies, None)

    def cancel(self) -> None:
        """A read, now or later, then fails, unless the call had ended."""
        self._call.cancel()


class Duplex(Call):
    """A stream in both directions. One task may send while another reads."""

    def __init__(self, call: Any) -> None:
        super().__init__(call)
        self._turn = asyncio.Lock()
        self._writing: asyncio.Future[bool] | None = None
        self._ended = False

    async def send(self, request: Message) -> bool:
        """Waits while the server is behind. False if the call takes no more: `read` says why."""
        return await self._take_turn(request)

    async def end(self) -> None:
        """Tells the server that no more is sent."""
        await self._take_turn(None)

    async def _take_turn(self, request: Message | None) -> bool:
        async with self._turn:
            if self._ended or self._call.done():
                return False
            self._ended = request is None
            writing = self._writing = _begin(self._write(request))
            try:
                await asyncio.wait([writing])
            except asyncio.CancelledError:
                self.cancel()  # nobody knows how much has been sent
                raise
            return not writing.cancelled() and writing.result()

    async def _write(self, request: Message | None) -> bool:
        try:
            await self._call.wait_for_connection()
            if request is None:
                await self._call.done_writing()
            # When a write meets the end of the call, gRPC's `write` replaces the server's error
            # with "Internal error from Core", for good. The layer below it does not.
            elif core := getattr(self._call, "_cython_call", None):
                await core.send_serialized_message(request.SerializeToString())
            else:
                await self._call.write(request)
        except (grpc.aio.BaseError, grpc.RpcError, asyncio.InvalidStateError):
            return False
        return True

    def cancel(self) -> None:
        super().cancel()
        if self._writing:
            self._writing.cancel()


class Channel:
    """It connects at its first call, and again if a later one comes from another event loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._loop: asyncio.AbstractEventLoop | None = None
        self._channel: Any = None

    def _connected(self) -> Any:
        loop, endpoint = asyncio.get_running_loop(), self._endpoint
        if self._loop is not loop:
            self._loop = loop
            self._channel = (
                grpc.aio.secure_channel(endpoint.target, endpoint.credentials, CHANNEL_OPTIONS)
                if endpoint.credentials
                else grpc.aio.insecure_channel(endpoint.target, CHANNEL_OPTIONS)
            )
        return self._channel

    async def call(self, method: _wire.Method, request: Message, timeout: float | None) -> Any:
        start = self._connected().unary_unary(*method)
        call = start(request, timeout=timeout, metadata=self._endpoint.metadata)
        try:
            await asyncio.wait([reply := _begin(call)])
        finally:
            call.cancel()
        return _result(reply)

    def open(self, method: _wire.Method, request: Message) -> Call:
        start = self._connected().unary_stream(*method)
        return Call(start(request, metadata=self._endpoint.metadata))

    def converse(self, method: _wire.Method) -> Duplex:
        return Duplex(self._connected().stream_stream(*method)(metadata=self._endpoint.metadata))

    async def close(self) -> None:
        """Calls that are open fail."""
        await self._connected().close()
