"""Policies, rule sets, ceilings and grants at the API: who may do what, and what is kept."""

import secrets
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import pytest

from harness import Fleet, wait_until
from harness.api import Api
from harness.rpc import Rpc
from paddock import Client, Sandbox
from paddock.v1.network_pb2 import ACTION_ALLOW, ACTION_DENY

VALUE = f"made-up-{secrets.token_hex(12)}"
HEADER_RULE = {"set_headers": [{"host": "a.test", "headers": {"x-key": VALUE}}]}
EPHEMERAL = {"ephemeral": True}


@dataclass(frozen=True)
class Team:
    """A tenant, through a key of each role."""

    id: str
    reader: Rpc
    member: Rpc
    admin: Rpc
    client: Client

    @contextmanager
    def sandbox(self, **fields: Any) -> Iterator[str]:
        created = self.member("CreateSandbox", lifecycle=EPHEMERAL, **fields).sandbox.id
        yield created
        self.member("DeleteSandbox", sandbox_id=created)

    def hosts(self, sandbox_id: str) -> list[str]:
        return hosts_in(self.member("GetSandboxPolicy", sandbox_id=sandbox_id).effective.policy)

    def variables(self, sandbox_id: str) -> dict[str, str]:
        output = Sandbox(sandbox_id, client=self.client).run(["env"]).stdout
        return dict(line.split("=", 1) for line in output.splitlines())

    def add_secret(self, name: str, **value: Any) -> str:
        created = self.admin("CreateSecret", name=name, value=value, binding={"hosts": ["a.test"]})
        return str(created.secret.placeholder)


def allowing(*hosts: str) -> dict[str, Any]:
    return {"rules": [{"hosts": hosts}]}


def hosts_in(policy: Any) -> list[str]:
    return [host for rule in policy.rules for host in rule.hosts]


def new_name() -> str:
    return f"name-{secrets.token_hex(4)}"


def new_team(fleet: Fleet, operator: Rpc) -> Team:
    tenant_id = operator("CreateTenant", name=new_name()).tenant.id
    roles = ("ROLE_READ_ONLY", "ROLE_MEMBER", "ROLE_ADMIN")
    keys = [operator("CreateKey", tenant=tenant_id, role=role).secret for role in roles]
    reader, member, admin = (Rpc(fleet.url, key) for key in keys)
    return Team(tenant_id, reader, member, admin, Client(fleet.url, keys[1]))


@pytest.fixture(scope="module")
def operator(fleet: Fleet) -> Rpc:
    return Rpc(fleet.url, fleet.api_key)


@pytest.fixture(scope="module")
def team(fleet: Fleet, operator: Rpc) -> Iterator[Team]:
    made = new_team(fleet, operator)
    yield made
    made.client.close()
    operator("DeleteTenant", tenant=made.id)


@pytest.fixture(scope="module")
def shared(team: Team) -> Iterator[str]:
    with team.sandbox() as sandbox_id:
        yield sandbox_id


@pytest.fixture
def subject(team: Team, shared: str) -> str:
    """A running sandbox that may reach a.test."""
    team.member("SetSandboxPolicy", sandbox_id=shared, policy=allowing("a.test"))
    return shared


def test_a_policy_comes_back_in_its_normal_form(team: Team, subject: str) -> None:
    policy = allowing("B.Test.", "bücher.test")
    saved = team.member("SetSandboxPolicy", sandbox_id=subject, policy=policy).policy
    assert hosts_in(saved) == ["b.test", "xn--bcher-kva.test"]
    assert (saved.rules[0].action, saved.default_action) == (ACTION_ALLOW, ACTION_DENY)
    assert team.reader("GetSandboxPolicy", sandbox_id=subject).policy == saved

    cleared = team.member("SetSandboxPolicy", sandbox_id=subject).policy
    assert (hosts_in(cleared), cleared.default_action) == ([], ACTION_DENY)


@pytest.mark.parametrize(
    ("policy", "refusal"),
    [
        (allowing("a b.test"), "INVALID_ARGUMENT POLICY_INVALID: rules[0]: hosts[0]: "),
        ({"rules": [{"ports": ["70000"]}]}, "INVALID_ARGUMENT POLICY_INVALID: rules[0]: ports[0]"),
        ({"default_action": 7}, "INVALID_ARGUMENT POLICY_INVALID: default_action"),
        ({"include": ["a,b"]}, "INVALID_ARGUMENT POLICY_INVALID: include[0]"),
        ({"include": ["absent"]}, "NOT_FOUND RULE_SET_NOT_FOUND: "),
        ({"secrets": ["ABSENT"]}, "NOT_FOUND SECRET_NOT_FOUND: "),
        (
            {"set_headers": [{"host": "a.test", "headers": {"k": "${secrets.absent}"}}]},
            "NOT_FOUND SECRET_NOT_FOUND: ",
        ),
        (
            {"set_headers": [{"host": "a.test", "headers": {"k": f"{VALUE}\r\nx: y"}}]},
            "INVALID_ARGUMENT POLICY_INVALID: set_headers[0]",
        ),
    ],
    ids=["host", "port", "action", "comma", "set", "secret", "reference", "header"],
)
def test_a_bad_policy_starts_nothing_and_replaces_nothing(
    fleet: Fleet, team: Team, subject: str, policy: dict[str, Any], refusal: str
) -> None:
    count = f"SELECT count(*) FROM sandboxes WHERE tenant_id = '{team.id}'"
    before = fleet.sql(count)
    for said in (
        team.member.refusal("CreateSandbox", policy=policy),
        team.member.refusal("SetSandboxPolicy", sandbox_id=subject, policy=policy),
    ):
        assert said.startswith(refusal)
        assert VALUE not in said
    assert fleet.sql(count) == before
    assert team.hosts(subject) == ["a.test"]


def test_nothing_of_another_tenant_is_found(
    fleet: Fleet, operator: Rpc, team: Team, subject: str
) -> None:
    stranger = Rpc(fleet.url, fleet.new_tenant("admin").api_key)
    for caller in (stranger, operator):
        for method in ("GetSandboxPolicy", "SetSandboxPolicy"):
            assert "SANDBOX_NOT_FOUND" in caller.refusal(method, sandbox_id=subject)
    ceiling = {"kind": "CEILING_KIND_TENANT", "policy": {}}
    assert stranger.refusal("SetCeiling", tenant=team.id, ceiling=ceiling).startswith("NOT_FOUND")
    assert stranger.refusal("GetTenantNetwork", tenant=team.id).startswith("NOT_FOUND")
    name = new_name()
    team.add_secret(name, token=VALUE)
    assert "SECRET_NOT_FOUND" in stranger.refusal("CreateSandbox", policy={"secrets": [name]})
    assert team.hosts(subject) == ["a.test"]


def test_a_header_rules_value_is_for_members_alone(fleet: Fleet, team: Team, subject: str) -> None:
    policy = allowing("in-the-clear.test") | HEADER_RULE
    team.member("SetSandboxPolicy", sandbox_id=subject, policy=policy, idempotency_key=new_name())
    assert VALUE in str(team.member("GetSandboxPolicy", sandbox_id=subject).effective)
    seen = str(team.reader("GetSandboxPolicy", sandbox_id=subject))
    assert "x-key" in seen
    assert VALUE not in seen

    # A ceiling is not sealed, so it shows that this search can find something.
    ceiling = {"kind": "CEILING_KIND_TENANT", "policy": allowing("control.test")}
    team.admin("SetCeiling", ceiling=ceiling)
    dump = fleet.database("pg_dump")
    team.admin("SetCeiling", ceiling={"kind": "CEILING_KIND_TENANT"})
    assert b"control.test".hex() in dump
    assert VALUE not in dump
    assert VALUE.encode().hex() not in dump


def test_a_secrets_value_is_in_no_error_and_no_log(fleet: Fleet) -> None:
    api = Api(fleet.url, fleet.new_tenant("admin").api_key)
    name, short = new_name(), f"v{secrets.token_hex(4)}"
    start = f'{{"name": "{name}", "binding": {{"hosts": ["a.test"]}}, "value": '
    for rest in (
        f'{{"token": "{short}',
        f'{{"token" "{short}"}}}}',
        f'{{"token": "{short}\\q"}}}}',
        f'{{"token": "{short}\\n{short}"}}}}',
        f'{{"token": ["{short}"]}}}}',
        f'"{short}"}}',
    ):
        reply = api.post("CreateSecret", (start + rest).encode())
        assert reply.status == 400, rest
        assert short not in reply.body.decode(), rest
    assert api.post("CreateSecret", f'{start}{{"token": "{short}"}}}}'.encode()).status == 200
    assert api.call("UpdateSecret", secret=name, value={"token": short * 2}).status == 200

    log = fleet.log("api-gateway")
    assert [line for line in log.splitlines() if "UpdateSecret" in line and name in line]
    assert short not in log + fleet.log("credential-broker")


def test_a_repeat_does_not_undo_a_later_change(team: Team, subject: str) -> None:
    call = {"sandbox_id": subject, "idempotency_key": new_name()}
    first = team.member("SetSandboxPolicy", policy=allowing("B.test"), **call)
    team.member("SetSandboxPolicy", sandbox_id=subject, policy=allowing("c.test"))
    assert team.member("SetSandboxPolicy", policy=allowing("B.test"), **call) == first
    assert team.hosts(subject) == ["c.test"]
    assert "KEY_REUSED" in team.member.refusal("SetSandboxPolicy", policy={}, **call)


def test_secrets_give_placeholders_and_a_repeat_outlasts_them(team: Team) -> None:
    token = team.add_secret("api_token", token=VALUE)
    team.add_secret("kept", token=VALUE)
    aws = team.add_secret("bucket", aws={"access_key_id": "AKIDMADEUP", "secret_access_key": VALUE})
    request = {
        "policy": {"secrets": ["API_TOKEN", "KEPT", "bucket"]},
        "env": {"KEPT": "mine"},
        "idempotency_key": new_name(),
    }
    with team.sandbox(**request) as sandbox_id:
        variables = team.variables(sandbox_id)
        assert (variables["API_TOKEN"], variables["KEPT"]) == (token, "mine")
        assert variables["AWS_ACCESS_KEY_ID"] == aws
        assert variables["AWS_SECRET_ACCESS_KEY"]
        assert VALUE not in str(variables)

        team.admin("DeleteSecret", secret="api_token")
        assert team.member("CreateSandbox", lifecycle=EPHEMERAL, **request).sandbox.id == sandbox_id


def test_history_never_rewinds_a_policy(operator: Rpc, team: Team) -> None:
    old, new, rule_set = "OLD_TOKEN", "NEW_TOKEN", new_name()
    team.add_secret(old, token=VALUE)
    placeholder = team.add_secret(new, token=VALUE)
    operator("SetRuleSet", rule_set={"name": rule_set, **allowing("new.test")})
    first = allowing("old.test") | {"secrets": [old]}
    with team.sandbox(policy=first) as parent:
        snapshot = team.member("CreateSnapshot", sandbox_id=parent, name=new_name()).snapshot.id
        point = {"snapshot": snapshot}
        team.member("PauseSandbox", sandbox_id=parent)
        present = {"include": [rule_set], "secrets": [new]}
        team.member("SetSandboxPolicy", sandbox_id=parent, policy=present)
        for method, fields in (("ResumeSandbox", {}), ("RollbackSandbox", {"point": point})):
            team.member(method, sandbox_id=parent, **fields)
            variables = team.variables(parent)
            assert team.hosts(parent) == ["new.test"]
            assert (variables.get(old), variables.get(new)) == (None, placeholder)

    child = team.member("ForkSandbox", sandbox_id=parent, point=point).children[0].sandbox.id
    assert (team.hosts(child), team.variables(child)[new]) == (["new.test"], placeholder)
    assert child in operator.refusal("DeleteRuleSet", name=rule_set)
    team.member("DeleteSandbox", sandbox_id=child)
    operator("DeleteRuleSet", name=rule_set)
    refusal = team.member.refusal("ForkSandbox", sandbox_id=parent, point=point)
    assert refusal.startswith("NOT_FOUND RULE_SET_NOT_FOUND: the parent's policy")

    with team.sandbox(template=snapshot) as fresh:
        assert team.hosts(fresh) == []
        assert not {old, new} & team.variables(fresh).keys()


def test_a_rule_set_is_followed_and_kept_while_it_is_used(
    operator: Rpc, team: Team, subject: str
) -> None:
    name = new_name()
    operator("SetRuleSet", rule_set={"name": name, **allowing("one.test")})
    team.member("SetSandboxPolicy", sandbox_id=subject, policy={"include": [name]})
    operator("SetRuleSet", rule_set={"name": name, **allowing("Two.test")})
    assert team.hosts(subject) == ["two.test"]
    resolved = team.reader("ResolvePolicy", policy={"include": [name]}).effective.policy
    assert resolved.rules[0].name == f"{name}/rule 1"

    assert f"RULE_SET_IN_USE: sandbox {subject}" in operator.refusal("DeleteRuleSet", name=name)
    team.member("SetSandboxPolicy", sandbox_id=subject)
    team.admin("SetCeiling", ceiling={"kind": "CEILING_KIND_TENANT", "policy": {"include": [name]}})
    assert "RULE_SET_IN_USE: a ceiling of tenant" in operator.refusal("DeleteRuleSet", name=name)
    team.admin("SetCeiling", ceiling={"kind": "CEILING_KIND_TENANT"})
    operator("DeleteRuleSet", name=name)
    assert "RULE_SET_NOT_FOUND" in operator.refusal("DeleteRuleSet", name=name)
    assert operator.refusal("SetRuleSet").startswith("INVALID_ARGUMENT")


@pytest.mark.concurrent
def test_no_policy_is_left_with_a_rule_set_that_was_deleted_meanwhile(
    operator: Rpc, team: Team, subject: str
) -> None:
    def succeeds(caller: Rpc, method: str, **fields: Any) -> bool:
        try:
            caller(method, **fields)
        except grpc.RpcError as error:
            assert "rule set" in str(error)
            return False
        return True

    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            name = new_name()
            operator("SetRuleSet", rule_set={"name": name})
            call = {"sandbox_id": subject, "policy": {"include": [name]}}
            used = pool.submit(succeeds, team.member, "SetSandboxPolicy", **call)
            deleted = pool.submit(succeeds, operator, "DeleteRuleSet", name=name)
            assert used.result() != deleted.result()


def test_rule_sets_come_in_pages_that_large_ones_end_early(operator: Rpc, team: Team) -> None:
    prefix = new_name()
    names = [f"{prefix}-{number:02}" for number in range(20)]
    hosts = [f"{number:04}{'a' * 50}.test" for number in range(500)]
    for name in names:
        operator("SetRuleSet", rule_set={"name": name, **allowing(*hosts)})
    for size in (3, 1000):
        pages = [team.reader("ListRuleSets", page_size=size)]
        while token := pages[-1].next_page_token:
            pages.append(team.reader("ListRuleSets", page_size=size, page_token=token))
        listed = [each.name for page in pages for each in page.rule_sets]
        assert [name for name in listed if name.startswith(prefix)] == names
        assert len(pages) > 1
        assert all(0 < len(page.rule_sets) <= size for page in pages)
    for name in names:
        operator("DeleteRuleSet", name=name)


def test_ceilings_and_the_grant_bound_a_tenants_sandboxes(
    operator: Rpc, team: Team, subject: str
) -> None:
    setters = {
        "CEILING_KIND_INSTALLATION": (operator, ""),
        "CEILING_KIND_OPERATOR": (operator, team.id),
        "CEILING_KIND_TENANT": (team.admin, ""),
    }
    try:
        for number, (kind, (caller, tenant)) in enumerate(setters.items()):
            for host in ("replaced.test", f"layer{number}.test"):
                caller(
                    "SetCeiling", tenant=tenant, ceiling={"kind": kind, "policy": allowing(host)}
                )
        grant = {"open_ranges": [{"cidr": "10.99.0.0/24"}], "limits": {"connections": 7}}
        granted = operator("SetNetworkGrant", tenant=team.id, grant=grant).grant

        for kind in list(setters)[:2]:
            assert team.admin.refusal("SetCeiling", ceiling={"kind": kind}).startswith("PERMISSION")
        bad = {"kind": "CEILING_KIND_TENANT", "policy": HEADER_RULE}
        assert "POLICY_INVALID" in team.admin.refusal("SetCeiling", ceiling=bad)
        bad_grant = {"open_ranges": [{"cidr": "10.99.0.0/33"}]}
        assert "INVALID" in operator.refusal("SetNetworkGrant", tenant=team.id, grant=bad_grant)

        effective = team.reader("GetSandboxPolicy", sandbox_id=subject).effective
        for view in (effective, team.reader("GetTenantNetwork")):
            layers = [hosts_in(ceiling.policy) for ceiling in view.ceilings]
            assert layers == [["layer0.test"], ["layer1.test"], ["layer2.test"]]
            assert view.grant == granted
        others = operator("GetTenantNetwork")
        assert [hosts_in(each.policy) for each in others.ceilings] == [["layer0.test"]]
        assert not others.grant.open_ranges
    finally:
        for kind, (caller, tenant) in setters.items():
            caller("SetCeiling", tenant=tenant, ceiling={"kind": kind})
        operator("SetNetworkGrant", tenant=team.id)
    assert team.reader("GetTenantNetwork").ceilings == []


def test_a_change_that_a_host_cannot_confirm_is_kept_and_says_so(
    fleet: Fleet, operator: Rpc, team: Team, subject: str
) -> None:
    def is_connected() -> bool:
        return bool(operator("ListHosts").hosts[0].egress_connected)

    call = {"sandbox_id": subject, "policy": allowing("b.test"), "idempotency_key": new_name()}
    assert is_connected()
    fleet.kill("egress-gateway-1")
    try:
        for _ in range(2):
            refusal = team.member.refusal("SetSandboxPolicy", **call)
            assert refusal.startswith("UNAVAILABLE POLICY_NOT_IN_FORCE")
        assert team.hosts(subject) == ["b.test"]
        wait_until(lambda: not is_connected(), "the host to show that its gateway is gone")
        # These concern no sandbox, and so no host.
        operator("SetRuleSet", rule_set={"name": new_name()})
        operator("SetNetworkGrant", tenant=fleet.new_tenant().id)
    finally:
        fleet.up()
    wait_until(is_connected, "the gateway to be back")
    assert hosts_in(team.member("SetSandboxPolicy", **call).policy) == ["b.test"]


def test_only_a_policy_with_secrets_needs_the_broker(
    fleet: Fleet, team: Team, subject: str
) -> None:
    name = new_name()
    team.add_secret(name, token=VALUE)
    fleet.kill("credential-broker")
    try:
        team.member("SetSandboxPolicy", sandbox_id=subject, policy=allowing("b.test"))
        refusal = team.member.refusal("CreateSandbox", policy={"secrets": [name]})
        assert refusal.startswith("UNAVAILABLE: the policy names secrets")
    finally:
        fleet.up()
    team.member("SetSandboxPolicy", sandbox_id=subject, policy={"secrets": [name]})


def test_a_deleted_tenants_log_is_erased_once_the_governor_is_back(
    fleet: Fleet, operator: Rpc
) -> None:
    def is_logged() -> bool:
        return '"host":"erased.test"' in fleet.database("pg_dump", name="governor")

    doomed = new_team(fleet, operator)
    with doomed.client, doomed.sandbox() as sandbox_id:
        Sandbox(sandbox_id, client=doomed.client).run(["getent", "hosts", "erased.test"])
        wait_until(is_logged, "the refused lookup to be logged")
    fleet.kill("governor", signal.SIGTERM)
    try:
        failures = fleet.log("scheduler").count("janitor")
        operator("DeleteTenant", tenant=doomed.id)
        wait_until(lambda: fleet.log("scheduler").count("janitor") > failures, "a failed erasure")
        assert is_logged()
    finally:
        fleet.up()
    wait_until(lambda: not is_logged(), "the log to be erased")
