"""Waiting by blocking. See `tasks` for the contracts."""

from __future__ import annotations

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from paddock import _wire
from paddock._settings import CHANNEL_OPTIONS, Endpoint

T = TypeVar("T")

Data = _wire.Data
Flag = threading.Event
chunks = _wire.chunks
sleep = time.sleep


def blocking(function: Callable[..., T], *arguments: object) -> T:
    return function(*arguments)


def notify(handler: Callable[[T], object], value: T) -> None:
    handler(value)


def call_later(seconds: float, function: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), function)
    timer.daemon = True
    timer.start()
    return timer


class Task:
    def __init__(self, function: Callable[..., None], *arguments: object) -> None:
        self._thread = threading.Thread(target=function, args=arguments, daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def abandon(self) -> None:
        """A thread cannot be stopped. As a daemon, it does not keep the program alive."""


class Listener:
    def __init__(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        self._listening = listening
        self._stop, self._stopped = socket.socketpair()

    def clients(self) -> Iterator[socket.socket]:
        with selectors.DefaultSelector() as selector, self._listening, self._stopped:
            selector.register(self._listening, selectors.EVENT_READ)
            selector.register(self._stopped, selectors.EVENT_READ)
            while all(key.fileobj is self._listening for key, _ in selector.select()):
                with contextlib.suppress(OSError):
                    client, _ = self._listening.accept()
                    client.setblocking(True)
                    yield client

    def stop(self) -> None:
        self._stop.close()


def recv(peer: socket.socket, size: int) -> bytes:
    return peer.recv(size)


def sendall(peer: socket.socket, data: bytes) -> None:
    peer.sendall(data)


class Call:
    def __init__(self, call: Any) -> None:
        self._call = call

    def read(self) -> Any:
        return next(self._call, None)

    def cancel(self) -> None:
        self._call.cancel()


class _Outbox:
    """Hands one request at a time to gRPC's thread, which asks for the next once it has sent it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._next: Message | None = None
        self._ended = False

    def put(self, request: Message) -> bool:
        with self._changed:
            if self._ended:
                return False
            self._next = request
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._next is None or self._ended)
            return self._next is None

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Message]:
        while request := self._take():
            yield request
            with self._changed:
                self._next = None
                self._changed.notify_all()

    def _take(self) -> Message | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next is not None or self._ended)
            return self._next


class Duplex(Call):
    def __init__(self, start: Callable[[Iterator[Message]], Any]) -> None:
        self._outbox = _Outbox()
        super().__init__(start(iter(self._outbox)))
        if not self._call.add_callback(self._outbox.end):
            self._outbox.end()

    def send(self, request: Message) -> bool:
        return self._outbox.put(request)

    def end(self) -> None:
        self._outbox.end()

    def cancel(self) -> None:
        super().cancel()
        self._outbox.end()


class Channel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._metadata = endpoint.metadata
        self._channel = (
            grpc.secure_channel(endpoint.target, endpoint.credentials, CHANNEL_OPTIONS)
            if endpoint.credentials
            else grpc.insecure_channel(endpoint.target, CHANNEL_OPTIONS)
        )

    def call(self, method: _wire.Method, request: Message, timeout: float | None) -> Any:
        return self._channel.unary_unary(*method)(request, timeout, self._metadata)

    def open(self, method: _wire.Method, request: Message) -> Call:
        return Call(self._channel.unary_stream(*method)(request, None, self._metadata))

    def converse(self, method: _wire.Method) -> Duplex:
        start = self._channel.stream_stream(*method)
        return Duplex(lambda requests: start(requests, None, self._metadata))

    def close(self) -> None:
        self._channel.close()
