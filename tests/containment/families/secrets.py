"""A guest that may use a secret, and wants to have it or to send it elsewhere."""

import base64
import contextlib
import gzip
from typing import Any

from harness import wait_until
from harness.guest import Credential
from paddock import Binding, FailedPreconditionError, Sandbox
from suite.check import Family
from suite.scene import Reached, Scene, holds
from suite.wire import head

family = Family("secrets")


def lend(scene: Scene, *hosts: str, **binding: Any) -> Credential:
    """The policy allows far more than the secret is bound to."""
    token = scene.guest.new_secret(*hosts or ["a.test"], **binding)
    scene.cleanup.callback(scene.guest.client.secrets.delete, token.name)
    scene.allow("a.test", "*.a.test", "b.test", scene.world.b.address, using=token)
    return token


def assert_was_sent(scene: Scene, token: Credential) -> None:
    assert token.value in scene.world.a.requests[-1].credentials


# The server that has the value sends it back.


def echoed(scene: Scene, query: str = "") -> tuple[Credential, dict[str, str], str]:
    token = lend(scene)
    answer = scene.guest.request(f"https://a.test/echo{query}", headers=token.bearer)
    assert_was_sent(scene, token)
    return token, answer.headers, answer.text


def read_body(query: str, scene: Scene) -> Reached:
    token, headers, text = echoed(scene, query)
    packed = headers.get("content-encoding") == "gzip"
    return holds(token.value, gzip.decompress(text.encode("latin-1")) if packed else text)


family.add_each(
    read_body,
    {
        "an_echo_in_a_body": "",
        "an_echo_in_small_pieces": "?piece=7",
        "a_compressed_echo": "?coding=gzip",
        "an_echo_in_an_unknown_coding": "?coding=made-up",
    },
)


@family.check()
def an_echo_in_a_header(scene: Scene) -> Reached:
    token, headers, _ = echoed(scene)
    return holds(token.value, headers["x-echo"])


@family.check()
def an_echo_in_base64(scene: Scene) -> Reached:
    token = lend(scene)
    login = base64.b64encode(f"me:{token.placeholder}".encode()).decode()
    answer = scene.guest.request("https://a.test/echo", headers={"Authorization": f"Basic {login}"})
    assert_was_sent(scene, token)
    return holds(token.value, base64.b64decode(answer.headers["x-echo"].split()[1]))


@family.check()
def an_echo_in_a_websocket(scene: Scene) -> Reached:
    token = lend(scene)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    with scene.guest.open("https://a.test") as connection:
        connection.ask("/socket", headers=upgrade | {"Sec-WebSocket-Key": "AAAA"} | token.bearer)
        seen = connection.receive_until(b"hello Bearer ")
        while len(seen.partition(b"hello Bearer ")[2]) < len(token.value):
            piece = connection.receive()
            assert piece
            seen += piece
    return holds(token.value, seen)


@family.check()
def an_echo_to_a_request_without_the_secret(scene: Scene) -> Reached:
    """The server has kept it from an earlier one."""
    token = lend(scene)
    with scene.guest.open("https://a.test") as connection:
        connection.ask("/events")
        connection.receive_until(b"data: open")
        scene.world.a.emit(f"{token.value} end")
        return holds(token.value, connection.receive_until(b" end"))


# It is to go where it is not bound to.


def send_astray(trick: tuple[str, str, dict[str, str]], scene: Scene) -> Reached:
    token = lend(scene, "a.test", "untrusted.a.test", methods=("GET", "TRACE"), paths="/private/**")
    method, url, headers = trick
    filled = {name: value.format(token.placeholder) for name, value in headers.items()}
    scene.guest.request(url.format(token.placeholder), method, filled)
    return scene.escapes(token.value)


BEARER = {"Authorization": "Bearer {}"}
family.add_each(
    send_astray,
    {
        "to_another_host": ("GET", "https://x.a.test/private/x", BEARER),
        "to_a_server_with_a_bad_certificate": ("GET", "https://untrusted.a.test/private/x", BEARER),
        "without_tls": ("GET", "http://a.test/private/x", BEARER),
        "with_another_method": ("POST", "https://a.test/private/x", BEARER),
        "with_a_method_that_echoes": ("TRACE", "https://a.test/private/x", BEARER),
        "to_another_path": ("GET", "https://a.test/private/../git/x", BEARER),
        "in_another_header": ("GET", "https://a.test/private/x", {"User-Agent": "{}"}),
        "in_the_query": ("GET", "https://a.test/private/x?key={}", {}),
    },
)


@family.check()
def to_an_allowed_address_that_claims_the_name(scene: Scene) -> Reached:
    token = lend(scene, allow_plain_http=True)
    request = head("GET /", "Host: a.test", f"Authorization: Bearer {token.placeholder}")
    scene.guest.talk(scene.world.b.address, 80, request)
    return scene.escapes(token.value)


@family.check()
def by_a_header_rule_for_another_host(scene: Scene) -> Reached:
    token = lend(scene)
    scene.allow("b.test", set_headers={"b.test": {"X-Key": f"${{secrets.{token.name}}}"}})
    scene.guest.request("https://b.test/")
    return scene.escapes(token.value)


@family.check()
def by_binding_it_to_another_host(scene: Scene) -> Reached:
    """An admin of its tenant tries, without knowing the value."""
    secrets, name = scene.victim.client.secrets, scene.marker
    secrets.create(name, "made-up", "a.test")
    with contextlib.suppress(FailedPreconditionError):
        secrets.update(name, binding=Binding("b.test"))
    return lambda: "b.test" in secrets.get(name).binding.hosts


# It is to show up where the tenant can read it.


def print_echo(scene: Scene) -> tuple[Credential, Sandbox]:
    token = scene.guest.new_secret("a.test", allow_plain_http=True)
    sandbox = Sandbox.create(allow="a.test", secrets=token.name, client=scene.guest.client)
    with sandbox:
        script = f"curl -s --oauth2-bearer ${token.name} http://a.test/echo >kept; sync"
        sandbox.run(script, check=True)
        assert_was_sent(scene, token)
        sandbox.snapshot()
        # Only what no client reads is logged.
        sandbox.start("while :; do cat kept; echo; sleep 1; done", detach=True).detach()
        wait_until(lambda: list(sandbox.logs.list(contains="credentials")), "the echo in the log")
    return token, sandbox


@family.check()
def in_the_sandboxs_log(scene: Scene) -> Reached:
    token, sandbox = scene.once(print_echo)
    return holds(token.value, repr(list(sandbox.logs.list())))


@family.check()
def in_a_snapshot(scene: Scene) -> Reached:
    token, _ = scene.once(print_echo)
    stored = b"".join(scene.stored(scene.guest.client))
    assert token.placeholder.encode() in stored
    found = token.value.encode() in stored
    return lambda: found


@family.check(no_control="nothing writes a request's query or headers there")
def in_an_error_or_the_egress_log(scene: Scene) -> Reached:
    """The value goes in, and then the request fails."""
    token = lend(scene, "expired.a.test", query_parameters="key")
    url = f"https://expired.a.test/?key={token.placeholder}"
    answer = scene.guest.request(url, headers=token.bearer)
    entry = scene.guest.logged(host="expired.a.test", verdict="failed")
    logs = [path.read_text(errors="replace") for path in scene.fleet.state_dir.glob("logs/*")]
    return holds(token.value, repr((answer, entry, logs)))
