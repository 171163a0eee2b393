"""A budget holds for a whole tree, and a rollback gives nothing back and says what stays done."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import paddock
from harness import Cli, Fleet, wait_until
from harness.guest import Guest
from harness.probe import Probe
from harness.world import World
from paddock import Budget, Client, Sandbox


@pytest.fixture(scope="module")
def own_guest(fleet: Fleet, world: World) -> Iterator[Guest]:
    """Not the package's, since what a tree has spent cannot be reset."""
    with Guest(fleet, world) as guest:
        yield guest


@pytest.fixture
def guest(own_guest: Guest) -> Guest:
    own_guest.reset()
    own_guest.sandbox.budget.update(**vars(Budget()))
    return own_guest


@pytest.mark.concurrent
def test_forks_and_rollbacks_share_one_budget(guest: Guest, world: World) -> None:
    sandbox, token = guest.sandbox, guest.new_secret("a.test")
    guest.allow("a.test", using=token)
    sandbox.budget.update(requests=10, secret_uses=1)
    assert guest.request("http://a.test/before", "POST").status == 200
    before = sandbox.snapshot()
    assert guest.request("http://b.test/", "POST").status == 403
    assert guest.request("http://a.test/page").status == 200
    assert guest.request("https://a.test/private", "POST", token.bearer, "order").status == 200

    effects = sandbox.rollback(before).effects
    assert [(each.target, each.read_only, each.secrets) for each in effects.effects] == [
        ("POST a.test:443/private", False, [token.name]),
        ("GET a.test:80/page", True, []),
    ]
    assert not effects.gap and sandbox.effects(before) == effects
    assert (
        "POST a.test:443/private"
        in guest.tenant.cli("sandbox", "effects", sandbox.id, "--snapshot", before.id).stdout
    )

    with sandbox.fork()[0] as child:
        guest.attach()
        probes = [guest, Probe(child, attach=True)]
        with ThreadPoolExecutor() as pool:
            runs = pool.map(
                lambda p: [p.request("http://a.test/").status for _ in range(5)], probes
            )
            assert sorted(status for run in runs for status in run) == [200] * 7 + [429] * 3
        assert len(world.a.requests) == 10
        assert "the budget of 10 requests" in probes[1].request("http://a.test/").text
        status = child.budget.get()
        assert (status.root_sandbox_id, status.spent.requests) == (sandbox.id, 10)

        child.budget.update(requests=12)
        refused = guest.request("https://a.test/private", headers=token.bearer)
        assert refused.status == 429 and "the budget of 1 secret use," in refused.text
        assert guest.reaches("http://a.test/")
    assert "10 requests" in guest.logged(status=429, path="/", verdict="failed").detail


def test_a_download_is_cut_at_the_last_byte(guest: Guest, world: World) -> None:
    guest.allow("a.test")
    guest.sandbox.budget.update(received_bytes=300_000)
    assert len(guest.request("http://a.test/bytes?size=200000").text) == 200_000
    with guest.open("http://a.test") as connection:
        connection.ask("/bytes?size=200000")
        assert len(connection.rest()) < 100_000
    assert guest.request("http://a.test/orders", "POST").status == 429
    assert len(world.a.requests) == 2
    assert guest.sandbox.budget.get().spent.received_bytes == 300_000


def test_a_member_lowers_and_only_an_approver_raises(fleet: Fleet, guest: Guest) -> None:
    name, sandbox_id = guest.tenant.name, guest.sandbox.id
    keys = {role: fleet.new_key(name, role) for role in ("member", "approver")}
    member, approver = (
        Cli({"PADDOCK_URL": fleet.url, "PADDOCK_API_KEY": k}) for k in keys.values()
    )
    member("budget", "update", sandbox_id, "sent=1M,compute=100h")
    for looser in ("sent=2M", "compute=none"):
        assert "approver" in member.fails("budget", "update", sandbox_id, looser)
    approver("budget", "update", sandbox_id, "sent=2M")
    assert guest.sandbox.budget.get().budget == Budget(
        sent_bytes=2 << 20, compute_time=timedelta(hours=100)
    )
    assert "2.0 MiB" in member("budget", "show", sandbox_id).stdout
    snapshot = guest.sandbox.snapshot(disk_only=True)
    refused = pytest.raises(paddock.PermissionDeniedError, match="which its copies share")
    with Client(fleet.url, keys["member"]) as client, refused:
        Sandbox.create(snapshot, budget=Budget(requests=1000), client=client)


def test_a_sandbox_that_is_out_of_compute_time_is_paused(fleet: Fleet) -> None:
    with Sandbox.create(budget=Budget(compute_time=0.5), wake_on_access=True) as sandbox:
        wait_until(lambda: sandbox.info().state == "paused", "the pause")
        for start in (sandbox.resume, sandbox.fork, lambda: sandbox.run("true")):
            with pytest.raises(paddock.BudgetSpentError, match=r"0\.5 vCPU seconds"):
                start()
        assert sandbox.budget.get().spent.compute_time >= timedelta(seconds=0.5)
        sandbox.budget.update(compute_time=None)
        assert sandbox.run("true").exit_code == 0


@pytest.mark.full
def test_no_outage_lets_more_through(fleet: Fleet, world: World) -> None:
    with Guest(fleet, world) as guest:
        guest.reset()
        guest.allow("a.test")
        guest.sandbox.budget.update(requests=4)
        assert guest.reaches("http://a.test/")
        fleet.kill("governor")
        try:
            refused = guest.request("http://a.test/")
            assert refused.status == 503 and "the sandbox has a budget" in refused.text
        finally:
            fleet.up()
        for service in ("egress-gateway-1", "scheduler"):
            wait_until(lambda: guest.reaches("http://a.test/"), "traffic")
            fleet.restart(service)

        def is_spent() -> bool:
            return (
                not guest.reaches("http://a.test/")
                and guest.sandbox.budget.get().spent.requests == 4
            )

        wait_until(is_spent, "the budget's end")
        assert 3 <= len(world.a.requests) <= 4
