import asyncio
from typing import Any


async def first_of(*futures: asyncio.Future[Any], timeout: float | None = None) -> bool:
    """Waits for one of them, and cancels none. False if the time ran out."""
    done, _ = await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    return bool(done)


def settle(future: asyncio.Future[Any], value: object = None) -> None:
    """The first value counts."""
    if not future.done():
        future.set_result(value)
