"""Stdin and ports: the ways to run code without starting a command."""

import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any

import httpx
import pytest

from harness import Fleet, wait_until
from harness.api import Api
from harness.audit import recorded
from harness.guest import Guest
from harness.ports import PAGE, WEB_PORT, start_web_server, visit
from paddock import Client, PortSettings, Sandbox


@pytest.fixture(scope="module")
def web(guest: Guest) -> Iterator[httpx.Client]:
    start_web_server(guest.sandbox)
    with visit(guest.sandbox.ports.url(WEB_PORT)) as client:
        yield client


def await_sums(guest: Guest, expected: dict[str, int], **filters: Any) -> None:
    """Time decides how many records share the traffic, but not what they add up to."""

    def add_up() -> bool:
        sums = Counter[str]()
        for each in guest.client.audit.list(sandbox_id=guest.sandbox.id, outcome="ok", **filters):
            sums.update({name: int(each.details.get(name, 0)) for name in expected})
        return sums == Counter(expected)

    wait_until(add_up, f"records with {filters} that add up to {expected}", timeout=120)


def test_what_is_sent_to_a_process_or_a_port_is_counted_for_its_sender(
    guest: Guest, fleet: Fleet, web: httpx.Client
) -> None:
    word, minted = secrets.token_hex(8), guest.client.keys.create("typist")
    request = f"GET /?{word} HTTP/1.0\r\n\r\n".encode()
    with Client(fleet.url, minted.secret) as typist:
        sandbox = Sandbox(guest.sandbox.id, client=typist)
        with sandbox.start(["cat"], open_stdin=True) as cat:
            for letter in word:
                cat.write(letter)
            cat.close_stdin()
            cat.wait()
        assert sandbox.run(["cat"], stdin=word * 2).stdout == word * 2
        with sandbox.ports.connect(WEB_PORT) as connection:
            connection.sendall(request)
            answer = b"".join(connection)
    assert web.get("/index.html", params={"code": word}).text == PAGE

    who = {"actor": minted.key.id}
    await_sums(guest, {"sent_bytes": 3 * len(word)}, action="input", **who)
    await_sums(
        guest, {"sent_bytes": len(request), "received_bytes": len(answer)}, kinds="port", **who
    )
    typed = recorded(guest.client, {"pid": str(cat.pid)}, action="input", **who)
    assert (typed.kind, typed.peer, typed.chain) == ("command", "127.0.0.1", minted.key.chain)
    recorded(guest.client, {"port": str(WEB_PORT)}, action="traffic", **who)
    asked = {"port": str(WEB_PORT), "requests": "GET /index.html", "key_id": "port-token"}
    visited = recorded(guest.client, asked, action="visits")
    assert [each.kind for each in visited.chain.links] == ["key", "sandbox"]
    shown = guest.tenant.cli("audit", "list", guest.sandbox.id).stdout
    assert "by port-token, to key" in shown
    assert word not in shown
    assert not any(guest.client.audit.list(action="WriteInput", outcome="ok"))


def test_refused_input_has_a_record_of_its_own(guest: Guest, fleet: Fleet) -> None:
    key = guest.client.keys.create("watcher", role="read_only")
    assert Api(fleet.url, key.secret).call("WriteInput", sandboxId=guest.sandbox.id).status == 403
    recorded(guest.client, action="WriteInput", actor=key.key.id, outcome="permission_denied")


@pytest.mark.full
def test_a_visit_that_its_gateway_dies_with_is_recorded_as_begun(
    guest: Guest, fleet: Fleet, web: httpx.Client
) -> None:
    guest.sandbox.set_ports(PortSettings(public_ports=[WEB_PORT]))
    try:
        with visit(guest.sandbox.ports.url(WEB_PORT), token=False) as stranger:
            assert stranger.get("/").text == PAGE
        fleet.restart("api-gateway")
    finally:
        guest.sandbox.set_ports(PortSettings())
    recorded(guest.client, {"key_id": "anonymous"}, action="visits", outcome="begun")
