"""What SIGTERM does to the calls that are open."""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from urllib.parse import urlsplit

import grpc
import pytest

from harness import Process, wait_until
from harness.api import METHODS, Api, curl, grpc_call
from harness.monitored import MonitoredFleet
from harness.rpc import Rpc
from paddock.v1.files_pb2 import WriteFileRequest, WriteFileResponse

GATEWAY = "api-gateway"
NOT_SERVING = b"\x08\x02"


@contextmanager
def tuned(fleet: MonitoredFleet, settings: dict[str, str]) -> Iterator[Process]:
    """A gateway with these settings, for a test that ends it."""
    fleet.tune(GATEWAY, settings)
    fleet.restart(GATEWAY)
    gateway = Process(fleet.pid(GATEWAY))
    try:
        yield gateway
    finally:
        fleet.tune(GATEWAY, {})
        with suppress(ProcessLookupError):
            if gateway.lives:
                os.kill(gateway.pid, signal.SIGKILL)
        wait_until(lambda: not gateway.lives, "the gateway's end")
        fleet.up()


def refuses_connections(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


def test_an_upload_under_way_ends_before_its_gateway_does(
    own: MonitoredFleet, resident: str
) -> None:
    target = WriteFileRequest.Target(path=b"/tmp/late")
    first = WriteFileRequest(sandbox_id=resident, target=target, data=b"before ")
    pieces: SimpleQueue[bytes | None] = SimpleQueue()
    with (
        tuned(own, {"shutdown.grace": "1h"}) as gateway,
        grpc.insecure_channel(own.url.removeprefix("http://")) as channel,
    ):
        pieces.put(first.SerializeToString())
        upload = channel.stream_unary(METHODS["WriteFile"].path).future(
            iter(pieces.get, None), metadata=[("authorization", f"Bearer {own.api_key}")]
        )
        try:
            streams = 'paddock_open_calls{kind="stream"}'
            wait_until(lambda: own.metrics(GATEWAY).get(streams), "the upload to begin")
            os.kill(gateway.pid, signal.SIGTERM)
            wait_until(lambda: refuses_connections(own.url), "the listener to close")
            assert own.ask(GATEWAY, "/readyz").body == b"stopping\n"
            pieces.put(WriteFileRequest(data=b"after", last=True).SerializeToString())
        finally:
            pieces.put(None)
        assert WriteFileResponse.FromString(upload.result()).file.size == len("before after")
        wait_until(lambda: not gateway.lives, "the gateway's end")


@pytest.mark.full
def test_during_the_delay_it_serves_and_says_that_it_is_not_ready(own: MonitoredFleet) -> None:
    with tuned(own, {"shutdown.delay": "1h"}) as gateway:
        os.kill(gateway.pid, signal.SIGTERM)
        wait_until(lambda: curl(f"{own.url}/readyz").status == 503, "the announcement")
        with grpc.insecure_channel(own.url.removeprefix("http://")) as channel:
            assert grpc_call(channel, "/grpc.health.v1.Health/Check", b"") == [NOT_SERVING]
        assert Api(own.url, own.api_key).call("ListSandboxes").status == 200
        own.kill(GATEWAY, signal.SIGTERM)  # a second one does not wait


@pytest.mark.full
def test_a_stream_that_outlasts_the_grace_ends_as_unavailable(own: MonitoredFleet) -> None:
    with tuned(own, {"shutdown.grace": "1s"}):
        events = Rpc(own.url, own.api_key).open("WatchEvents")
        next(events)
        own.kill(GATEWAY, signal.SIGTERM)
        with pytest.raises(grpc.RpcError) as ending:
            list(events)
        assert ending.value.code() == grpc.StatusCode.UNAVAILABLE
