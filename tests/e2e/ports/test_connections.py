"""TCP to a sandbox's ports: the gRPC stream, and forwarding by the CLI and the SDK."""

import hashlib
import json
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import pytest

import paddock
from harness import Cli, Fleet
from harness.api import Api
from harness.flavours import in_both_flavours
from harness.waiting import wait_until
from paddock import Sandbox

from .servers_in_guest import DEAF, DIGEST, PIECE, RESETS, SPEAKS_FIRST, WEB

pytestmark = in_both_flavours(pytest.mark.full)

DATA = random.Random(6).randbytes(2**20 + 17)
CLOSED_PORT = 4999


@pytest.fixture
def served(served: Sandbox, sdk: Any) -> Sandbox:
    return sdk.Sandbox(served.id)


def test_a_server_answers_after_the_client_has_closed_its_half(served: Sandbox) -> None:
    with served.ports.connect(DIGEST) as connection:
        connection.sendall(DATA)
        connection.shutdown()
        assert b"".join(connection) == hashlib.sha256(DATA).digest()


def test_a_server_listens_after_it_has_closed_its_half(served: Sandbox, web: httpx.Client) -> None:
    with served.ports.connect(SPEAKS_FIRST) as connection:
        assert (connection.recv(3), b"".join(connection)) == (b"all", b" I have to say")
        connection.sendall(DATA)
    wait_until(lambda: web.get("/").json()["heard"] == len(DATA), "the server to hear it all")


def test_a_reset_is_no_clean_end_either_way(served: Sandbox, web: httpx.Client) -> None:
    with served.ports.connect(RESETS) as connection:
        connection.sendall(b"x")
        with pytest.raises(paddock.AbortedError, match="reset"):
            connection.recv()
    before = web.get("/").json()["resets"]
    served.ports.connect(DIGEST).abort()
    wait_until(lambda: web.get("/").json()["resets"] == before + 1, "the server to see a reset")


@pytest.mark.concurrent
def test_a_server_that_does_not_read_holds_its_client_back_and_no_other(
    served: Sandbox, web: httpx.Client
) -> None:
    pieces = 384  # 24 MiB, where the way and the guest's socket buffers hold about 10
    sent = [0]

    def send() -> None:
        for _ in range(pieces):
            connection.sendall(PIECE)
            sent[0] += 1
        connection.shutdown()

    def has_stalled() -> bool:
        before = sent[0]
        return all(web.get("/").is_success for _ in range(5)) and sent[0] == before > 0

    with ThreadPoolExecutor() as pool, served.ports.connect(DEAF) as connection:
        sending = pool.submit(send)
        wait_until(has_stalled, "the sender to be held back")
        assert sent[0] < pieces
        web.get("/hear")
        sending.result()
        assert b"".join(connection) == hashlib.sha256(PIECE * pieces).digest()


def test_bad_requests_say_what_is_wrong(fleet: Fleet, served: Sandbox) -> None:
    with pytest.raises(paddock.PortNotOpenError, match=f"nothing listens on port {CLOSED_PORT}"):
        served.ports.connect(CLOSED_PORT)
    api = Api(fleet.url, fleet.api_key)
    for method in ("ConnectPort", "GetPortUrl"):
        for port in (0, 65536 + WEB):
            assert "is no port" in api.call(method, sandboxId=served.id, port=port).error["message"]
    assert "`port` or `ssh`" in api.call("ConnectPort", sandboxId=served.id).error["message"]
    with pytest.raises(paddock.InvalidArgumentError, match="lifetime"):
        served.ports.url(WEB, lifetime=0)


def digest_through(port: int) -> bytes:
    with socket.create_connection(("127.0.0.1", port)) as local:
        local.sendall(DATA)
        local.shutdown(socket.SHUT_WR)
        return local.makefile("rb").read()


def assert_is_reset(port: int) -> None:
    with (
        pytest.raises(ConnectionResetError),
        socket.create_connection(("127.0.0.1", port)) as local,
    ):
        local.sendall(b"x")
        local.recv(1)


def test_the_cli_forwards_ports(cli: Cli, served: Sandbox) -> None:
    mappings = [f"0:{DIGEST}", f"0:{CLOSED_PORT}", str(RESETS)]
    with cli.start(
        "sandbox", "forward", "--json", served.id, *mappings, stderr=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout and run.stderr
            digest, closed, resets = json.loads(run.stdout.readline())["forwards"]
            assert resets == {"address": "127.0.0.1", "localPort": RESETS, "port": RESETS}
            assert_is_reset(closed["localPort"])
            assert b"nothing listens on port" in run.stderr.readline()
            assert_is_reset(RESETS)
            with ThreadPoolExecutor() as pool:
                answers = set(pool.map(digest_through, [digest["localPort"]] * 3))
            assert answers == {hashlib.sha256(DATA).digest()}
            assert "already in use" in cli.fails("sandbox", "forward", served.id, str(RESETS))
        finally:
            run.terminate()
        assert (run.wait(), run.stderr.read()) == (0, b"")
    assert "LOCAL:PORT" in cli.fails("sandbox", "forward", served.id, "1:2:3")
    assert "nosuchid" in cli.fails("sandbox", "forward", "nosuchid", "0:80")


def test_the_sdk_forwards_ports(served: Sandbox, caplog: pytest.LogCaptureFixture) -> None:
    with served.ports.forward(DIGEST) as forward:
        assert digest_through(forward.port) == hashlib.sha256(DATA).digest()
    with pytest.raises(ConnectionRefusedError):
        digest_through(forward.port)
    for port in (RESETS, CLOSED_PORT):
        with served.ports.forward(port) as forward:
            assert_is_reset(forward.port)
    assert "nothing listens on port" in caplog.text


@pytest.mark.full
def test_connections_have_a_limit_that_leaves_room_for_commands(served: Sandbox) -> None:
    connections = [served.ports.connect(RESETS) for _ in range(768)]
    try:
        with pytest.raises(paddock.ResourceExhaustedError, match="768 connections"):
            served.ports.connect(RESETS)
        assert served.run("echo room").stdout == "room\n"
    finally:
        for connection in connections:
            connection.abort()
