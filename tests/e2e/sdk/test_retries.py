"""The Python SDK on a network that breaks."""

import io
import random
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pytest

import paddock
from harness import Fleet, wait_until
from harness.flavours import in_both_flavours
from harness.output import output_of, read_until
from harness.relay import Relay
from paddock import Client, EventType, FileEventType, Sandbox

pytestmark = in_both_flavours(pytest.mark.full)

MIB = 1024 * 1024
DATA = random.Random(1).randbytes(4 * MIB)
T = TypeVar("T")


@pytest.fixture
def relay(fleet: Fleet) -> Iterator[Relay]:
    opened = Relay(fleet.url)
    yield opened
    opened.close()


@pytest.fixture
def client(relay: Relay, sdk: Any) -> Iterator[Client]:
    with sdk.Client(relay.url) as connected:
        connected.identity()
        yield connected


@pytest.fixture
def remote(client: Client, sandbox: Sandbox, sdk: Any) -> Sandbox:
    """The shared sandbox, by way of the relay."""
    return sdk.Sandbox(sandbox.id, client=client)


def with_reply_lost(relay: Relay, call: Callable[[], T], took_effect: Callable[[], object]) -> T:
    relay.lose_replies()
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(call)
        try:
            wait_until(took_effect, "the first attempt to take effect")
        finally:
            relay.cut()
        return outcome.result()


def test_a_create_happens_once(relay: Relay, client: Client, sdk: Any) -> None:
    labels = {"run": secrets.token_hex(4)}
    with Client() as direct:

        def made() -> list[str]:
            return [info.id for info in direct.sandboxes.list(labels=labels)]

        with with_reply_lost(
            relay, lambda: sdk.Sandbox.create(labels=labels, client=client), made
        ) as sandbox:
            assert made() == [sandbox.id]


def test_a_start_and_its_input_happen_once(relay: Relay, remote: Sandbox, sandbox: Sandbox) -> None:
    process = with_reply_lost(
        relay,
        lambda: remote.start("echo started >>log; cat >>log", open_stdin=True),
        lambda: sandbox.files.exists("log"),
    )
    with_reply_lost(
        relay, lambda: process.write("typed\n"), lambda: "typed" in sandbox.files.read_text("log")
    )
    process.close_stdin()
    process.wait(check=True)
    assert sandbox.files.read_text("log") == "started\ntyped\n"


def test_output_goes_on_from_the_same_byte(relay: Relay, remote: Sandbox) -> None:
    process = remote.start("echo first; read _; seq 100000", open_stdin=True)
    read_until(process, b"first\n")
    relay.cut_after(200_000)
    process.write("\n")
    assert process.wait().stdout.split() == [str(number + 1) for number in range(100_000)]
    assert relay.cuts == 1


def test_transfers_go_on(relay: Relay, remote: Sandbox) -> None:
    source = io.BytesIO(b"skipped" + DATA)
    source.seek(len("skipped"))
    relay.cut_after(MIB)
    remote.files.write("data", source)
    relay.cut_after(MIB)
    with remote.files.stream("data", offset=1, length=3 * MIB) as pieces:
        assert b"".join(pieces) == DATA[1 : 1 + 3 * MIB]
    assert relay.cuts == 2


def test_a_source_that_cannot_be_reread_is_not_sent_again(relay: Relay, remote: Sandbox) -> None:
    relay.cut_after(MIB)
    with pytest.raises(paddock.UnavailableError):
        remote.files.write("once", iter([DATA]))
    assert not remote.files.exists("once")


def test_two_versions_of_a_file_are_never_joined(
    relay: Relay, remote: Sandbox, sandbox: Sandbox
) -> None:
    output_of(sandbox, "truncate -s 1G changing")
    with remote.files.stream("changing") as pieces:
        relay.cut()
        sandbox.files.write("changing", DATA)
        with pytest.raises(paddock.AbortedError, match="changed"):
            list(pieces)


def test_watches_go_on(relay: Relay, client: Client, remote: Sandbox, sandbox: Sandbox) -> None:
    folder = sandbox.files.make_directory("watched").path
    with (
        client.sandboxes.events(sandbox_id=sandbox.id) as events,
        remote.files.watch(folder) as changes,
    ):
        relay.cut()
        sandbox.set_timeout(3600)
        assert EventType.TIMEOUT_CHANGED in (event.type for event in events)
        assert next(changes).type is FileEventType.OVERFLOW
        sandbox.files.make_directory("watched/new")
        assert next(changes).path == "new"
