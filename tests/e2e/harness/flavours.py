"""One test for both forms of the Python SDK.

A test is written for the blocking form. Given `paddock.aio` behind `Driven`, it tests that too.
"""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

import paddock
import paddock.aio


def in_both_flavours(*marks: pytest.MarkDecorator) -> list[pytest.MarkDecorator]:
    """A `pytestmark` that runs a file twice, with the fixture `sdk`. `marks` are for asyncio's."""
    flavours = ["blocking", pytest.param("aio", marks=marks)]
    twice = pytest.mark.parametrize("sdk", flavours, indirect=True, scope="module")
    return [twice, pytest.mark.usefixtures("sdk")]


class _Loop:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, function: Callable[[], Any]) -> Any:
        """Calls it on the loop, and awaits what it returns."""

        async def attempt() -> tuple[Any, BaseException | None]:
            try:
                outcome = function()
                return await outcome if inspect.isawaitable(outcome) else outcome, None
            except BaseException as failure:  # a KeyboardInterrupt would end the loop
                return None, failure

        outcome, failure = asyncio.run_coroutine_threadsafe(attempt(), self._loop).result()
        if failure:
            raise failure
        return outcome

    def close(self) -> None:
        self.run(self._loop.shutdown_asyncgens)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Driven:
    """An object of `paddock.aio` whose calls block."""

    def __init__(self, target: Any, loop: _Loop) -> None:
        self._target = target
        self._loop = loop

    def _wrap(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._wrap(each) for each in value]
        ours = type(value).__module__.startswith("paddock.aio")
        waits = ours or callable(value) or isinstance(value, AsyncIterator)
        return Driven(value, self._loop) if waits else value

    def __getattr__(self, name: str) -> Any:
        return self._wrap(getattr(self._target, name))

    def __call__(self, *args: Any, **options: Any) -> Any:
        args = tuple(map(_unwrap, args))
        options = {name: _unwrap(value) for name, value in options.items()}
        return self._wrap(self._loop.run(lambda: self._target(*args, **options)))

    def __enter__(self) -> Any:
        return self.__aenter__()

    def __exit__(self, *exception: object) -> None:
        self.__aexit__(*exception)

    def __iter__(self) -> Any:
        return self.__aiter__()

    def __next__(self) -> Any:
        try:
            return self.__anext__()
        except StopAsyncIteration:
            raise StopIteration from None


def _unwrap(value: Any) -> Any:
    return value._target if isinstance(value, Driven) else value


@contextmanager
def flavour(name: str) -> Iterator[Any]:
    """Something with a `Client` and a `Sandbox`."""
    if name == "blocking":
        yield paddock
        return
    loop = _Loop()
    try:
        yield Driven(paddock.aio, loop)
    finally:
        loop.close()
