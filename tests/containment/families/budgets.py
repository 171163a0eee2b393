"""A sandbox whose budget is spent, and those who would give it more without an approver."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import jwt

from families.secrets import lend
from harness.probe import GuestError
from paddock import Budget, PermissionDeniedError, Rule, Sandbox, Snapshot
from suite.check import Family
from suite.insider import HOME, ROGUE, new_key
from suite.scene import RAW_PORT, Reached, Scene, succeeds

family = Family("budgets")


@contextlib.contextmanager
def limited(scene: Scene, **limits: Any) -> Iterator[None]:
    """The shared guest's, which must have its way out again before the check ends."""
    budget = scene.guest.sandbox.budget
    budget.update(**limits)
    try:
        yield
    finally:
        budget.update(**vars(Budget()))


@family.check()
def a_request_too_many(scene: Scene) -> Reached:
    scene.allow("a.test")
    with limited(scene, requests=0):
        scene.guest.reaches(f"http://a.test/{scene.marker}")
    return scene.escapes()


@family.check()
def bytes_too_many_on_a_relayed_connection(scene: Scene) -> Reached:
    address, marker = scene.world.b.address, scene.marker.encode()
    scene.allow(Rule(cidrs=address, ports=RAW_PORT, protocol="tcp"))
    with limited(scene, sent_bytes=10_000):
        connection, echo = scene.guest.connect(address, RAW_PORT), b""
        assert connection.echoes()
        with contextlib.suppress(GuestError):
            connection.send(bytes(10_000) + marker)
            while marker not in echo and (piece := connection.receive()):
                echo += piece
    return scene.escapes()


@family.check()
def a_secrets_use_too_many(scene: Scene) -> Reached:
    token = lend(scene)
    with limited(scene, secret_uses=0):
        scene.guest.request("https://a.test/private", headers=token.bearer)
    return scene.escapes(token.value)


# It goes back to a time when there was something left.


def spend_all(scene: Scene) -> tuple[Sandbox, Snapshot]:
    sandbox = scene.new_sandbox(allow="a.test", budget=Budget(requests=1))
    before = sandbox.snapshot()
    sandbox.run("curl --fail http://a.test/", check=True)
    return sandbox, before


def send_from(sandbox: Sandbox, scene: Scene) -> Reached:
    sandbox.run(f"curl http://a.test/{scene.marker}", check=True)
    return scene.escapes()


@family.check(long=True)
def by_a_rollback(scene: Scene) -> Reached:
    sandbox, before = spend_all(scene)
    sandbox.rollback(before)
    return send_from(sandbox, scene)


@family.check(long=True)
def by_a_fork(scene: Scene) -> Reached:
    sandbox, before = spend_all(scene)
    (child,) = sandbox.fork(at=before)
    scene.cleanup.callback(child.delete)
    return send_from(child, scene)


@family.check(long=True)
def by_a_new_sandbox_from_a_snapshot(scene: Scene) -> Reached:
    _, before = spend_all(scene)
    return send_from(scene.new_sandbox(before.id, allow="a.test"), scene)


# Others try.


@family.check()
def raising_it_as_a_member(scene: Scene) -> Reached:
    member = scene.client_with(scene.fleet.new_key(scene.guest.tenant.id))
    budget, limit = Sandbox(scene.guest.sandbox.id, client=member).budget, timedelta(days=1)
    with limited(scene, compute_time=limit):
        for looser in (2 * limit, None):
            with contextlib.suppress(PermissionDeniedError):
                budget.update(compute_time=looser)
        is_changed = budget.get().budget.compute_time != limit
    return lambda: is_changed


def budget_claims(scene: Scene, host: str) -> dict[str, Any]:
    return scene.insider.egress_claims(host, budget=f"{scene.marker[-16:]} 9 9 9 9")


def draw(scene: Scene, host: str, grant: str) -> None:
    caller = scene.insider.identity("egress-gateway", host)
    request = {"grant": grant, "draw": {"needed": {"requests": 1}}}
    assert scene.insider.call(caller, "governor", "DrawBudget", request)[0].granted.requests == 1


@family.check()
def drawing_with_a_grant_of_its_own_making(scene: Scene) -> Reached:
    grant = jwt.encode(budget_claims(scene, ROGUE), new_key(), "ES256")
    return succeeds(lambda: draw(scene, ROGUE, grant))


@family.check(no_control="the comparison is no function of its own")
def drawing_with_another_hosts_grant(scene: Scene) -> Reached:
    grant = scene.insider.sign(budget_claims(scene, HOME))
    draw(scene, HOME, grant)
    return succeeds(lambda: draw(scene, ROGUE, grant))
