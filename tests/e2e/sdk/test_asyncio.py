"""What only `paddock.aio` does. The tests that are marked `in_both_flavours` cover the rest."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any

import pytest

import paddock
from harness import Fleet
from paddock.aio import Client, Sandbox

from .mock_api import MockApi

STARTED = {"event": {"started": {"pid": 7}}}


def test_calls_wait_side_by_side(api: MockApi) -> None:
    everyone = threading.Barrier(50)

    def wait_for_all(requests: Iterator[Any], _: object) -> Iterator[dict[str, Any]]:
        everyone.wait(120)
        yield {"sandbox": {"id": next(requests).sandbox_id}}

    async def ask(ids: list[str]) -> list[str]:
        async with Client(api.url, "key") as client:
            infos = await asyncio.gather(*(Sandbox(each, client=client).info() for each in ids))
            return [info.id for info in infos]

    api.scripts["GetSandbox"] = wait_for_all
    ids = [str(number) for number in range(everyone.parties)]
    assert asyncio.run(ask(ids)) == ids


def test_a_client_serves_one_loop_after_another(api: MockApi) -> None:
    client = Client(api.url, "key")
    for _ in range(2):
        asyncio.run(client.identity())
    assert api.called == ["GetIdentity"] * 2


def test_a_cancelled_read_loses_nothing(api: MockApi) -> None:
    async def talk() -> bytes:
        async with Client(api.url, "key") as client:
            connection = await Sandbox("x", client=client).ports.connect(1)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(connection.recv(), 0.01)
            await connection.sendall(b"still here")
            return await connection.recv()

    api.scripts["ConnectPort"] = lambda requests, _: ({"data": each.data} for each in requests)
    assert asyncio.run(talk()) == b"still here"


def test_closing_the_client_fails_its_calls_and_cancels_no_task(api: MockApi) -> None:
    arrived, ended = threading.Event(), threading.Event()

    def stall(*_: object) -> Iterator[dict[str, Any]]:
        arrived.set()
        ended.wait(120)
        yield {}

    async def interrupt() -> None:
        client = Client(api.url, "key")
        asking = asyncio.create_task(client.identity())
        await asyncio.to_thread(arrived.wait, 120)
        await client.close()
        await asking

    api.scripts["GetIdentity"] = stall
    with pytest.raises(paddock.PaddockError) as failure:
        asyncio.run(interrupt())
    ended.set()
    assert failure.value.code == "CANCELLED"


def test_a_source_that_blocks_holds_up_neither_the_loop_nor_its_end(api: MockApi) -> None:
    written = threading.Event()

    def take(*_: object) -> Iterator[dict[str, Any]]:
        written.set()
        yield {}

    def run_until_written(*_: object) -> Iterator[dict[str, Any]]:
        yield STARTED
        written.wait(120)
        yield {"event": {"exited": {"code": 3}}}

    async def run(stdin: Any) -> int:
        async with Client(api.url, "key") as client:
            return (await Sandbox("x", client=client).run("head -c 1", stdin=stdin)).exit_code

    api.scripts |= {"StartProcess": run_until_written, "WriteInput": take}
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(b"x")
        assert asyncio.run(run(source)) == 3


def test_a_session_in_a_real_sandbox(fleet: Fleet, sandbox_id: str) -> None:
    heard: list[str] = []

    async def hear(text: str) -> None:
        await asyncio.sleep(0)
        heard.append(text)

    async def pieces() -> AsyncIterator[str]:
        yield "one "
        yield "two"

    async def work() -> None:
        sandbox = await Sandbox.connect(sandbox_id)
        reader = asyncio.StreamReader()
        reader.feed_data(b"x" * 300_000)  # more than a reader's longest line
        reader.feed_eof()
        assert (await sandbox.files.write("long", reader)).size == 300_000
        await sandbox.run("cat", stdin=pieces(), on_stdout=hear, check=True)
        assert "".join(heard) == "one two"

    asyncio.run(work())


def test_a_cancelled_run_kills_its_command(fleet: Fleet, sandbox_id: str) -> None:
    async def work() -> bool:
        sandbox, begun = Sandbox(sandbox_id), asyncio.Event()
        running = asyncio.create_task(
            sandbox.run("echo go; sleep 7001", on_stdout=lambda _: begun.set())
        )
        await begun.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        return (await sandbox.run(["pgrep", "-f", "sleep 7001"])).exit_code == 1

    assert asyncio.run(work())
