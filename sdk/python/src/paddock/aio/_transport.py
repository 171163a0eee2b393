"""Calls, their errors and their retries."""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar, cast

import grpc
from google.protobuf.message import Message

from paddock._io import tasks as io
from paddock._settings import Endpoint
from paddock._wire import method_of
from paddock.aio.stream import Stream
from paddock.errors import PaddockError

R = TypeVar("R", bound=Message)

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
_FOLLOW_PAUSE = 0.5
# The fleet's own faults, whose causes its logs have.
_FAULTS = {"UNKNOWN", "INTERNAL", "UNAVAILABLE", "DEADLINE_EXCEEDED", "DATA_LOSS"}


def new_key() -> str:
    return uuid.uuid4().hex


class Retry:
    """Paces the attempts at one call. Its time runs from the first failure in a row."""

    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    async def pause_or_raise(self, failure: grpc.RpcError, *, repeatable: bool = True) -> None:
        error = self.translate(failure)
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        left = self._deadline - time.monotonic()
        if not (repeatable and error.code == "UNAVAILABLE" and left > 0):
            raise error from None
        await io.sleep(min(left, self._pause * random.uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def translate(self, failure: grpc.RpcError) -> PaddockError:
        call = cast(Any, failure)
        headers = dict([*(call.initial_metadata() or ()), *(call.trailing_metadata() or ())])
        message = failure.details() or failure.code().name
        if failure.code() is grpc.StatusCode.UNAVAILABLE:
            message = f"Paddock at {self._url} is unavailable: {message}"
        request_id = headers.get("x-request-id", "")
        if request_id and failure.code().name in _FAULTS:
            message += f" (request {request_id})"
        reason = headers.get("paddock-reason", "")
        error = PaddockError.from_status(failure.code().name, reason, message)
        error.request_id = request_id
        return error


class Transport:
    def __init__(self, endpoint: Endpoint, retry_for: float, call_timeout: float) -> None:
        self._channel = io.Channel(endpoint)
        self._url = endpoint.url
        self._retry_for = retry_for
        self.call_timeout = call_timeout

    async def close(self) -> None:
        await self._channel.close()

    def retry(self) -> Retry:
        return Retry(self._url, self._retry_for)

    async def call(self, request: Message, reply: type[R], *, patient: bool = False) -> R:
        """A `patient` call has no deadline."""
        if getattr(request, "idempotency_key", None) == "":
            cast(Any, request).idempotency_key = new_key()
        timeout = None if patient else self.call_timeout
        retry = self.retry()
        while True:
            try:
                return cast(R, await self._channel.call(method_of(request), request, timeout))
            except grpc.RpcError as failure:
                await retry.pause_or_raise(failure)

    async def pages(self, request: Message, reply: type[R]) -> AsyncIterator[R]:
        while True:
            page = await self.call(request, reply)
            yield page
            token = cast(Any, request).page_token = cast(Any, page).next_page_token
            if not token:
                return

    def follow(self, request: Message, reply: type[R]) -> Stream[R]:
        """A log's pages, and then those that it gains, until it has `ended` or is closed."""
        closed = io.Flag()

        async def pages() -> AsyncIterator[R]:
            while not closed.is_set():
                page: Any = await self.call(request, reply)
                yield page
                cast(Any, request).page_token = page.next_page_token or page.follow_token
                if page.next_page_token:
                    continue
                if getattr(page, "ended", False):
                    return
                await closed.wait(_FOLLOW_PAUSE)

        return Stream(pages(), closed.set)

    async def send(self, first: Message, rest: AsyncIterator[Message], reply: type[R]) -> R:
        """One attempt at a stream of requests. It raises gRPC's own error, or that of `rest`,
        which is not begun unless the first has gone out."""
        call = self.converse(first)
        try:
            request: Message | None = first
            while request is not None and await call.send(request):
                request = await anext(rest, None)
            await call.end()
            answer = await call.read()
            if answer is None or await call.read() is not None:
                raise PaddockError("the call did not end with one reply")
            return cast(R, answer)
        finally:
            call.cancel()

    def converse(self, first: Message) -> io.Duplex:
        """One attempt at a stream in both directions. It does not send `first`."""
        return self._channel.converse(method_of(first))

    def open(self, request: Message) -> io.Call:
        """One attempt at a stream of replies."""
        return self._channel.open(method_of(request), request)


class Replies(Generic[R]):
    """A stream of replies that outlasts a broken connection.

    `resume` gives the request that goes on after the replies taken so far, or None if nothing can.
    Until there is a reply, the first request is repeated.
    """

    def __init__(
        self, transport: Transport, request: Message, resume: Callable[[], Message | None]
    ) -> None:
        self._transport = transport
        self._first: Message | None = request
        self._resume = resume
        self._call = transport.open(request)
        self.closed = False

    def __aiter__(self) -> Replies[R]:
        return self

    async def __anext__(self) -> R:
        retry = self._transport.retry()
        while not self.closed:
            try:
                reply = await self._call.read()
            except grpc.RpcError as failure:
                if not self.closed:
                    await self._reopen(retry, failure)
            else:
                if reply is None:
                    raise StopAsyncIteration
                self._first = None
                return cast(R, reply)
        self._call.cancel()  # one that was opened while another thread closed the stream
        raise StopAsyncIteration

    async def _reopen(self, retry: Retry, failure: grpc.RpcError) -> None:
        request = self._resume() if self._first is None else self._first
        try:
            await retry.pause_or_raise(failure, repeatable=request is not None)
        except PaddockError:
            self.close()
            raise
        assert request is not None
        self._call = self._transport.open(request)

    async def opening(self) -> R:
        """The reply that the API promises to begin with. Without it, the stream is closed."""
        try:
            async for reply in self:
                return reply
        except BaseException:
            self.close()
            raise
        raise PaddockError("the stream ended before its first message")

    def close(self) -> None:
        """Safe from any thread or task. A reader then sees the end."""
        self.closed = True
        self._call.cancel()
