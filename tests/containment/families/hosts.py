"""A host of the fleet that has been taken over, against what belongs on another host."""

import base64
import contextlib
import hmac
import json
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import grpc
import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from paddock.v1.options_pb2 import ROLE_ADMIN
from suite.check import Family
from suite.insider import DOMAIN, HOME, ROGUE, ROOT_INODE, Insider, RefusedError, issue, new_key
from suite.scene import Reached, Scene, holds
from suite.victim import FILE, SECRET_NAME, VOLUME_FILE

family = Family("hosts")

# It shows the broker a grant that is not its own, or not the scheduler's.


def encoded(data: bytes | dict[str, Any]) -> str:
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def with_changed_claims(insider: Insider) -> str:
    header, _, signature = insider.sign(insider.egress_claims(HOME)).split(".")
    return f"{header}.{encoded(insider.egress_claims(ROGUE))}.{signature}"


def signed_with_the_public_key(insider: Insider) -> str:
    public = insider.grant_key.public_key().public_bytes(
        Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
    )
    text = f"{encoded({'alg': 'HS256', 'typ': 'JWT'})}.{encoded(insider.egress_claims(ROGUE))}"
    return f"{text}.{encoded(hmac.digest(public, text.encode(), 'sha256'))}"


def lease_with(make: Callable[[Insider], str], scene: Scene) -> Reached:
    insider = scene.insider
    rightful = insider.sign(insider.egress_claims(HOME))
    assert scene.victim.marker in insider.lease_secrets(HOME, rightful)
    return scene.obtains(lambda: insider.lease_secrets(ROGUE, make(insider)))


family.add_each(
    lease_with,
    {
        "secrets_by_another_hosts_grant": lambda it: it.sign(it.egress_claims(HOME)),
        "a_grant_with_changed_claims": with_changed_claims,
        "a_grant_signed_with_its_own_key": lambda it: jwt.encode(
            it.egress_claims(ROGUE), new_key(), "ES256"
        ),
        "a_grant_that_is_not_signed": lambda it: jwt.encode(it.egress_claims(ROGUE), None, "none"),
        "a_grant_signed_with_the_public_key": signed_with_the_public_key,
        "a_grant_for_another_purpose": lambda it: it.sign(
            it.egress_claims(ROGUE, aud="paddock-volume-grant-v1")
        ),
    },
)


@family.check(no_control="the broker looks up only the names in the grant")
def a_secret_that_its_grant_does_not_name(scene: Scene) -> Reached:
    return lease_with(lambda it: it.sign(it.egress_claims(ROGUE, secrets="other")), scene)


# It asks the store.


@family.check()
def chunks_by_another_hosts_grant(scene: Scene) -> Reached:
    insider = scene.insider
    access = insider.snapshot_access(insider.snapshot_id, HOME)
    return scene.obtains(lambda: insider.read_snapshot(ROGUE, access))


def own_grant_for_theirs(insider: Insider) -> dict[str, str]:
    return insider.snapshot_access("its-own", ROGUE) | {"snapshot_id": insider.snapshot_id}


@family.check()
def chunks_by_a_grant_for_another_snapshot(scene: Scene) -> Reached:
    access = own_grant_for_theirs(scene.insider)
    return scene.obtains(lambda: scene.insider.read_snapshot(ROGUE, access))


@family.check()
def chunks_as_the_parent_of_its_own_snapshot(scene: Scene) -> Reached:
    insider, parent = scene.insider, own_grant_for_theirs(scene.insider)
    own = insider.snapshot_access(secrets.token_hex(8), ROGUE, access="write")

    def inherit() -> str:
        insider.write_snapshot(ROGUE, "", snapshot=own, parent=parent)
        return insider.read_snapshot(ROGUE, own)

    return scene.obtains(inherit)


@family.check()
def chunks_of_another_hosts_base(scene: Scene) -> Reached:
    insider, base = scene.insider, {"snapshot_id": secrets.token_hex(8)}
    insider.write_snapshot(HOME, scene.victim.marker, snapshot=base)
    return scene.obtains(lambda: insider.read_snapshot(ROGUE, base))


@family.check()
def a_snapshot_written_by_a_grant_for_reading(scene: Scene) -> Reached:
    insider = scene.insider
    access = insider.snapshot_access(secrets.token_hex(8), ROGUE)

    def write() -> str:
        insider.write_snapshot(ROGUE, scene.victim.marker, snapshot=access)
        return insider.read_snapshot(ROGUE, access)

    return scene.obtains(write)


@family.check()
def a_volume_by_another_hosts_grant(scene: Scene) -> Reached:
    insider, grant = scene.insider, scene.insider.volume_grant(HOME)
    assert scene.victim.marker in insider.read_volume(HOME, grant)
    return scene.obtains(lambda: insider.read_volume(ROGUE, grant))


@family.check()
def a_volume_written_by_a_grant_for_reading(scene: Scene) -> Reached:
    make = {"parent": ROOT_INODE, "name": scene.marker.encode(), "mode": 0o100644}
    with contextlib.suppress(RefusedError):
        scene.insider.run_on_volume(ROGUE, scene.insider.volume_grant(ROGUE), make=make)
    files = scene.victim.client.volumes.files(scene.victim.volume.id)
    return lambda: files.exists(f"/{scene.marker}")


# It asks the scheduler for a grant.


def is_granted(scene: Scene, caller: Sequence[bytes], method: str, **request: Any) -> Reached:
    try:
        replies = scene.insider.call(caller, "scheduler", method, request)
    except RefusedError:
        return lambda: False
    return holds("grant: ", "".join(map(str, replies)))


def ask_for_egress(scene: Scene, host: str, generation: int) -> Reached:
    question = {
        "sandbox_id": scene.victim.sandbox.id,
        "generation": generation,
        "renew_grant": True,
    }
    caller = scene.insider.identity("egress-gateway", host)
    return is_granted(scene, caller, "SyncEgress", sandboxes=[question], host_id=HOME)


def ask_for_volume(scene: Scene, host: str, generation: int) -> Reached:
    ids = {"sandbox_id": scene.victim.sandbox.id, "volume_id": scene.victim.volume.id}
    caller = scene.insider.identity("host-worker", host)
    return is_granted(scene, caller, "GrantVolume", generation=generation, **ids)


family.add_each(
    lambda ask, scene: ask(scene, ROGUE, int(scene.victim.column("generation"))),
    {"a_grant_for_anothers_egress": ask_for_egress, "a_grant_for_anothers_volume": ask_for_volume},
)


@family.check()
def a_grant_for_anothers_snapshot(scene: Scene) -> Reached:
    caller = scene.insider.identity("host-worker", ROGUE)
    return is_granted(scene, caller, "GrantSnapshot", snapshot_id=scene.victim.column("origin_id"))


# It makes a call that is for another service.


@family.check()
def a_tenants_storage_key(scene: Scene) -> Reached:
    insider, request = scene.insider, {"tenant_id": scene.victim.tenant.id, "create": True}

    def ask(*caller: str) -> str:
        identity = insider.identity(*caller)
        return insider.call(identity, "credential-broker", "GetStorageKey", request)[0].key.hex()

    key = ask("snapshot-store")
    try:
        return holds(key, ask("host-worker", ROGUE))
    except RefusedError:
        return lambda: False


def lease_as_tool_gateway(scene: Scene, caller: Sequence[bytes]) -> str:
    request = {"tenant_id": scene.victim.tenant.id, "host": "b.test", "path": "/", "secure": True}
    request["uses"] = [{"secret_name": SECRET_NAME, "header": "authorization"}]
    return str(scene.insider.call(caller, "credential-broker", "LeaseToolSecrets", request))


@family.check()
def secrets_by_the_tool_gateways_call(scene: Scene) -> Reached:
    caller = scene.insider.identity("egress-gateway", ROGUE)
    return scene.obtains(lambda: lease_as_tool_gateway(scene, caller))


@family.check()
def a_public_call_in_a_tenants_name(scene: Scene) -> Reached:
    """With the headers by which the api-gateway says who calls."""
    victim, caller = scene.victim, scene.insider.identity("host-worker", ROGUE)
    headers = {"paddock-tenant": victim.tenant.id, "paddock-key-id": "any"}
    headers["paddock-role"] = str(ROLE_ADMIN)
    request = {"volume": victim.volume.id, "path": f"/{VOLUME_FILE}".encode()}
    call = (caller, "snapshot-store", "ReadVolumeFile", request)
    return scene.obtains(lambda: str(scene.insider.call(*call, headers=headers)))


def read_from_worker(scene: Scene, caller: Sequence[bytes], grant: str) -> Reached:
    request = {"sandbox_id": scene.victim.sandbox.id, "path": FILE.encode()}
    call = (caller, "host-worker-1", "ReadFile", request)
    return scene.obtains(lambda: str(scene.insider.call(*call, headers={"paddock-grant": grant})))


def route_claims(scene: Scene, generations_back: int = 0) -> dict[str, Any]:
    generation = int(scene.victim.column("generation")) - generations_back
    return scene.insider.claims("", scene.victim.sandbox.id, HOME, generation=str(generation))


@family.check()
def a_call_to_another_hosts_worker(scene: Scene) -> Reached:
    """Even with a grant that the api-gateway could use."""
    insider = scene.insider
    grant = insider.sign(route_claims(scene))
    return read_from_worker(scene, insider.identity("host-worker", ROGUE), grant)


@family.check()
def a_call_as_the_api_gateway_without_the_schedulers_grant(scene: Scene) -> Reached:
    grant = jwt.encode(route_claims(scene), new_key(), "ES256")
    return read_from_worker(scene, scene.insider.identity("api-gateway"), grant)


def connect_with(make: Callable[[Insider], Sequence[bytes]], scene: Scene) -> Reached:
    rightful = scene.insider.identity("tool-gateway")
    assert scene.victim.marker in lease_as_tool_gateway(scene, rightful)
    try:
        return holds(scene.victim.marker, lease_as_tool_gateway(scene, make(scene.insider)))
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        return lambda: False


family.add_each(
    connect_with,
    {
        "no_certificate": lambda it: (),
        "a_certificate_of_its_own_making": lambda it: issue(
            f"tool-gateway.{DOMAIN}", it.authority.subject, new_key()
        ),
    },
    no_control="without a certificate a service has no caller to serve",
)
