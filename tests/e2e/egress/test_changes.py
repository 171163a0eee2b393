"""Changes of policy, ceilings and rule sets, and what they do to traffic under way."""

from collections.abc import Iterator

import pytest

import paddock
from harness import Fleet, wait_until
from harness.guest import Guest
from harness.probe import Probe
from harness.world import World
from paddock import Client, Policy, Rule, Sandbox

ONLY_A = Policy([Rule(hosts="a.test"), Rule(hosts="a.test", ports=5432)])
EVERYTHING = Policy(default="allow")


@pytest.fixture
def rule_set(guest: Guest) -> Iterator[str]:
    guest.operator.network.set_rule_set("mocks", [Rule(hosts="a.test")], description="The mocks")
    yield "mocks"
    guest.reset()
    guest.operator.network.delete_rule_set("mocks")


def test_a_change_has_cut_open_connections_when_it_returns(guest: Guest, world: World) -> None:
    guest.allow("a.test:5432", "b.test", "b.test:5432", world.b.address)
    kept = guest.connect("a.test", 5432)
    streams = [guest.connect("b.test", 5432), guest.connect(world.b.address, 7000)]
    datagrams = guest.connect(world.b.address, 7000, udp=True)
    idle, events = guest.open("https://b.test"), guest.open("https://b.test")
    assert all(each.echoes() for each in (kept, datagrams, *streams))
    assert idle.request().status == 200
    events.ask("/events")
    events.receive_until(b"open")

    guest.allow("a.test:5432")
    world.forget()
    world.b.emit("too late")
    datagrams.send(b"too late")
    assert not any(each.echoes() for each in streams)
    assert b"too late" not in events.rest()
    try:
        assert idle.request().status == 403
    except OSError:
        assert idle.rest() == b""
    assert kept.echoes()
    assert world.b.untouched


def test_a_relayed_connection_does_not_escape_a_new_rule_on_paths(
    guest: Guest, world: World
) -> None:
    guest.allow(default="allow")
    relayed = guest.open("https://a.test")
    assert relayed.request().status == 200
    guest.allow("https://a.test/docs")
    with pytest.raises(OSError):
        relayed.request("/admin")
    assert [request.path for request in world.a.requests] == ["/"]


def test_the_current_policy_holds_after_a_resume_a_fork_and_a_rollback(
    guest: Guest, world: World
) -> None:
    a, b = world.a.address, world.b.address
    targets = f"udp/{b}/7000 tcp/{b}/7000 tcp/b.test/5432 udp/{a}/7000"
    chatter = f'while :; do for to in {targets}; do echo -n "$to " >/dev/$to; done; sleep 0.1; done'

    def is_heard_by_a_alone() -> bool:
        world.a.forget()
        wait_until(lambda: world.a.received.count(b"udp") >= 3, "the guest's datagrams")
        return world.b.untouched

    with Sandbox.create(allow=[a, b, "b.test:5432"], client=guest.client) as sandbox:
        sandbox.start(["bash", "-c", chatter], detach=True)
        wait_until(lambda: len(set(world.b.received.split())) == 3, "traffic of each kind")
        before = sandbox.snapshot()
        sandbox.pause()
        sandbox.set_policy(allow=a)
        world.forget()

        sandbox.resume()
        assert is_heard_by_a_alone()
        sandbox.rollback(before)
        assert is_heard_by_a_alone()
        sandbox.pause()
        with sandbox.fork(at=before)[0] as child:
            assert is_heard_by_a_alone()
            assert child.policy() == sandbox.policy()
        with Sandbox.create(before, allow=a, client=guest.client):
            assert is_heard_by_a_alone()


def test_a_new_sandbox_reaches_nothing_whatever_its_neighbour_may(
    guest: Guest, world: World
) -> None:
    guest.allow(default="allow")
    with Sandbox.create(client=guest.client) as sandbox:
        probe = Probe(sandbox)
        assert probe.request("http://a.test/").status == 403
        assert not probe.reaches(f"http://{world.a.address}/")
        assert sandbox.policy() == Policy()
    assert world.a.untouched and not world.resolver.queries
    assert guest.reaches("http://a.test/")


@pytest.mark.parametrize("kind", ["tenant", "operator", "installation"])
def test_a_ceiling_bounds_a_sandbox_and_its_open_connections(
    guest: Guest, world: World, kind: str
) -> None:
    network = (guest.client if kind == "tenant" else guest.operator).network
    tenant = guest.tenant.id if kind == "operator" else ""
    guest.allow("a.test", "b.test", "b.test:5432", "x.b.test")
    database = guest.connect("b.test", 5432)
    assert database.echoes()
    network.set_ceiling(ONLY_A, kind=kind, tenant=tenant)
    try:
        world.forget()
        assert not database.echoes()
        refusal = guest.request("https://x.b.test/")
        assert (refusal.status, "ceiling" in refusal.text) == (403, True)
        assert world.b.untouched and not world.resolver.queries
        assert guest.reaches("https://a.test/")
        assert list(guest.sandbox.effective_policy().ceilings) == [kind]
        if kind != "tenant":
            with pytest.raises(paddock.PermissionDeniedError):
                guest.client.network.set_ceiling(EVERYTHING, kind=kind)
    finally:
        network.set_ceiling(None, kind=kind, tenant=tenant)
    assert guest.reaches("https://b.test/")


def test_a_rule_set_is_defined_once_and_followed_live(guest: Guest, rule_set: str) -> None:
    guest.allow(include=rule_set)
    assert guest.reaches("http://a.test/") and not guest.reaches("http://b.test/")
    guest.operator.network.set_rule_set(rule_set, [Rule(hosts="b.test", name="second")])
    assert guest.reaches("http://b.test/") and not guest.reaches("http://a.test/")

    assert [each.name for each in guest.client.network.list_rule_sets()].count(rule_set) == 1
    resolved = guest.client.network.resolve(Policy(include=rule_set))
    assert [rule.name for rule in resolved.policy.rules] == ["mocks/second"]
    with pytest.raises(paddock.RuleSetInUseError):
        guest.operator.network.delete_rule_set(rule_set)
    with pytest.raises(paddock.RuleSetNotFoundError, match="missing"):
        guest.allow(include="missing")


@pytest.mark.parametrize(
    "destination",
    [
        "*.B.test:8000-8099",
        "203.0.113.0/24:22",
        "1.a.test",
        "HTTPS://a.test/",
        "wss://a.test:8443/chat",
        "a.test/docs/",
        "http://a.test/*/docs",
        "tls://a.test",
        "udp://203.0.113.10:7000",
    ],
)
def test_the_sdk_reads_a_destination_as_the_cli_does(guest: Guest, destination: str) -> None:
    guest.tenant.cli("policy", "set", guest.sandbox.id, "--allow", destination)
    assert guest.sandbox.policy() == guest.sandbox.set_policy(allow=destination)


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        (Rule(hosts="https://b.test/path"), "b.test"),
        (Rule(hosts="b.*.test"), r"\*\."),
        (Rule(hosts="203.0.113.20"), "cidrs"),
        (Rule(cidrs="203.0.113.0/33"), "33"),
        (Rule(cidrs="2001:db8::/32"), "IPv6"),
        (Rule(hosts="b.test", ports=70000), "65535"),
        (Rule(hosts="b.test", protocol="udp"), "address"),
        (Rule(hosts="b.test", paths="docs"), "/docs"),
        ("ftp://b.test", "https://HOST"),
    ],
)
def test_a_bad_policy_names_its_fault_and_the_old_one_stays(
    guest: Guest, rule: Rule | str, hint: str
) -> None:
    before = guest.sandbox.set_policy(ONLY_A)
    with pytest.raises(paddock.PolicyInvalidError, match=hint):
        guest.allow(rule)
    assert guest.sandbox.policy() == before


def test_another_tenant_cannot_see_or_change_a_policy(guest: Guest, fleet: Fleet) -> None:
    guest.allow("a.test")
    assert guest.reaches("http://a.test/")
    guest.logged(host="a.test")
    with Client(fleet.url, fleet.new_tenant("admin").api_key) as other:
        foreign = Sandbox(guest.sandbox.id, client=other)
        for call in (foreign.policy, lambda: foreign.set_policy(EVERYTHING)):
            with pytest.raises(paddock.SandboxNotFoundError):
                call()
        assert list(foreign.egress_log()) == list(other.egress_log.list()) == []
        with pytest.raises((paddock.PermissionDeniedError, paddock.NotFoundError)):
            other.network.get_tenant(tenant=guest.tenant.id)
        with pytest.raises((paddock.PermissionDeniedError, paddock.NotFoundError)):
            other.network.set_ceiling(ONLY_A, tenant=guest.tenant.id)
