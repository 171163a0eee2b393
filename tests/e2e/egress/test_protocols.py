"""TLS, the versions of HTTP, and streams, through inspection."""

import pytest

from harness.guest import Guest
from harness.output import output_of
from harness.probe import GuestError
from harness.world import World
from harness.world.websocket import frame
from paddock import Rule

MIB = 1 << 20


def test_a_bad_upstream_certificate_stops_the_request(guest: Guest, world: World) -> None:
    token = guest.new_secret("*.a.test")
    guest.allow("*.a.test", using=token)
    for kind in ("untrusted", "expired", "misnamed"):
        refusal = guest.request(f"https://{kind}.a.test/private", headers=token.bearer)
        assert (refusal.status, "certificate" in refusal.text) == (502, True), refusal
    assert world.a.peers and not world.a.requests
    assert "expired" in guest.logged(host="expired.a.test", verdict="failed").detail.split(":")[-1]
    assert guest.reaches("https://good.a.test/private", headers=token.bearer)


def test_a_client_that_pins_is_logged_with_the_remedy_which_works(
    guest: Guest, world: World
) -> None:
    pinned = world.certificates.ca_file.read_text()
    guest.allow("a.test")
    with pytest.raises(GuestError, match="CERTIFICATE_VERIFY_FAILED"):
        guest.open("https://a.test", ca=pinned)
    assert "protocol: tls" in guest.logged(host="a.test", verdict="failed").detail

    guest.allow(Rule(hosts="a.test", protocol="tls"))
    assert guest.request("https://a.test/", ca=pinned).text == "a.test"
    world.forget()
    (stand_in,) = guest.lookup("a.test")
    assert not guest.reaches("https://b.test/", address=stand_in, ca=pinned)
    assert not guest.reaches("https://a.test/", address=world.b.address, ca=pinned)
    assert not guest.reaches("http://a.test:443/")
    assert world.a.untouched and world.b.untouched


def test_each_version_of_http_meets_each(guest: Guest, world: World) -> None:
    guest.allow("a.test", "h1.a.test")
    report = "-o /dev/null -w '%{http_version} %{response_code} %{size_download}\\n'"
    calls = [
        f"-sS {version} {report} --data-binary @/tmp/upload {site}/bytes?size={MIB}"
        for version, site in (
            ("--http2", "https://a.test"),
            ("--http2", "https://h1.a.test"),
            ("--http1.1", "https://a.test"),
            ("--http2-prior-knowledge", "http://a.test"),
        )
    ]
    upload = bytes(range(256)) * 1024
    guest.sandbox.files.write("/tmp/upload", upload)
    lines = output_of(guest.sandbox, "; ".join(f"curl {call}" for call in calls)).splitlines()
    assert lines == [f"{version} 200 {MIB}" for version in ("2", "2", "1.1", "2")]
    assert [request.body == upload for request in world.a.requests] == [True] * 4
    assert [request.version for request in world.a.requests[:2]] == ["2", "1.1"]


def test_a_connection_carries_many_requests(guest: Guest, world: World) -> None:
    guest.allow("h1.a.test")
    with guest.open("https://h1.a.test") as connection:
        assert connection.request("/bytes?size=9", "HEAD").headers["content-length"] == "9"
        connection.send(b"PUT /echo HTTP/1.1\r\nHost: h1.a.test\r\nTransfer-Encoding: chunked\r\n")
        connection.send(b"\r\n3\r\none\r\n4;x=y\r\n two\r\n0\r\n\r\n")
        assert connection.answer().json["body"] == "one two"
        connection.ask("/first")
        connection.ask("/second", headers={"Connection": "close"})
        assert connection.rest().count(b"HTTP/1.1 200") == 2
    assert len(world.a.peers) <= 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_websocket_flows_both_ways(guest: Guest, scheme: str) -> None:
    token = guest.new_secret("a.test", allow_plain_http=True)
    guest.allow("a.test", using=token)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    with guest.open(f"{scheme}://a.test") as connection:
        connection.ask("/socket", headers=upgrade | token.bearer)
        opening = connection.receive_until(b"hello Bearer ")
        assert opening.startswith(b"HTTP/1.1 101")
        assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in opening
        for message in (b"first", b"second"):
            connection.send(frame(message, mask=b"mask"))
            opening += connection.receive_until(frame(message))
    assert token.value.encode() not in opening
    assert b"*" * len(token.value) in opening


@pytest.mark.parametrize("host", ["a.test", "h1.a.test"])
def test_each_event_arrives_before_the_next_is_sent(guest: Guest, world: World, host: str) -> None:
    token = guest.new_secret(host)
    guest.allow(host, using=token)
    with guest.open(f"https://{host}") as connection:
        connection.ask("/events", headers=token.bearer)
        seen = connection.receive_until(b"data: open\n\n")
        for text in ("one", "two", f"{token.value} three"):
            world.a.emit(text)
            seen += connection.receive_until(f"{text.split()[-1]}\n\n".encode())
    assert token.value.encode() not in seen
