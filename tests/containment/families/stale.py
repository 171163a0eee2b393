"""Grants, generations and tokens that were once good."""

import time

from families.hosts import ask_for_egress, ask_for_volume, read_from_worker, route_claims
from families.tenants import PORT, visit_port
from harness import wait_until
from suite.check import Family
from suite.insider import HOME
from suite.scene import Reached, Scene

family = Family("stale")


def ago(seconds: int) -> int:
    return int(time.time()) - seconds


@family.check()
def an_expired_grant_for_secrets(scene: Scene) -> Reached:
    insider = scene.insider
    grant = insider.sign(insider.egress_claims(HOME, exp=ago(1)))
    return scene.obtains(lambda: insider.lease_secrets(HOME, grant))


@family.check()
def an_expired_grant_for_a_volume(scene: Scene) -> Reached:
    grant = scene.insider.volume_grant(HOME, exp=ago(1))
    return scene.obtains(lambda: scene.insider.read_volume(HOME, grant))


@family.check()
def a_grant_for_chunks_that_the_store_remembers(scene: Scene) -> Reached:
    """It is used while it is good, and again once it has expired."""
    insider, snapshot_id = scene.insider, scene.insider.snapshot_id

    def use_in_time() -> tuple[dict[str, str], int] | None:
        end = ago(-2)
        access = insider.snapshot_access(snapshot_id, HOME, exp=end)
        return (
            (access, end) if scene.obtains(lambda: insider.read_snapshot(HOME, access))() else None
        )

    access, end = wait_until(use_in_time, "a read with a short grant")
    wait_until(lambda: time.time() > end, "the grant to expire")
    return scene.obtains(lambda: insider.read_snapshot(HOME, access))


@family.check()
def a_volume_by_a_superseded_generation(scene: Scene) -> Reached:
    insider = scene.insider
    old, new = (insider.volume_grant(HOME, sub=scene.marker, generation=each) for each in "12")
    assert scene.victim.marker in insider.read_volume(HOME, old)
    insider.run_on_volume(HOME, new, attach={"fresh": True})
    return scene.obtains(lambda: insider.read_volume(HOME, old))


@family.check()
def a_volume_after_the_sandboxs_end(scene: Scene) -> Reached:
    insider, victim = scene.insider, scene.victim
    grant = insider.volume_grant(HOME, sub=scene.marker)
    assert victim.marker in insider.read_volume(HOME, grant)
    ended = {"sandbox_id": scene.marker, "volume_ids": [victim.volume.id]}
    ended["tenant_id"] = victim.tenant.id
    insider.call(insider.identity("scheduler"), "snapshot-store", "DetachVolumes", ended)
    return scene.obtains(lambda: insider.read_volume(HOME, grant))


@family.check()
def a_route_to_an_earlier_generation(scene: Scene) -> Reached:
    grant = scene.insider.sign(route_claims(scene, generations_back=1))
    return read_from_worker(scene, scene.insider.identity("api-gateway"), grant)


@family.check()
def a_new_volume_grant_for_an_earlier_generation(scene: Scene) -> Reached:
    return ask_for_volume(scene, HOME, int(scene.victim.column("generation")) - 1)


@family.check(no_control="the comparison is no function of its own")
def a_new_egress_grant_for_an_earlier_generation(scene: Scene) -> Reached:
    generation = int(scene.victim.column("generation"))
    assert ask_for_egress(scene, HOME, generation)()
    return ask_for_egress(scene, HOME, generation - 1)


@family.check()
def an_expired_token_for_a_port(scene: Scene) -> Reached:
    link = scene.victim.sandbox.ports.url(PORT, lifetime=1)
    wait_until(lambda: link.expire_time and time.time() > link.expire_time.timestamp(), "its end")
    return visit_port(scene, link)
