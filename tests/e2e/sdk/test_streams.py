"""Streams at moments that a fleet cannot be made to hit: the server is a mock."""

import itertools
from collections.abc import Iterator
from typing import Any

import grpc
import pytest

import paddock
from harness.flavours import in_both_flavours

from .mock_api import MockApi

pytestmark = in_both_flavours()

PIECE = b"x" * 200_000


@pytest.fixture
def remote(sdk: Any, api: MockApi) -> Iterator[paddock.Sandbox]:
    with sdk.Client(api.url, "key") as client:
        yield sdk.Sandbox("x", client=client)


def test_an_error_that_meets_a_write_is_the_servers_own(
    api: MockApi, remote: paddock.Sandbox
) -> None:
    def fill_up(requests: Iterator[Any], context: Any) -> Any:
        list(itertools.islice(requests, 3))
        context.set_trailing_metadata([("paddock-reason", "DISK_FULL")])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "no room")

    api.scripts["WriteFile"] = fill_up
    for _ in range(20):
        with pytest.raises(paddock.DiskFullError, match="no room"):
            remote.files.write("file", PIECE * 100)


def test_a_send_after_the_end_is_refused(api: MockApi, remote: paddock.Sandbox) -> None:
    def hang_up(requests: Iterator[Any], _: object) -> Iterator[dict[str, Any]]:
        next(requests)
        yield from ({}, {"data": b"goodbye"})

    api.scripts["ConnectPort"] = hang_up
    with remote.ports.connect(1) as connection:
        assert b"".join(connection) == b"goodbye"
        with pytest.raises(paddock.AbortedError, match="closed"):
            connection.sendall(PIECE)


def test_a_failing_source_never_sends_the_last_message(
    api: MockApi, remote: paddock.Sandbox
) -> None:
    lasts = []

    def note(requests: Iterator[Any], _: object) -> Iterator[dict[str, Any]]:
        lasts.extend(request.last for request in requests)
        yield {}

    def source() -> Iterator[bytes]:
        yield PIECE
        raise OSError("the source broke")

    api.scripts["WriteFile"] = note
    with pytest.raises(OSError, match="the source broke"):
        remote.files.write("file", source())
    remote.files.write("file", PIECE)
    assert lasts.count(True) == 1


def test_a_log_is_followed_by_its_tokens_to_its_end(api: MockApi, remote: paddock.Sandbox) -> None:
    pages = {
        "": {"entries": [{"message": "first"}], "next_page_token": "next"},
        "next": {"follow_token": "later"},
        "later": {"entries": [{"message": "last"}], "follow_token": "never", "ended": True},
    }
    api.scripts["ListSandboxLog"] = lambda sent, _: (pages[each.page_token] for each in sent)
    with remote.logs.follow() as entries:
        assert [each.message for each in entries] == ["first", "last"]
