"""https://<port>-<id>.<domain>, through the gateway's proxy."""

import contextlib
import hashlib
import json
import random
import socket
import ssl
import subprocess
from typing import Any
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import ClientConnection, connect

from harness import Cli, Fleet
from harness.ports import Loopback, trusting_fleet, visit
from harness.waiting import wait_until
from paddock import PortSettings, PortUrl, Sandbox, SandboxState

from .servers_in_guest import PIECE, WEB, WEB_ON_ETH0, WEB_ON_IPV6, WEB_WITH_TLS
from .serving import self_signed

BROWSER = {"Accept": "text/html,*/*;q=0.8", "Sec-Fetch-Mode": "navigate"}


def gateway_socket(link: PortUrl) -> socket.socket:
    return socket.create_connection(("127.0.0.1", urlsplit(link.url).port or 443))


def tls_socket(link: PortUrl) -> ssl.SSLSocket:
    host = urlsplit(link.url).hostname
    return trusting_fleet().wrap_socket(gateway_socket(link), server_hostname=host)


def head(link: PortUrl, line: str, *headers: str) -> bytes:
    known = (f"Host: {urlsplit(link.url).netloc}", f"Paddock-Port-Token: {link.token}")
    return "\r\n".join([f"{line} HTTP/1.1", *known, *headers, "", ""]).encode()


def read_until(peer: socket.socket, wanted: bytes) -> None:
    received = b""
    while wanted not in received:
        piece = peer.recv(4096)
        assert piece, received
        received += piece


def websocket(link: PortUrl, query: str = "", **options: Any) -> ClientConnection:
    url = link.url.replace("https:", "wss:") + "/chat" + query
    return connect(
        url, sock=gateway_socket(link), ssl=trusting_fleet(), open_timeout=120, **options
    )


def test_curl_opens_the_link_that_the_cli_prints(cli: Cli, fleet: Fleet, served: Sandbox) -> None:
    link = cli("sandbox", "url", served.id, str(WEB)).stdout.strip()
    assert link.startswith(f"https://{WEB}-{served.id}.{fleet.variables['PADDOCK_DOMAIN']}/?")
    curl = ["curl", "-fsS", "--noproxy", "*", "--cacert", fleet.variables["PADDOCK_CA_FILE"]]
    for url in (link, link.replace("https:", "http:")):
        seen = json.loads(subprocess.check_output([*curl, url]))
        assert (seen["target"], seen["headers"]["x-forwarded-proto"]) == ("/", url.split(":")[0])
    assert "is no port" in cli.fails("sandbox", "url", served.id, "http")


def test_the_api_is_served_under_tls_too(cli: Cli, fleet: Fleet, served: Sandbox) -> None:
    secure = cli.with_variables(**{**fleet.variables, "PADDOCK_URL": "https" + fleet.url[4:]})
    assert served.id in secure("sandbox", "list").stdout


@pytest.mark.parametrize("http2", [False, True])
def test_a_request_arrives_as_it_was_sent(served: Sandbox, http2: bool) -> None:
    body = random.Random(1).randbytes(2**20)
    link = served.ports.url(WEB)
    # These two are the gateway's own paths, under any other name.
    for target in ("/paddock.v1.SandboxService/ListSandboxes?a=%20+&&b", "/healthz"):
        with visit(link, http2=http2) as client:
            reply = client.put(target, content=body, headers={"Authorization": "Bearer mine"})
        seen = reply.json()
        assert reply.http_version == ("HTTP/2" if http2 else "HTTP/1.1")
        assert (seen["target"], seen["sha256"]) == (target, hashlib.sha256(body).hexdigest())
        assert seen["headers"]["host"] == urlsplit(link.url).netloc
        assert seen["headers"]["authorization"] == "Bearer mine"
        assert seen["headers"]["x-forwarded-for"] == "127.0.0.1"


def test_a_server_sees_its_connection_closed_and_not_reset(web: httpx.Client) -> None:
    assert len({web.get("/").json()["resets"] for _ in range(4)}) == 1


def test_servers_on_each_of_the_guests_addresses_and_with_tls(adjustable: Sandbox) -> None:
    adjustable.set_ports(PortSettings(tls_ports=[WEB_WITH_TLS], host_header="localhost:${PORT}"))
    for port in (WEB, WEB_ON_IPV6, WEB_ON_ETH0, WEB_WITH_TLS):
        link = adjustable.ports.url(port)
        with visit(link) as client:
            seen = client.post("/", content=PIECE * 3).json()
        assert seen["sha256"] == hashlib.sha256(PIECE * 3).hexdigest()
        assert seen["headers"]["host"] == f"localhost:{port}"
        assert seen["headers"]["x-forwarded-host"] == urlsplit(link.url).netloc


@pytest.mark.concurrent
def test_both_bodies_stream_at_once(served: Sandbox) -> None:
    link = served.ports.url(WEB)
    with tls_socket(link) as peer:
        peer.sendall(head(link, "POST /duplex", "Transfer-Encoding: chunked"))
        read_until(peer, b"200 OK")
        for word in (b"first", b"later"):
            peer.sendall(b"5\r\n%s\r\n" % word)
            read_until(peer, word)
        peer.sendall(b"0\r\n\r\n")
        read_until(peer, b"0\r\n\r\n")


def test_a_slow_client_holds_the_server_back_and_its_leaving_is_noticed(
    served: Sandbox, web: httpx.Client
) -> None:
    def has_stalled() -> bool:
        counts = {web.get("/").json()["streamed"] for _ in range(5)}
        assert max(counts) < 64 * 2**20
        return len(counts) == 1

    link = served.ports.url(WEB)
    before = web.get("/").json()["streams_ended"]
    with tls_socket(link) as peer:
        peer.sendall(head(link, "GET /endless"))
        read_until(peer, PIECE[:16])  # the chunks may all be shorter than a whole piece
        wait_until(has_stalled, "the server to be held back")
    wait_until(lambda: web.get("/").json()["streams_ended"] > before, "the server to notice")


def test_websocket(served: Sandbox) -> None:
    link = served.ports.url(WEB)
    with websocket(link, f"?paddock_port_token={link.token}") as chat:
        assert chat.recv() == "hello"
        for message in ("text", b"\x00\xff"):
            chat.send(message)
            assert chat.recv() == message
        chat.close(4001, "enough")
        assert (chat.close_code, chat.close_reason) == (4001, "enough")
    with pytest.raises(InvalidStatus, match="403"):
        websocket(link)


def test_a_port_needs_its_own_token_unless_it_is_public(
    cli: Cli, fleet: Fleet, adjustable: Sandbox
) -> None:
    def refusal(token: str | None, port: int = WEB) -> str:
        with visit(adjustable.ports.url(port), token=False) as client:
            reply = client.get("/", headers={"Paddock-Port-Token": token} if token else {})
        assert reply.status_code in (200, 403)
        return str(reply.json().get("detail", ""))

    token = cli("sandbox", "url", adjustable.id, str(WEB), "--token").stdout.strip()
    assert refusal(token) == refusal(adjustable.ports.url(1, all_ports=True).token) == ""
    assert "is not public" in refusal(None)
    assert f"is for port {WEB}" in refusal(token, WEB_ON_IPV6)
    assert "not this sandbox's" in refusal(token.replace(f"_{WEB}_", "_0_"))
    assert "no port token" in refusal(fleet.api_key)
    brief = adjustable.ports.url(WEB, lifetime=0.001)
    wait_until(lambda: "expired" in refusal(brief.token), "the token to expire")

    cli("sandbox", "ports", adjustable.id, "--revoke-tokens", "--public-port", str(WEB_ON_IPV6))
    assert "revoked" in refusal(token)
    assert refusal(None, WEB_ON_IPV6) == refusal(adjustable.ports.url(WEB).token) == ""
    assert "?" not in cli("sandbox", "url", adjustable.id, str(WEB_ON_IPV6)).stdout
    adjustable.set_ports(PortSettings())
    assert "is not public" in refusal(None, WEB_ON_IPV6)


def test_a_browser_trades_the_token_for_a_cookie_of_that_sandbox_alone(served: Sandbox) -> None:
    link = served.ports.url(WEB)
    with visit(link, token=False) as browser:
        target = f"{link.url}//a.invalid/page?x=1&paddock_port_token="
        assert "set-cookie" not in browser.get(target + "wrong", headers=BROWSER).headers
        moved = browser.get(target + link.token, headers=BROWSER)
        assert (moved.status_code, moved.headers["location"]) == (
            303,
            f"{link.url}//a.invalid/page?x=1",
        )
        cookie, *attributes = moved.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "Secure"} <= set(attributes)
        browser.cookies.clear()

        def status(origin: str) -> int:
            return browser.post("/", headers={"Cookie": cookie, "Origin": origin}).status_code

        assert browser.get("/", headers={"Cookie": cookie, **BROWSER}).is_success
        assert status(link.url) == status(served.ports.url(3000).url) == 200
        assert status(link.url.replace(served.id, "another")) == status("null") == 403
    with websocket(link, origin=link.url, additional_headers={"Cookie": cookie}) as chat:
        assert chat.recv() == "hello"


def test_no_credential_reaches_the_sandbox(
    fleet: Fleet, served: Sandbox, web: httpx.Client
) -> None:
    link = served.ports.url(WEB)
    headers = {
        "Authorization": f"Bearer {fleet.api_key}",
        "X-API-Key": fleet.api_key,
        "X-Access-Token": served.access_token,
        "E2B-Traffic-Access-Token": link.token,
        "Cookie": f"a=1; __Host-paddock-port={link.token}; b=2",
        "Referer": link.browser_url,
    }
    reply = web.get(f"/?a=1&paddock_port_token={link.token}&b=2", headers=headers)
    for secret in (fleet.api_key, served.access_token, link.token):
        assert secret not in reply.text
    assert (reply.json()["target"], reply.json()["headers"]["cookie"]) == ("/?a=1&b=2", "a=1; b=2")


@pytest.mark.parametrize("http2", [False, True])
def test_a_servers_mistakes_stay_its_own(served: Sandbox, http2: bool) -> None:
    ok = b"HTTP/1.1 200 OK\r\n"
    with visit(served.ports.url(WEB), http2=http2) as client:
        for response in (
            b"",
            b"SSH-2.0-not-http\r\n",
            ok + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            ok + b"X: " + b"x" * 70000 + b"\r\n\r\n",
            b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        ):
            reply = client.post("/say", content=response)
            assert (reply.status_code, reply.json()["reason"]) == (502, "SERVER_FAILED"), response

        smuggled = ok + b"Content-Length: 2\r\n\r\nab" + ok + b"Content-Length: 2\r\n\r\ncd"
        assert client.post("/say", content=smuggled).text == "ab"
        fields = (
            b"Set-Cookie: a=1; Domain=paddock.localhost\r\nSet-Cookie: __Host-paddock-port=x\r\n"
        )
        reply = client.post("/say", content=ok + fields + b"Paddock-Reason: X\r\n\r\nto the end")
        assert (reply.text, reply.headers.get_list("set-cookie")) == ("to the end", ["a=1"])
        assert "paddock-reason" not in reply.headers
        with pytest.raises(httpx.RemoteProtocolError):
            client.post("/say", content=ok + b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n")


def test_errors_say_what_is_wrong(served: Sandbox) -> None:
    link = served.ports.url(4999)
    with visit(link) as client:
        reply = client.get("/")
        assert (reply.status_code, reply.headers["paddock-reason"]) == (502, "PORT_NOT_OPEN")
        assert reply.json().items() >= {"code": 502, "sandboxId": served.id, "port": 4999}.items()
        assert reply.json()["message"] == "The sandbox is running but port is not open"
        page = client.get("/", headers=BROWSER)
        assert page.headers["content-type"].startswith("text/plain")
        assert "nothing listens on port 4999" in page.text
        gone = client.get(link.url.replace(served.id, "nosuchid"))
        assert (gone.status_code, gone.json()["message"]) == (502, "The sandbox was not found")
        assert "is no port" in client.get(link.url.replace("4999-", "70000-")).json()["detail"]


def test_a_visitor_may_leave_while_a_closed_port_is_tried_again(
    served: Sandbox, web: httpx.Client
) -> None:
    link = served.ports.url(4999)
    for requests_meanwhile in range(3):
        with tls_socket(link) as peer:
            peer.sendall(head(link, "GET /"))
            assert all(web.get("/").is_success for _ in range(requests_meanwhile))


def test_e2bs_routing_headers(fleet: Fleet, served: Sandbox) -> None:
    routing = {"E2b-Sandbox-Id": served.id, "E2b-Sandbox-Port": str(WEB)}
    with httpx.Client(base_url=fleet.url, headers=routing) as client:
        assert client.get("/health").status_code == 403
        client.headers["E2B-Traffic-Access-Token"] = served.ports.url(WEB, all_ports=True).token
        reply = client.get("/health", headers={"X-Access-Token": served.access_token})
        assert reply.json()["target"] == "/health"
        assert not [name for name in reply.json()["headers"] if "e2b" in name or "token" in name]
        lasting = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=99\r\nSet-Cookie: a=1\r\n\r\n"
        headers = client.post("/say", content=lasting).headers
        assert (headers["cache-control"], headers.get("set-cookie")) == ("no-store", None)


def test_only_an_admitted_request_wakes_a_paused_sandbox(served: Sandbox) -> None:
    with websocket(link := served.ports.url(WEB), additional_headers=link.headers) as chat:
        served.pause()
        assert list(iter(lambda: next_message(chat), None)) == ["hello"]
    link = served.ports.url(WEB)
    with visit(link, token=False) as client:
        assert client.get("/").status_code == 403
        assert served.info().state is SandboxState.PAUSED
        assert client.post("/", content=PIECE, headers=link.headers).is_success
    assert served.info().state is SandboxState.RUNNING


def next_message(chat: ClientConnection) -> str | bytes | None:
    try:
        return chat.recv()
    except ConnectionClosedError:
        return None


@pytest.mark.full
def test_visitors_have_a_limit_that_leaves_room_for_the_owner(served: Sandbox) -> None:
    link = served.ports.url(WEB)
    with contextlib.ExitStack() as peers:
        for _ in range(512):
            peer = peers.enter_context(gateway_socket(link))
            peer.sendall(head(link, "POST /duplex", "Transfer-Encoding: chunked"))
            read_until(peer, b"200 OK")
        with visit(link) as client:
            refused = client.get("/")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        served.ports.connect(WEB).abort()


@pytest.mark.full
def test_the_operators_certificate_is_served_and_renewed() -> None:
    with Fleet("--pool-size=0") as own:
        pem = own.scratch / "operator.pem"
        pem.write_bytes(self_signed("*.ports.localhost"))
        settings = {"cert_file": str(pem), "key_file": str(pem)}
        own.configure(
            "api-gateway", json.dumps({"public": settings, "ports": {"domain": "ports.localhost"}})
        )
        port = urlsplit(own.up().url).port

        def is_served() -> bool:
            transport = Loopback(verify=ssl.create_default_context(cafile=pem))
            with httpx.Client(transport=transport) as client:
                try:
                    reply = client.get(f"https://80-nosuchid.ports.localhost:{port}")
                except httpx.ConnectError:
                    return False
            return reply.headers["paddock-reason"] == "SANDBOX_NOT_FOUND"

        assert is_served()
        pem.write_text("half written")
        wait_until(lambda: "keeping the old certificate" in own.log("api-gateway"), "a warning")
        pem.write_bytes(self_signed("*.ports.localhost"))
        wait_until(is_served, "the new certificate")
