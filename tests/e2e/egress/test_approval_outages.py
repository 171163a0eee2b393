"""Whatever dies around an approval, its request goes once or not at all, and the record is true."""

import contextlib
import json
import os
import random
import secrets
import signal
import time
from collections.abc import Iterator

import pytest

from egress.asking import ASK_POSTS, posts
from harness import Fleet, wait_until
from harness.guest import Guest
from harness.holding import frozen
from harness.processes import process_may_end
from harness.world import World
from paddock import Approval

PROXY = "paddock-egress-proxy"
GATEWAY = "egress-gateway-1"
HOLDERS = (PROXY, GATEWAY)
OTHERS = ("governor", "postgres", "scheduler", "credential-broker", "api-gateway", "host-worker-1")


class Attempt:
    """One request from a process of its own, which outlasts a restart of any service."""

    def __init__(self, guest: Guest, world: World, section: str = "push") -> None:
        self._guest, self._world = guest, world
        self._path = f"/{section}/{secrets.token_hex(4)}"
        wait_until(lambda: guest.sandbox.run("curl -sSf https://a.test/").exit_code == 0, "traffic")
        guest.sandbox.start(["curl", "-sS", "--data", "once", f"https://a.test{self._path}"])
        self.approval = guest.client.approvals.wait(timeout=120)

    def approve(self) -> None:
        self._guest.client.approvals.approve(self.approval)

    def arrivals(self) -> int:
        return sum(each.path == self._path for each in posts(self._world))

    def audited(self) -> list[str]:
        records = self._guest.client.audit.list(sandbox_id=self._guest.sandbox.id, kinds="approval")
        return [r.action for r in records if r.details.get("approval") == self.approval.id]

    def end(self) -> Approval:
        """Waits for it, and checks that what is said of it is so."""
        ended = self._guest.client.approvals.wait_for_end(self.approval, timeout=300)
        possible = {"sent": {1}, "unknown": {0, 1}, "not_sent": {0}}
        assert self.arrivals() in possible[ended.state], ended
        paths = [each.path for each in posts(self._world)]
        assert len(paths) == len(set(paths)), "an earlier one has come again"
        actions = self.audited()
        assert ended.state in actions and len(actions) == len(set(actions))
        assert not self.arrivals() or actions[:3] == ["asked", "approved", "released"]
        return ended


def kill(fleet: Fleet, victim: str) -> None:
    if victim != PROXY:
        # Postgres does not start again while any process of a killed one is left.
        fleet.kill(victim, signal.SIGQUIT if victim == "postgres" else signal.SIGKILL)
        return
    for proxy in fleet.processes(PROXY):
        with process_may_end():
            os.kill(proxy.pid, signal.SIGKILL)


@pytest.fixture
def asking(guest: Guest, fleet: Fleet) -> Iterator[Guest]:
    guest.allow(ASK_POSTS, "a.test")
    yield guest
    fleet.up()


def test_a_proxy_that_dies_while_sending_leaves_it_unknown(
    asking: Guest, world: World, fleet: Fleet
) -> None:
    attempt = Attempt(asking, world, "stall")
    attempt.approve()
    wait_until(attempt.arrivals, "the request")
    kill(fleet, PROXY)
    # In place of waiting for half a minute of silence.
    aged = "hold_time = hold_time - interval '1 hour'"
    fleet.sql(f"UPDATE approvals SET {aged} WHERE id = '{attempt.approval.id}'", "governor")
    assert attempt.end().state == "unknown"


def test_a_request_waits_through_a_restart_of_the_governor(
    asking: Guest, world: World, fleet: Fleet
) -> None:
    attempt = Attempt(asking, world)
    fleet.restart("governor")
    attempt.approve()
    assert attempt.end().state == "sent"


@pytest.fixture(scope="module")
def doomed(world: World) -> Iterator[tuple[Fleet, Guest]]:
    world.forget()  # the tests look for any POST that came twice
    with Fleet("--pool-size=0") as fleet:
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings))
        fleet.configure("governor", "approvals.holder_timeout: 10s")
        with Guest(fleet.up(), world) as guest:
            guest.allow(ASK_POSTS, "a.test")
            yield fleet, guest


@pytest.mark.full
@pytest.mark.parametrize("victim", [*HOLDERS, *OTHERS])
def test_killed_between_the_decision_and_the_release(
    doomed: tuple[Fleet, Guest], world: World, victim: str
) -> None:
    fleet, guest = doomed
    attempt = Attempt(guest, world)
    with contextlib.ExitStack() as stack:
        for proxy in fleet.processes(PROXY):
            stack.enter_context(frozen(proxy.pid))
        attempt.approve()
        kill(fleet, victim)
    fleet.up()
    attempt.end()
    assert victim not in HOLDERS or not attempt.arrivals()


@pytest.mark.full
@pytest.mark.parametrize("victim", [*HOLDERS, *OTHERS])
def test_killed_while_the_server_has_it(
    doomed: tuple[Fleet, Guest], world: World, victim: str
) -> None:
    fleet, guest = doomed
    attempt = Attempt(guest, world, "stall")
    attempt.approve()
    wait_until(attempt.arrivals, "the request")
    kill(fleet, victim)
    if victim == GATEWAY:
        wait_until(lambda: not fleet.processes(PROXY), "the proxies to end with it")
    world.a.emit("now answer")
    fleet.up()
    assert attempt.end().state in (["unknown"] if victim in HOLDERS else ["sent", "unknown"])


@pytest.mark.full
@pytest.mark.parametrize("seed", range(12))
def test_killed_at_any_moment(doomed: tuple[Fleet, Guest], world: World, seed: int) -> None:
    fleet, guest = doomed
    chance = random.Random(seed)
    victims = chance.sample([*HOLDERS, "governor", "postgres"], chance.randint(1, 2))
    attempt = Attempt(guest, world)
    attempt.approve()
    time.sleep(chance.uniform(0, 0.5))  # any delay must do; the release comes within about this
    for victim in victims:
        kill(fleet, victim)
    fleet.up()
    attempt.end()
