"""Tenants, keys and roles, on every public RPC."""

import secrets
from datetime import datetime, timezone
from typing import Any

import grpc
import pytest

from harness import Fleet, Tenant, wait_until
from harness.api import METHODS
from harness.rpc import Rpc
from harness.world import World
from paddock import Client, InvalidArgumentError, PermissionDeniedError, Sandbox
from paddock.v1.options_pb2 import (
    ROLE_ADMIN,
    ROLE_APPROVER,
    ROLE_MEMBER,
    ROLE_OPERATOR,
    ROLE_READ_ONLY,
)

# These look among records, which outlast sandboxes.
RECORD_METHODS = {"ListEgressLog", "ListApprovals", "ListAuditRecords", "PurgeAuditRecords"}
SANDBOX_METHODS = [
    name
    for name, method in METHODS.items()
    if "sandbox_id" in method.descriptor.input_type.fields_by_name and name not in RECORD_METHODS
]
OPERATOR_METHODS = {"CreateTenant", "ListTenants", "DeleteTenant", "RotateMasterKey"}
OPERATOR_METHODS |= {"ListHosts", "ClearHostCache", "VerifySnapshots", "CollectSnapshots"}
OPERATOR_METHODS |= {"SetRuleSet", "DeleteRuleSet", "SetNetworkGrant", "UpdateQuota"}
OPERATOR_METHODS |= {"GetHost", "CordonHost", "UncordonHost", "DrainHost", "RemoveHost"}
OPERATOR_METHODS |= {"CreateJoinToken", "ListJoinTokens", "RevokeJoinToken"}
OPERATOR_METHODS |= {"SetProvider", "ListProviders", "DeleteProvider"}
ADMIN_METHODS = {"CreateKey", "ListKeys", "UpdateTenant", "ListUsage"}
ADMIN_METHODS |= {"SetCeiling", "RotateIssuerKey", "PurgeAuditRecords"}
ADMIN_METHODS |= {"SetApprovalWebhook", "ListApprovalWebhooks", "DeleteApprovalWebhook"}
ADMIN_METHODS |= {"SetToolServer", "RefreshToolServer", "DeleteToolServer"}
ADMIN_METHODS |= {"ConvertServerJson", "AcceptTools"}
APPROVER_METHODS = {"DecideApproval", "ExportAuditLog", "GetAuditCheckpoint"}
READ_ONLY_METHODS = {"GetIdentity", "GetSandbox", "ListSandboxes", "WatchEvents"}
READ_ONLY_METHODS |= {"GetSnapshot", "ListSnapshots", "GetVolume", "ListVolumes"}
READ_ONLY_METHODS |= {"GetSandboxPolicy", "ResolvePolicy", "ListRuleSets", "GetTenantNetwork"}
READ_ONLY_METHODS |= {"ListEgressLog", "GetSecret", "ListSecrets"}
READ_ONLY_METHODS |= {"GetBuild", "ListBuilds", "GetTemplate", "ListTemplates", "ListImages"}
READ_ONLY_METHODS |= {"ListSandboxMetrics", "BatchGetSandboxMetrics", "GetQuota"}
READ_ONLY_METHODS |= {"MintKey", "GetIssuer", "GetAuditKeys", "GetBudget", "ListEffects"}
READ_ONLY_METHODS |= {"GetToolServer", "ListToolServers", "ListTools", "SearchTools"}
# The least role does not do for these, unless the key has an owner, has minted one, or is a token.
OWNERS_METHODS = {"CreateSecret", "UpdateSecret", "DeleteSecret"}
HOLDERS_METHODS = {"RevokeKey", "SignIn"}


@pytest.fixture(scope="module")
def operator(fleet: Fleet) -> Rpc:
    return Rpc(fleet.url, fleet.api_key)


def key_of(fleet: Fleet, tenant: str, role: int) -> Rpc:
    created = Rpc(fleet.url, fleet.api_key)("CreateKey", tenant=tenant, role=role)
    return Rpc(fleet.url, created.secret)


def is_unauthenticated(api: Rpc) -> bool:
    try:
        api("ListSandboxes")
    except grpc.RpcError as error:
        return error.code() == grpc.StatusCode.UNAUTHENTICATED
    return False


def pages(api: Rpc, method: str, field: str, **fields: Any) -> list[Any]:
    items, token = [], ""
    while True:
        page = api(method, page_size=1, page_token=token, **fields)
        assert len(getattr(page, field)) == 1
        items += getattr(page, field)
        if not (token := page.next_page_token):
            return items


def test_even_to_an_operator_a_foreign_sandbox_is_like_one_that_never_was(
    fleet: Fleet, other_tenant: Tenant, sandbox: Sandbox
) -> None:
    stranger = key_of(fleet, other_tenant.id, ROLE_OPERATOR)
    assert sandbox.run("true").exit_code == 0  # the gateway now has its route cached
    assert {"DeleteSandbox", "StartProcess", "WriteFile", "WatchEvents"} <= set(SANDBOX_METHODS)
    unknown = "a" * len(sandbox.id)
    for method in SANDBOX_METHODS:
        refusal = stranger.refusal(method, sandbox_id=sandbox.id)
        assert refusal.startswith("NOT_FOUND SANDBOX_NOT_FOUND"), method
        assert refusal.replace(sandbox.id, unknown) == stranger.refusal(method, sandbox_id=unknown)
    assert sandbox.id not in [each.id for each in stranger("ListSandboxes").sandboxes]
    assert sandbox.info().state == "running"


def test_foreign_tenants_and_keys_are_not_found(
    fleet: Fleet, operator: Rpc, other_tenant: Tenant
) -> None:
    stranger = key_of(fleet, other_tenant.id, ROLE_ADMIN)
    ours = operator("GetIdentity")
    assert (ours.tenant.name, ours.key.role) == ("default", ROLE_OPERATOR)
    for tenant in (ours.tenant.id, ours.tenant.name):
        assert stranger.refusal("CreateKey", tenant=tenant).startswith("NOT_FOUND")
        assert stranger.refusal("UpdateTenant", tenant=tenant).startswith("NOT_FOUND")
        assert stranger.refusal("ListKeys", tenant=tenant).startswith("NOT_FOUND")
    assert stranger.refusal("RevokeKey", key_id=ours.key.id).startswith("NOT_FOUND")


def test_the_protos_give_each_call_the_role_that_is_listed_here() -> None:
    for role, listed in (
        (ROLE_READ_ONLY, READ_ONLY_METHODS | HOLDERS_METHODS),
        (ROLE_APPROVER, APPROVER_METHODS),
        (ROLE_ADMIN, ADMIN_METHODS),
        (ROLE_OPERATOR, OPERATOR_METHODS),
    ):
        assert {name for name, method in METHODS.items() if method.role == role} == listed


def test_every_call_needs_a_key_with_its_role(fleet: Fleet, other_tenant: Tenant) -> None:
    above_approvers = OPERATOR_METHODS | ADMIN_METHODS | OWNERS_METHODS | HOLDERS_METHODS
    for role, forbidden in (
        (ROLE_READ_ONLY, METHODS.keys() - READ_ONLY_METHODS),
        (ROLE_MEMBER, above_approvers | APPROVER_METHODS),
        (ROLE_APPROVER, above_approvers),
        (ROLE_ADMIN, OPERATOR_METHODS | {"SignIn"}),
    ):
        api = key_of(fleet, other_tenant.id, role)
        assert api("GetIdentity").key.role == role
        for method in forbidden:
            assert api.refusal(method).startswith("PERMISSION_DENIED"), method


def test_keys(fleet: Fleet, operator: Rpc) -> None:
    tenant = fleet.new_tenant("admin")
    admin = Rpc(fleet.url, tenant.api_key)
    made = admin("CreateKey", name="ci 'ключ'", idempotency_key="k")
    assert admin("CreateKey", name="ci 'ключ'", idempotency_key="k") == made
    assert (made.key.role, made.key.tenant_id) == (ROLE_MEMBER, tenant.id)
    assert made.secret.startswith(made.key.prefix)
    member = Rpc(fleet.url, made.secret)
    assert member("GetIdentity").key == made.key

    higher = operator("CreateKey", tenant=tenant.name, role=ROLE_OPERATOR, idempotency_key="k")
    assert pages(admin, "ListKeys", "keys")[1:] == [made.key, higher.key]
    assert admin.refusal("CreateKey", role=ROLE_OPERATOR).startswith("PERMISSION_DENIED")
    assert admin.refusal("RevokeKey", key_id=higher.key.id).startswith("PERMISSION_DENIED")
    Rpc(fleet.url, higher.secret)("CreateKey", role=ROLE_OPERATOR, idempotency_key="high")
    assert "REUSED" in admin.refusal("CreateKey", role=ROLE_OPERATOR, idempotency_key="high")

    admin("RevokeKey", key_id=made.key.id)
    assert made.key not in admin("ListKeys").keys
    wait_until(lambda: is_unauthenticated(member), "the gateway to drop the key")


def test_a_key_expires_and_makes_none_that_outlasts_it(fleet: Fleet, other_tenant: Tenant) -> None:
    options = ("--tenant", other_tenant.id, "--role", "admin", "--lifetime", "1h")
    client = Client(fleet.url, fleet.cli.json("key create", *options)["secret"])
    assert client.keys.create("heir").key.expire_time == client.identity().key.expire_time
    with pytest.raises(PermissionDeniedError, match="outlasts"):
        client.keys.create("longer", lifetime=3601)
    brief = client.keys.create("brief", lifetime=0.5)
    wait_until(lambda: is_unauthenticated(Rpc(fleet.url, brief.secret)), "the key to expire")
    assert brief.key.expire_time and brief.key.expire_time <= datetime.now(timezone.utc)
    assert brief.key in client.keys.list()


def test_an_owner_keeps_its_things_across_keys(fleet: Fleet, world: World) -> None:
    tenant = fleet.new_tenant("admin")
    admin = Client(fleet.url, tenant.api_key)
    keys = [admin.keys.create("", owner=name) for name in ("Ada@a.test", "ada@a.test", "bob")]
    ada, ada_later, bob = (Client(fleet.url, key.secret) for key in keys)
    assert ada.secrets.create("KEY", world.new_token(), "a.test").owner == "ada@a.test"
    for owner in ("", "bob"):
        with pytest.raises(PermissionDeniedError):
            ada.secrets.create("OTHER", "made-up", "a.test", owner=owner)

    hers = Sandbox.create(client=ada, allow="a.test", secrets="KEY", idempotency_key="k")
    with pytest.raises(InvalidArgumentError, match="another request"):
        Sandbox.create(client=bob, allow="a.test", secrets="KEY", idempotency_key="k")
    fetch = 'curl -so /dev/null -w %{http_code} -H "X-Api-Key: $KEY" https://a.test/private'
    assert Sandbox(hers.id, client=ada_later).run(fetch).stdout == "200"
    (child,) = Sandbox(hers.id, client=admin).fork()
    assert {each.id for each in bob.sandboxes.list(owner="ADA@a.test")} == {hers.id, child.id}
    assert not list(bob.sandboxes.list(owner="bob"))
    ada_later.secrets.delete("KEY")
    fleet.cli("tenant", "delete", tenant.id)


def test_the_database_holds_no_secret(fleet: Fleet, operator: Rpc) -> None:
    name, value = secrets.token_hex(8), secrets.token_hex(8)
    key = operator("CreateKey", name=name, idempotency_key=name)
    created = operator("CreateSandbox", env={"PASSWORD": value}, idempotency_key=value)
    operator("ConnectSandbox", sandbox_id=created.sandbox.id, idempotency_key=value + "2")
    operator("DeleteSandbox", sandbox_id=created.sandbox.id)
    dump = fleet.database("pg_dump")
    assert name in dump
    for secret in (fleet.api_key, key.secret, created.access_token, value):
        assert secret not in dump
        assert secret.encode().hex() not in dump


def test_tenants(fleet: Fleet, operator: Rpc) -> None:
    name = f"team-{secrets.token_hex(4)}"
    tenant = operator("CreateTenant", name=name, idempotency_key=name).tenant
    assert operator("CreateTenant", name=name, idempotency_key=name).tenant == tenant
    assert operator.refusal("CreateTenant", name=name).startswith("ALREADY_EXISTS")
    assert "lower-case letters" in operator.refusal("CreateTenant", name="My Team")
    names = [each.name for each in pages(operator, "ListTenants", "tenants")]
    assert names == sorted(names)
    assert {"default", name} <= set(names)

    theirs = key_of(fleet, name, ROLE_OPERATOR)
    for protected in (name, "default"):
        assert theirs.refusal("DeleteTenant", tenant=protected).startswith("FAILED_PRECONDITION")
    their_vmm = fleet.vmm_of(theirs("CreateSandbox").sandbox.id)

    Client().tenants.delete(name)
    wait_until(lambda: not their_vmm.lives, "the tenant's VM to end")
    wait_until(lambda: is_unauthenticated(theirs), "the gateway to drop the tenant's key")
    assert operator.refusal("DeleteTenant", tenant=tenant.id).startswith("NOT_FOUND")
