"""Calls, their errors and their retries. A request's type says which method it is for."""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar, cast

import grpc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from paddock.errors import PaddockError

R = TypeVar("R", bound=Message)

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
# The fleet's own faults, whose causes its logs have.
_FAULTS = {"UNKNOWN", "INTERNAL", "UNAVAILABLE", "DEADLINE_EXCEEDED", "DATA_LOSS"}


def new_key() -> str:
    return uuid.uuid4().hex


def _method(request: Descriptor) -> tuple[str, Callable[[Any], bytes], Callable[[bytes], Any]]:
    """The path, the request's encoder and the reply's decoder."""
    name = request.name.removesuffix("Request")
    services = request.file.services_by_name.values()
    service = next(each for each in services if name in each.methods_by_name)
    reply = GetMessageClass(service.methods_by_name[name].output_type)
    encode = GetMessageClass(request).SerializeToString
    return f"/{service.full_name}/{name}", encode, reply.FromString


class Retry:
    """Paces the attempts at one call. Its time runs from the first failure in a row."""

    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    def pause_or_raise(self, failure: grpc.RpcError, *, repeatable: bool = True) -> None:
        error = self.translate(failure)
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        left = self._deadline - time.monotonic()
        if not (repeatable and error.code == "UNAVAILABLE" and left > 0):
            raise error from None
        time.sleep(min(left, self._pause * random.uniform(0.5, 1)))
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
    def __init__(
        self, channel: grpc.Channel, url: str, secret: str, retry_for: float, call_timeout: float
    ) -> None:
        self._channel = channel
        self._url = url
        self._metadata = (("authorization", f"Bearer {secret}"),)
        self._retry_for = retry_for
        self.call_timeout = call_timeout

    def close(self) -> None:
        self._channel.close()

    def retry(self) -> Retry:
        return Retry(self._url, self._retry_for)

    def call(self, request: Message, reply: type[R], *, patient: bool = False) -> R:
        """A `patient` call has no deadline."""
        if getattr(request, "idempotency_key", None) == "":
            cast(Any, request).idempotency_key = new_key()
        method = self._channel.unary_unary(*_method(cast(Descriptor, request.DESCRIPTOR)))
        timeout = None if patient else self.call_timeout
        retry = self.retry()
        while True:
            try:
                return cast(R, method(request, timeout, self._metadata))
            except grpc.RpcError as failure:
                retry.pause_or_raise(failure)

    def pages(self, request: Message, reply: type[R]) -> Iterator[R]:
        while True:
            page = self.call(request, reply)
            yield page
            token = cast(Any, request).page_token = cast(Any, page).next_page_token
            if not token:
                return

    def send(self, kind: type[Message], requests: Iterator[Message], reply: type[R]) -> R:
        """One attempt at a stream of requests. It raises gRPC's own error."""
        method = self._channel.stream_unary(*_method(cast(Descriptor, kind.DESCRIPTOR)))
        return cast(R, method(requests, None, self._metadata))

    def converse(self, kind: type[Message], requests: Iterator[Message]) -> Any:
        """One attempt at a stream in both directions."""
        method = self._channel.stream_stream(*_method(cast(Descriptor, kind.DESCRIPTOR)))
        return method(requests, None, self._metadata)

    def open(self, request: Message) -> Any:
        """One attempt at a stream of replies."""
        method = self._channel.unary_stream(*_method(cast(Descriptor, request.DESCRIPTOR)))
        return method(request, None, self._metadata)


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

    def __iter__(self) -> Replies[R]:
        return self

    def __next__(self) -> R:
        retry = self._transport.retry()
        while not self.closed:
            try:
                reply = cast(R, next(self._call))
            except grpc.RpcError as failure:
                if not self.closed:
                    self._reopen(retry, failure)
            else:
                self._first = None
                return reply
        self._call.cancel()  # one that was opened while another thread closed the stream
        raise StopIteration

    def _reopen(self, retry: Retry, failure: grpc.RpcError) -> None:
        request = self._resume() if self._first is None else self._first
        try:
            retry.pause_or_raise(failure, repeatable=request is not None)
        except PaddockError:
            self.close()
            raise
        assert request is not None
        self._call = self._transport.open(request)

    def opening(self) -> R:
        """The reply that the API promises to begin with."""
        for reply in self:
            return reply
        raise PaddockError("the stream ended before its first message")

    def close(self) -> None:
        """Safe from any thread. A reader then sees the end."""
        self.closed = True
        self._call.cancel()
