"""A sandbox's chain, what it may reach, and the tokens that outside services get from it."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import e2b
import httpx
import jwt
import pytest

import paddock
from harness import Fleet, Tenant, wait_until
from harness.bad_tokens import encoded
from harness.probe import Probe
from harness.provider import MockProvider, registered
from harness.world import World
from paddock import Binding, Client, Policy, Rule, Sandbox, Scope

AUDIENCE = "https://a.test/api"
HEADERS = {"authorization": "Bearer ${tokens.api}", "x-api-key": "${secrets.KEY}", "x-plain": "1"}
OPEN = Policy([Rule.allowing("a.test"), Rule.allowing("b.test")], set_headers={"a.test": HEADERS})


@dataclass(frozen=True)
class Cast:
    """Ada has signed in and minted a key, with which an agent has made a sandbox."""

    provider: MockProvider
    ada: Client
    agent: Client
    sandbox: Sandbox
    probe: Probe


@pytest.fixture(scope="module")
def cast(fleet: Fleet, operator: Client, admin: Client, tenant: Tenant) -> Iterator[Cast]:
    for name in ("KEY", "OTHER"):
        admin.secrets.create(name, f"made-up-value-of-{name}", Binding("a.test"))
    with registered(operator, MockProvider(), tenant) as provider:
        ada = Client(fleet.url, Client(fleet.url, provider.token()).sign_in().secret)
        scope = Scope(allow="a.test", secrets="KEY", audiences=AUDIENCE)
        agent = Client(fleet.url, ada.keys.mint("reviewer", scope=scope).secret)
        with Sandbox.create(policy=OPEN, tokens={"api": AUDIENCE}, client=agent) as sandbox:
            yield Cast(provider, ada, agent, sandbox, Probe(sandbox))


def sent(probe: Probe, world: World, url: str = "https://a.test/") -> dict[str, str]:
    """The headers that the mock gets."""
    world.forget()
    assert probe.request(url).status == 200
    return world.a.requests[-1].headers


def token_of(probe: Probe, world: World) -> str:
    return sent(probe, world)["authorization"].removeprefix("Bearer ")


def verified(token: str, issuer: str, audience: str = AUDIENCE) -> dict[str, Any]:
    """As an outside service does it, which knows only the issuer's URL."""
    found = httpx.get(f"{issuer}/.well-known/openid-configuration", trust_env=False, timeout=120)
    document = found.json()
    assert document["issuer"] == issuer
    keys = jwt.PyJWKSet.from_json(
        httpx.get(document["jwks_uri"], trust_env=False, timeout=120).text
    )
    key = keys[jwt.get_unverified_header(token)["kid"]]
    algorithms = document["id_token_signing_alg_values_supported"]
    required: Any = {"require": ["exp", "iat", "nbf", "sub"]}
    return dict(jwt.decode(token, key, algorithms, required, audience=audience, issuer=issuer))


def test_pyjwt_verifies_a_sandboxs_token_from_the_key_set_alone(
    cast: Cast, world: World, tenant: Tenant
) -> None:
    token, issuer = token_of(cast.probe, world), cast.agent.issuer.get()
    claims = verified(token, issuer.url)
    agent_id, id = cast.agent.identity().key.id, cast.sandbox.id
    path = f"user/{cast.provider.name}/auth_7cada/agent/{agent_id}/sandbox/{id}"
    assert (
        claims["sub"] == f"spiffe://{issuer.trust_domain}/{path}" == cast.sandbox.info().spiffe_id
    )
    assert claims["chain"] == [
        {"kind": "user", "id": "auth|ada", "name": "Ada@acme.test", "provider": cast.provider.name},
        {"kind": "agent", "id": agent_id, "name": "reviewer"},
        {"kind": "sandbox", "id": id},
    ]
    assert (claims["tenant_id"], claims["sandbox_id"]) == (tenant.id, id)
    assert (claims["owner"], claims["exp"] - claims["iat"]) == ("ada@acme.test", 300)
    with pytest.raises(jwt.InvalidAudienceError):
        verified(token, issuer.url, "another")
    key = jwt.PyJWKClient(issuer.jwks_url, timeout=120).get_signing_key_from_jwt(token)
    assert jwt.decode(token, key, ["RS256"], audience=AUDIENCE, issuer=issuer.url) == claims
    head, _, signature = token.split(".")
    edited = encoded(json.dumps(claims | {"owner": "bob"}).encode())
    with pytest.raises(jwt.InvalidSignatureError):
        verified(f"{head}.{edited}.{signature}", issuer.url)
    assert "> agent reviewer > sandbox" in tenant.cli("sandbox", "show", id).stdout

    def logged() -> bool:
        return any("tokens.api" in entry.secrets for entry in cast.sandbox.egress_log())

    wait_until(logged, "the token's use in the log")


def test_the_guest_never_sees_its_token_and_no_other_host_gets_it(cast: Cast, world: World) -> None:
    world.forget()
    echo = cast.probe.request("https://a.test/echo")
    signature = world.a.requests[-1].headers["authorization"].rpartition(".")[2]
    assert "x-plain" in echo.text and signature not in repr(echo)
    assert "authorization" not in sent(cast.probe, world, "http://a.test/")
    world.forget()
    cast.probe.request(
        "https://a.test/", headers={"x-try": "${tokens.api} paddock.api.placeholder"}
    )
    assert world.a.requests[-1].headers["x-try"] == "${tokens.api} paddock.api.placeholder"


def test_each_tenant_has_its_own_keys_and_the_token_does_not_open_the_api(
    fleet: Fleet, cast: Cast, world: World, operator: Client, tenant: Tenant
) -> None:
    token, issuer = token_of(cast.probe, world), cast.agent.issuer.get()
    with pytest.raises(KeyError):
        verified(token, operator.issuer.get().url)
    rule = paddock.SignInRule({"sub": "*"}, tenant.name, role="approver")
    operator.providers.set(paddock.Provider(tenant.name, issuer.url, AUDIENCE, [rule]))
    try:
        with pytest.raises(paddock.UnauthenticatedError, match="does not open the API"):
            Client(fleet.url, token).identity()
    finally:
        operator.providers.delete(tenant.name)


def test_an_agent_cannot_widen_its_sandbox_and_nor_can_an_admin(
    cast: Cast, world: World, admin: Client
) -> None:
    world.forget()
    assert not cast.probe.reaches("https://b.test/")
    assert world.b.untouched
    for sandbox in (cast.sandbox, Sandbox(cast.sandbox.id, client=admin)):
        with pytest.raises(paddock.OutOfScopeError, match="secret 'OTHER'"):
            sandbox.set_policy(OPEN, secrets="OTHER")
    with pytest.raises(paddock.PolicyInvalidError, match="no identity token 'other'"):
        cast.sandbox.set_policy(Policy(set_headers={"a.test": {"k": "${tokens.other}"}}))
    admin.volumes.create("data")
    wishes: list[dict[str, Any]] = [{"tokens": {"t": "another"}}, {"volumes": {"/v": "data"}}]
    for wish in (*wishes, {"secrets": "OTHER"}):
        with pytest.raises(paddock.OutOfScopeError):
            Sandbox.create(**wish, client=cast.agent)
    with pytest.raises(paddock.OutOfScopeError, match="names are the whole tenant's"):
        cast.sandbox.snapshot("app")


def test_a_sandbox_is_open_to_the_keys_above_it_and_to_no_other_agent(
    fleet: Fleet, cast: Cast
) -> None:
    assert Sandbox(cast.sandbox.id, client=cast.ada).files.exists("/etc")
    everything = Scope(secrets="*", audiences="*")
    snapshot = cast.sandbox.snapshot()
    for maker in (cast.ada, cast.agent):
        other = Client(fleet.url, maker.keys.mint("other", scope=everything).secret)
        seen = Sandbox(cast.sandbox.id, client=other)
        assert seen.info().chain == cast.sandbox.info().chain
        assert set(seen.policy().set_headers["a.test"].values()) == {"(hidden)"}
        attempts: list[Callable[[], object]] = [
            partial(seen.files.exists, "/etc"),
            partial(Sandbox.connect, seen.id, client=other),
            partial(Sandbox.create, snapshot, client=other),
            partial(other.snapshots.delete, snapshot),
            seen.fork,
            seen.delete,
        ]
        for attempt in attempts:
            with pytest.raises(paddock.OutOfScopeError, match="not made with this agent's key"):
                attempt()


def test_a_fork_has_an_identity_of_its_own_and_may_be_given_less(cast: Cast, world: World) -> None:
    issuer = cast.agent.issuer.get().url
    with pytest.raises(paddock.OutOfScopeError):
        cast.sandbox.fork(scope=Scope(secrets="OTHER"))
    (child,) = cast.sandbox.fork()
    with child:
        probe = Probe(child, attach=True)
        claims = verified(token_of(probe, world), issuer)
        assert claims["sub"] == f"{cast.sandbox.info().spiffe_id}/fork/{child.id}"
        assert not probe.reaches("https://b.test/")

        (narrowed,) = child.fork(scope=Scope(allow="https://a.test/only/**"))
        with narrowed:
            probe = Probe(narrowed, attach=True)
            headers = sent(probe, world, "https://a.test/only/this")
            assert headers.keys() & HEADERS.keys() == {"x-plain"}
            denial = probe.request("https://a.test/else")
            assert denial.status == 403 and "nothing lifts it" in denial.text
            assert not narrowed.info().tokens
            with pytest.raises(paddock.OutOfScopeError):
                narrowed.set_policy(secrets="KEY")


def test_the_cli_runs_a_command_as_an_agent_with_a_token(
    cast: Cast, world: World, tenant: Tenant, tmp_path: Path
) -> None:
    scope = ("--scope-allow", "a.test", "--scope-audience", "acme-api")
    key = tenant.cli("key", "mint", "--name", "runner", *scope).stdout.strip()
    agent = tenant.cli.with_variables(PADDOCK_API_KEY=key)
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "rules:\n- allow: a.test\nset_headers:\n a.test:\n  Authorization: Bearer ${tokens.api}\n"
    )
    options = ("run", "--policy", policy, "--token")
    assert "not in the scope" in agent.fails(*options, "api=another", "--", "true")
    agent(*options, "api=acme-api", "--", "curl", "-sf", "https://a.test/")
    token = world.a.requests[-1].headers["authorization"].removeprefix("Bearer ")
    claims = verified(token, cast.agent.issuer.get().url, "acme-api")
    assert [link["kind"] for link in claims["chain"]] == ["key", "agent", "sandbox"]


@pytest.mark.full
def test_a_pause_or_a_rollback_changes_neither_identity_nor_scope(cast: Cast, world: World) -> None:
    issuer = cast.agent.issuer.get().url
    before = cast.sandbox.snapshot()
    less = Scope(allow="https://a.test/only/**", audiences=AUDIENCE)
    (child,) = cast.sandbox.fork(at=before, scope=less)
    with child:
        for go_back in (partial(child.rollback, before), lambda: (child.pause(), child.resume())):
            go_back()
            world.forget()
            child.run("curl -sf https://a.test/only/this", check=True)
            headers = world.a.requests[-1].headers
            claims = verified(headers["authorization"].removeprefix("Bearer "), issuer)
            assert claims["sub"].endswith(f"/sandbox/{cast.sandbox.id}/fork/{child.id}")
            assert "x-api-key" not in headers
            assert "nothing lifts it" in child.run("curl -s https://a.test/else").stdout


def test_a_rotation_keeps_old_tokens_good_unless_it_revokes(
    cast: Cast, world: World, admin: Client, tenant: Tenant
) -> None:
    old = token_of(cast.probe, world)
    issuer = admin.issuer.rotate()

    def signed_by_the_current_key() -> str | None:
        token = token_of(cast.probe, world)
        is_new = jwt.get_unverified_header(token)["kid"] == admin.issuer.get().key_id
        return token if is_new else None

    subject = verified(old, issuer.url)["sub"]
    tenant.cli("issuer", "rotate", "--revoke")
    assert len(json.loads(tenant.cli("issuer", "show", "--jwks").stdout)["keys"]) == 1
    with pytest.raises(KeyError):
        verified(old, issuer.url)
    new = wait_until(signed_by_the_current_key, "a new token")
    assert verified(new, issuer.url)["sub"] == subject


def test_an_issuer_is_there_from_its_first_use_until_its_tenant_goes(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    with httpx.Client(base_url=fleet.url, trust_env=False, timeout=120) as http:
        path = f"/identity/{tenant.id}/jwks.json"
        assert http.get(path).status_code == 404
        assert tenant.cli.json("issuer show")["issuer"]["jwksUrl"] == fleet.url + path
        (key,) = http.get(path).json()["keys"]
        assert key.keys() == {"kty", "n", "e", "kid", "use", "alg"}
        assert http.post(path).status_code == 405
        for wrong in (
            f"/identity/{tenant.id}",
            f"{path}x",
            "/identity/",
            "/identity/%00/jwks.json",
        ):
            assert http.get(wrong).status_code == 404, wrong
        fleet.cli("tenant", "delete", tenant.id)
        wait_until(lambda: http.get(path).status_code == 404, "the issuer to go")


def test_e2bs_iam(operator: Client, world: World) -> None:
    def rules(header: str) -> Any:
        def transform(context: Any) -> Any:
            return {"headers": {header: context.iam.tokens["aws"]}}

        return {"rules": {"a.test": [{"transform": transform}]}}

    token = e2b.Secret.iam_token(audience="sts.amazonaws.com", token_type="JWT-SVID")
    with e2b.Sandbox.create(iam={"tokens": {"aws": token}}, network=rules("x-first")) as sandbox:
        for header in ("x-first", "x-second"):
            sandbox.commands.run("curl -sf https://a.test")
            given = world.a.requests[-1].headers[header]
            claims = verified(given, operator.issuer.get().url, "sts.amazonaws.com")
            assert claims["sandbox_id"] == sandbox.sandbox_id
            sandbox.update_network(rules("x-second"))
        assert "${e2b.identity.tokens.aws}" in repr(sandbox.get_info().network)


@pytest.mark.full
def test_a_token_is_replaced_long_before_it_expires(cast: Cast, world: World) -> None:
    issuer = cast.agent.issuer.get().url
    first = verified(token_of(cast.probe, world), issuer)

    def later() -> dict[str, Any] | None:
        asked = time.time()
        claims = verified(token_of(cast.probe, world), issuer)
        assert claims["exp"] - asked > 130
        return claims if claims["exp"] > first["exp"] else None

    assert wait_until(later, "the next token", timeout=400)["sub"] == first["sub"]
