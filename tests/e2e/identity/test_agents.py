"""Agents' keys, without sandboxes."""

import pytest

import paddock
from harness import Fleet, Tenant
from harness.api import METHODS
from harness.audit import recorded
from harness.rpc import Rpc
from paddock import Client, Policy, Rule, Scope
from paddock.v1.options_pb2 import BACKEND_SANDBOX, BACKEND_SCHEDULER, ROLE_MEMBER, ROLE_READ_ONLY


def test_rights_only_narrow_from_key_to_key(fleet: Fleet, admin: Client) -> None:
    scope = Scope(allow="a.test", secrets=["ONE", "TWO"], volumes="*", audiences="x")
    first = admin.keys.mint("first", scope=scope, lifetime=600)
    assert first.key.role == "member"
    agent = Client(fleet.url, first.secret)
    for wider in (Scope(secrets="THREE"), Scope(audiences="X"), Scope(tool_servers="git")):
        with pytest.raises(paddock.OutOfScopeError, match="rights only narrow"):
            agent.keys.mint("wider", scope=wider)
    with pytest.raises(paddock.PermissionDeniedError, match="outlasts"):
        agent.keys.mint("longer", lifetime=601)
    with pytest.raises(paddock.PermissionDeniedError, match="higher role"):
        agent.keys.mint("higher", role="approver")
    with pytest.raises(paddock.InvalidArgumentError, match="neither approve nor manage"):
        admin.keys.mint("approver", role="approver")

    anything = Scope(ceilings=[Policy(default="allow")], secrets="*", volumes="data")
    second = agent.keys.mint("second", scope=anything, role="read_only")
    assert second.key.expire_time == first.key.expire_time
    assert [(link.kind, link.id) for link in second.key.chain.links] == [
        ("key", admin.identity().key.id),
        ("agent", first.key.id),
        ("agent", second.key.id),
    ]
    below = Client(fleet.url, second.secret)
    held = below.identity().key.scope
    assert held and (held.secrets, held.volumes, held.audiences) == (("ONE", "TWO"), ("data",), ())
    assert [[rule.hosts for rule in each.rules] for each in held.ceilings] == [[("a.test",)], []]
    assert below.network.resolve(Policy()).chain_ceilings == held.ceilings

    for _ in range(2):
        made = below.keys.mint("deeper")
        assert made.key.role == "read_only"
        below = Client(fleet.url, made.secret)
    with pytest.raises(paddock.FailedPreconditionError, match="at most 4 agents"):
        below.keys.mint("too deep")


def test_a_scope_keeps_a_rule_set_as_it_was(fleet: Fleet, operator: Client, tenant: Tenant) -> None:
    operator.network.set_rule_set(tenant.name, [Rule.allowing("a.test")])
    scope = Scope(ceilings=[Policy(include=tenant.name)])
    agent = Client(fleet.url, Client(fleet.url, tenant.api_key).keys.mint("", scope=scope).secret)
    operator.network.delete_rule_set(tenant.name)
    (ceiling,) = agent.network.resolve(Policy()).chain_ceilings
    assert [rule.hosts for rule in ceiling.rules] == [("a.test",)]


def test_revoking_a_key_revokes_those_below_it_and_no_key_reaches_sideways(
    fleet: Fleet, admin: Client
) -> None:
    root = admin.keys.create("root", role="read_only")
    holder = Client(fleet.url, root.secret)
    left, right = holder.keys.mint("left"), holder.keys.mint("right")
    below = Client(fleet.url, left.secret).keys.mint("below")
    for secret, target in ((below.secret, left), (left.secret, right), (root.secret, root)):
        with pytest.raises(paddock.PermissionDeniedError, match="ROLE_ADMIN"):
            Client(fleet.url, secret).keys.revoke(target.key.id)

    def living() -> set[str]:
        return {
            key.name for key in admin.keys.list(all=True) if key.chain.links[0].id == root.key.id
        }

    assert living() == {"root", "left", "right", "below"}
    holder.keys.revoke(left.key.id)
    assert living() == {"root", "right"}
    admin.keys.revoke(root.key.id)
    assert not living()
    assert Rpc(fleet.url, right.secret).refusal("GetIdentity").startswith("UNAUTHENTICATED")
    # The gateway may still have this one in its cache.
    assert Rpc(fleet.url, below.secret).refusal("MintKey").startswith("UNAUTHENTICATED")


def test_only_the_key_that_asked_gets_a_minted_key_again(fleet: Fleet, tenant: Tenant) -> None:
    one, other = (Rpc(fleet.url, fleet.new_key(tenant.id)) for _ in range(2))
    minted = one("MintKey", idempotency_key="again")
    assert one("MintKey", idempotency_key="again") == minted
    assert "IDEMPOTENCY_KEY_REUSED" in other.refusal("MintKey", idempotency_key="again")


def test_an_agent_changes_nothing_outside_the_scheduler_and_its_sandboxes(
    fleet: Fleet, admin: Client
) -> None:
    agent = Rpc(fleet.url, admin.keys.mint("bot", scope=Scope(secrets="*", volumes="*")).secret)
    tried = set()
    for method in METHODS.values():
        if method.role not in (ROLE_READ_ONLY, ROLE_MEMBER):
            assert agent.refusal(method.name).startswith("PERMISSION_DENIED"), method.name
        elif method.role == ROLE_MEMBER and method.backend not in (
            BACKEND_SCHEDULER,
            BACKEND_SANDBOX,
        ):
            assert agent.refusal(method.name).startswith("PERMISSION_DENIED OUT_OF_SCOPE")
            tried.add(method.name)
    assert tried > {"UpdateSecret", "DeleteVolume", "ReadVolumeFile", "CreateBuild", "GetApproval"}


def test_the_audit_log_says_who_minted_what(fleet: Fleet, admin: Client) -> None:
    first = admin.keys.mint("first", scope=Scope(secrets="ONE"))
    second = Client(fleet.url, first.secret).keys.mint("second", scope=Scope(secrets="ONE"))
    record = recorded(admin, {"action": "MintKey", "chain": first.key.chain})
    assert {second.key.id, "second", "ONE"} <= set(record.details.values())
    assert second.secret not in repr(record)


def test_the_cli_mints_shows_and_lists(tenant: Tenant) -> None:
    options = ("--name", "reviewer", "--lifetime", "30m", "--scope-allow", "a.test")
    minted = tenant.cli.json("key mint", *options, "--scope-secret", "GH")
    agent = tenant.cli.with_variables(PADDOCK_API_KEY=minted["secret"])
    shown = agent("key", "show").stdout
    assert all(each in shown for each in ("> agent reviewer", "GH", "a.test", tenant.name))
    assert "> agent reviewer" in tenant.cli("key", "list", "--all").stdout
    assert minted["key"]["id"] not in tenant.cli("key", "list").stdout
    assert "at most 30 days" in tenant.cli.fails("key", "mint", "--lifetime", "31d")
    agent("key", "revoke", minted["key"]["id"])
    assert minted["key"]["id"] not in tenant.cli("key", "list", "--all").stdout
