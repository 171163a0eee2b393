"""E2B's network settings and secrets, through its unchanged SDK."""

import secrets
import socket
from collections.abc import Iterator
from typing import Any

import pytest
from e2b import ALL_TRAFFIC, Sandbox, SandboxException, SandboxNotFoundException, Secret
from e2b.exceptions import SecretException, SecretNotFoundException

import paddock
from harness import Fleet, Tenant, wait_until
from harness.envd import control_plane
from harness.world import World
from harness.world.resolver import query

pytestmark = pytest.mark.usefixtures("fleet")

PUBLIC = {"allow_public_traffic": True}


@pytest.fixture(scope="module")
def sandbox(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(timeout=3600) as created:
        yield created


def fetch(sandbox: Sandbox, url: str) -> str:
    """The body and the status, which is 000 if there was no answer."""
    return sandbox.commands.run(f"curl -s -w ' %{{http_code}}' '{url}' || true").stdout


def reached(sandbox: Sandbox, *urls: str) -> list[bool]:
    return [fetch(sandbox, url).endswith(" 200") for url in urls]


def setting(**headers: str) -> Any:
    return [{"transform": {"headers": headers}}]


def new_name() -> str:
    return f"key-{secrets.token_hex(4)}"


def test_the_internet_is_open_by_default_and_private_ranges_are_not(world: World) -> None:
    world.forget()
    with Sandbox.create() as sandbox:
        world.certificates.install_in(paddock.Sandbox(sandbox.sandbox_id))
        urls = ("https://a.test", f"http://{world.b.address}", "http://private.test")
        assert reached(sandbox, *urls) == [True, True, False]
        info = sandbox.get_info()
    assert (info.allow_internet_access, info.network) == (True, PUBLIC)
    assert world.private.untouched


def test_a_create_can_close_the_internet(world: World) -> None:
    world.forget()
    with Sandbox.create(allow_internet_access=False) as sandbox:
        assert reached(sandbox, "https://a.test", f"http://{world.a.address}") == [False, False]
        assert sandbox.get_info().allow_internet_access is False
    assert world.a.untouched
    assert not world.resolver.queries


def test_a_create_with_rules_uses_a_secret_that_the_guest_never_sees(world: World) -> None:
    name, first, second = new_name(), world.new_token(), world.new_token()
    rules = {"a.test": setting(authorization=f"Bearer {Secret.fill(Secret.create(name, first))}")}
    network: Any = {"allow_out": ["a.test"], "deny_out": [ALL_TRAFFIC], "rules": rules}
    with Sandbox.create(network=network) as sandbox:
        world.forget()
        assert reached(sandbox, "https://a.test/private", "https://b.test") == [True, False]
        assert world.a.requests[0].credentials == {first}
        assert world.b.untouched
        echoed = fetch(sandbox, "https://a.test/echo")
        assert "Bearer" in echoed
        assert first not in echoed + sandbox.commands.run("env").stdout
        assert sandbox.get_info().network == network | PUBLIC

        def is_rotated() -> bool:
            fetch(sandbox, "https://a.test/private")
            return world.a.requests[-1].credentials == {second}

        Secret.update(name, second)
        wait_until(is_rotated, "the new value to be used")
        Secret.destroy(name)
        wait_until(lambda: reached(sandbox, "https://a.test/private") == [False], "the revocation")


def test_an_update_is_in_force_when_it_returns(sandbox: Sandbox, world: World) -> None:
    a, b = world.a.address, world.b.address
    steps: list[tuple[Any, list[bool]]] = [
        ({"deny_out": [a]}, [False, False, True]),
        ({"deny_out": ["203.0.113.0/24"], "allow_out": [a]}, [True, True, False]),
        ({"deny_out": [ALL_TRAFFIC], "allow_out": ["b.test"]}, [False, False, True]),
        ({"deny_out": [ALL_TRAFFIC], "allow_out": [b]}, [False, False, False]),
        ({"allow_internet_access": False}, [False, False, False]),
        ({}, [True, True, True]),
    ]
    for network, expected in steps:
        sandbox.update_network(network)
        assert reached(sandbox, "http://a.test", f"http://{a}", "http://b.test") == expected, (
            network
        )


def test_only_a_listed_dns_server_answers_by_itself(sandbox: Sandbox, world: World) -> None:
    def learns_a_denied_name() -> bool:
        channel = f"exec 3<>/dev/udp/{world.resolver.address}/53"
        sandbox.commands.run(f"{channel}; cat query >&3; dd count=1 <&3 >reply")
        return socket.inet_aton(world.b.address) in sandbox.files.read("reply", "bytes")

    sandbox.files.write("query", query("b.test"))
    network: Any = {"allow_out": ["a.test"], "deny_out": [ALL_TRAFFIC]}
    sandbox.update_network(network)
    assert not learns_a_denied_name()
    network["dns_servers"] = [world.resolver.address]
    sandbox.update_network(network)
    assert learns_a_denied_name()
    assert sandbox.get_info().network == network | PUBLIC
    for site, status in ((world.a, "200"), (world.b, "403")):
        curl = f"curl -so /dev/null -w '%{{http_code}}' --resolve {site.name}:80:{site.address}"
        assert sandbox.commands.run(f"{curl} http://{site.name}").stdout == status


def test_the_most_specific_rule_alone_sets_headers(sandbox: Sandbox, world: World) -> None:
    rules = {
        "*.test": setting(wide="1"),
        "*.a.test": setting(near="1"),
        "x.a.test": setting(own="1"),
    }
    sandbox.update_network({"rules": rules})
    world.forget()
    for host in ("a.test", "y.a.test", "x.a.test"):
        fetch(sandbox, f"https://{host}")
    seen = [{"wide", "near", "own"} & request.headers.keys() for request in world.a.requests]
    assert seen == [{"wide"}, {"near"}, {"own"}]


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"allow_out": ["a.test"]}, "400: .*unless denyOut has 0.0.0.0/0"),
        ({"deny_out": ["a.test"]}, "400: .*denyOut: 'a.test' is no address"),
        ({"deny_out": ["203.0.113.0/40"]}, "400: .*203.0.113.0/40"),
        ({"allow_out": ["2001:db8::10"]}, "400: .*IPv6"),
        ({"rules": {"a.test": setting(k=Secret.fill("absent"))}}, "400: .*absent"),
        ({"rules": {"a.test": setting(k="${e2b.identity.tokens.a}")}}, "400: .*no identity token"),
        ({"dns_servers": ["a.test"]}, "400: .*dnsServers: 'a.test' is no IPv4 address"),
        ({"egress_proxy": {"address": "proxy.test:1080"}}, "501: .*egressProxy"),
    ],
)
def test_what_cannot_be_done_is_refused_and_changes_nothing(
    sandbox: Sandbox, network: Any, message: str
) -> None:
    before: Any = {"deny_out": ["203.0.113.99"]}
    sandbox.update_network(before)
    with pytest.raises(SandboxException, match=message):
        sandbox.update_network(network)
    with pytest.raises(SandboxException, match=message):
        Sandbox.create(network=network)
    assert sandbox.get_info().network == before | PUBLIC


def test_another_tenant_sees_and_changes_nothing(fleet: Fleet, sandbox: Sandbox) -> None:
    key, name = fleet.new_tenant("admin").api_key, new_name()
    secret_id = Secret.create(name, "made-up").secret_id
    with pytest.raises(SandboxNotFoundException):
        Sandbox.update_network(sandbox.sandbox_id, {}, api_key=key)
    with pytest.raises(SecretNotFoundException):
        Secret.update(secret_id, "made-up", api_key=key)
    assert not Secret.exists(name, api_key=key)
    assert not Secret.destroy(secret_id, api_key=key)
    assert Secret.get_info(name).version == 1


def test_a_secret_lives_through_its_versions() -> None:
    name = new_name()
    created = Secret.create(name.upper(), "made-up-1", {"team": "red"})
    assert (created.name, created.version, created.metadata) == (name, 1, {"team": "red"})
    assert created.placeholder == Secret.fill(name)
    assert Secret.get_info(created.secret_id) == Secret.get_info(name) == created
    assert Secret.get_info(name, include_placeholder=False).placeholder is None

    kept = Secret.update(name, "made-up-2")
    assert (kept.version, kept.metadata) == (2, {"team": "red"})
    assert Secret.update(created.secret_id, "made-up-3", {}).metadata == {}
    assert "made-up" not in control_plane().get(f"/secrets/{name}").text
    assert (Secret.destroy(name), Secret.destroy(name), Secret.exists(name)) == (True, False, False)


def test_secrets_are_listed_in_pages(fleet: Fleet) -> None:
    key = fleet.new_tenant("admin").api_key
    for name in ("c", "a_1", "b-1"):
        Secret.create(name, "made-up", api_key=key)
    paginator, pages = Secret.list(limit=2, api_key=key), []
    while paginator.has_next:
        pages.append([info.name for info in paginator.next_items()])
    assert pages == [["a_1", "b-1"], ["c"]]


def test_a_secret_that_cannot_be_made_is_explained(other_tenant: Tenant) -> None:
    taken = Secret.create(new_name(), "made-up").name
    cases: list[tuple[dict[str, Any], str]] = [
        ({"name": taken}, "409: "),
        ({"name": "a b"}, "400: "),
        ({"value": ""}, "400: value is missing"),
        ({"value": "made\nup"}, "400: "),
        ({"randomized_placeholder": True}, "501: randomizedPlaceholder"),
        ({"api_key": other_tenant.api_key}, "403: .*ROLE_ADMIN"),
    ]
    for fields, message in cases:
        with pytest.raises(SecretException, match=message):
            Secret.create(**{"name": new_name(), "value": "made-up", **fields})
