"""Clients that are slow, or that keep much open."""

import contextlib
import resource
import selectors
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import hpack
import pytest

from harness import Fleet
from harness.api import METHODS, Api
from harness.guest import Guest
from limits.edges import Limit, edges
from limits.inputs import head
from limits.tenant import Visitor, name_server_of
from paddock import TOOLS_URL, Policy, Rule, ToolRule

pytestmark = pytest.mark.full

TRICKLE = Path(__file__).with_name("trickle.py").read_text()
PATH = METHODS["GetIdentity"].path
TOOLS_HOST = str(urlsplit(TOOLS_URL).hostname)
ENDLESS_BODY = ["Content-Type: application/json", "Content-Length: 100000"]
# Only a limit that does not work gets here: it is far above all that these tests wait for.
HANG_SECONDS = 500
HEADERS, RST_STREAM, SETTINGS, END_HEADERS, REFUSED_STREAM = 1, 3, 4, 4, 7


def address_of(fleet: Fleet) -> tuple[str, int]:
    parts = urlsplit(fleet.url)
    return str(parts.hostname), int(parts.port or 0)


def endless_head(host: str) -> str:
    return f"GET / HTTP/1.1\r\nHost: {host}\r\nSlow: a"


def endless_call(api_key: str) -> str:
    fields = ["Host: api.test", f"Authorization: Bearer {api_key}", *ENDLESS_BODY]
    return head(f"POST {PATH} HTTP/1.1", fields)


def from_outside(fleet: Fleet, start: str) -> float:
    command = [sys.executable, "-c", TRICKLE, *map(str, address_of(fleet)), start.encode().hex()]
    return float(subprocess.check_output(command, timeout=HANG_SECONDS))


def from_inside(guest: Guest, host: str, port: int, start: str, *tls: str) -> float:
    command = ["python3", "-c", TRICKLE, host, str(port), start.encode().hex(), *tls]
    return float(guest.sandbox.run(command, timeout=HANG_SECONDS, check=True).stdout)


@dataclass(frozen=True)
class Patience(Limit):
    wait: Callable[[Fleet, Guest], float]  # the seconds until it is cut off


# fmt: off
SLOW = [
    Patience("api-gateway/main.c", ".head_timeout_ms",
             lambda fleet, _: from_outside(fleet, endless_head("api.test"))),
    Patience("api-gateway/main.c", ".gather_timeout_ms",
             lambda fleet, guest: from_outside(fleet, endless_call(guest.tenant.api_key))),
    Patience("inspection.c", ".head_timeout_ms",
             lambda _, guest: from_inside(guest, "a.test", 443, endless_head("a.test"), "tls")),
    Patience("dns_stream.c", "IDLE_MS",
             lambda _, guest: from_inside(guest, name_server_of(guest), 53, "\x10\0")),
    Patience("endpoint.c", ".gather_timeout_ms",
             lambda _, guest: from_inside(guest, TOOLS_HOST, 80, head(
                 "POST /mcp HTTP/1.1", [f"Host: {TOOLS_HOST}", *ENDLESS_BODY]))),
]
# fmt: on


@pytest.fixture(scope="module")
def waits(shared_fleet: Fleet, guest: Guest) -> Iterator[dict[Patience, Future[float]]]:
    """They run side by side, so that the longest is all that they cost."""
    guest.sandbox.set_policy(Policy([Rule(hosts="a.test", methods="GET")], tools=[ToolRule("*")]))
    with ThreadPoolExecutor(len(SLOW)) as pool:
        yield {each: pool.submit(each.wait, shared_fleet, guest) for each in SLOW}


@edges(*SLOW)
@pytest.mark.usefixtures("own")
def test_a_client_that_trickles_is_cut_off_and_not_before_its_time(
    waits: dict[Patience, Future[float]], limit: Patience
) -> None:
    # A server reads its clock once for each turn of its loop, and a guest's clock is its own.
    assert waits[limit].result() * 1000 >= limit.value * 0.9


@edges(Limit("api-gateway/main.c", "limits.open_calls"))
def test_of_one_call_too_many_just_one_is_refused(visitor: Visitor, limit: Limit) -> None:
    """None gets its body, so all stay open."""
    visitor("GetIdentity")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as peers, selectors.EpollSelector() as selector:
        for _ in range(limit.value + 1):
            peer = peers.enter_context(socket.create_connection(address_of(visitor.fleet)))
            peer.sendall(endless_call(visitor.tenant.api_key).encode())
            selector.register(peer, selectors.EVENT_READ, peer)
        assert selector.select(HANG_SECONDS)
        assert Api(visitor.fleet.url, visitor.fleet.api_key).call("GetIdentity").status == 200
        answers = [key.data.recv(12) for key, _ in selector.select(0)]
    assert answers == [b"HTTP/1.1 429"]


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def frames_from(peer: socket.socket) -> Iterator[tuple[int, int, bytes]]:
    """The kind, the stream and the payload of each."""
    with peer.makefile("rb") as reader:
        while start := reader.read(9):
            first, _, stream = struct.unpack(">IBI", start)
            yield first & 0xFF, stream, reader.read(first >> 8)


@edges(Limit("http/server.h", "PD_HTTP_MAX_STREAMS"))
def test_the_first_stream_too_many_is_refused(visitor: Visitor, limit: Limit) -> None:
    fields = {":method": "POST", ":scheme": "http", ":authority": "api.test", ":path": PATH}
    fields["content-type"] = "application/json"
    fields["authorization"] = f"Bearer {visitor.tenant.api_key}"
    encoder = hpack.Encoder()
    streams = range(1, 2 * limit.value + 2, 2)
    calls = b"".join(frame(HEADERS, END_HEADERS, each, encoder.encode(fields)) for each in streams)
    with socket.create_connection(address_of(visitor.fleet), HANG_SECONDS) as peer:
        peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0, b"") + calls)
        first = next(each for each in frames_from(peer) if each[0] in (HEADERS, RST_STREAM))
    assert first == (RST_STREAM, streams[-1], struct.pack(">I", REFUSED_STREAM))
