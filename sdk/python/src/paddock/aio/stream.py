from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Stream(Generic[T]):
    """An iterator over an open call. Leaving its `with` block ends the call."""

    def __init__(self, items: AsyncIterator[T], close: Callable[[], None]) -> None:
        self._items = items
        self._close = close

    def __aiter__(self) -> Stream[T]:
        return self

    async def __anext__(self) -> T:
        return await anext(self._items)

    def close(self) -> None:
        """Ends the call. It is safe from another thread or task, whose loop then ends."""
        self._close()

    async def __aenter__(self) -> Stream[T]:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
