"""A provider's tokens at the API's door."""

import ipaddress
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import Encoding

import paddock
from harness import Cli, Fleet, Tenant, wait_until
from harness.bad_tokens import bad_tokens
from harness.provider import AUDIENCE, USER_CODE, MockProvider, SigningKey, registered
from harness.rpc import Rpc
from paddock import Client, Link, Provider, SignInRule

DISCOVERY = "/.well-known/openid-configuration"


def identity(fleet: Fleet, secret: str) -> paddock.Identity:
    with Client(fleet.url, secret, retry_for=0) as client:
        return client.identity()


def opens(fleet: Fleet, secret: str) -> bool:
    try:
        identity(fleet, secret)
    except paddock.UnauthenticatedError:
        return False
    return True


def test_a_bad_token_is_refused_with_the_cause(
    fleet: Fleet, operator: Client, tenant: Tenant
) -> None:
    with (
        registered(operator, MockProvider("RS256"), tenant) as provider,
        httpx.Client(base_url=fleet.url, trust_env=False, timeout=120) as http,
    ):

        def by_http(token: str) -> list[httpx.Response]:
            bearer = {"authorization": f"Bearer {token}"}
            return [
                http.post("/paddock.v1.IdentityService/GetIdentity", json={}, headers=bearer),
                http.post("/paddock.v1.IdentityService/SignIn", json={}, headers=bearer),
                http.get("/v2/sandboxes", headers={"x-api-key": token}),
            ]

        assert [reply.status_code for reply in by_http(provider.token())] == [200] * 3
        for case, (token, words) in bad_tokens(provider).items():
            for reply in by_http(token):
                assert (reply.status_code, words in reply.text) == (401, True), (case, reply.text)
            for method, fields in (("SignIn", {}), ("ListProcesses", {"sandbox_id": "any"})):
                refusal = Rpc(fleet.url, token).refusal(method, **fields)
                assert refusal.startswith("UNAUTHENTICATED") and words in refusal, (case, refusal)


def test_tokens_of_each_algorithm_open_the_api(
    fleet: Fleet, operator: Client, tenant: Tenant
) -> None:
    mock = MockProvider("RS256")
    for algorithm in ("RS384", "RS512", "PS256", "PS384", "PS512"):
        mock.keys.append(SigningKey("ES256"))
        mock.keys[-1].private, mock.keys[-1].algorithm = mock.keys[0].private, algorithm
    mock.keys += map(SigningKey, ("ES256", "ES384", "ES512", "EdDSA"))
    with registered(operator, mock, tenant):
        for key in mock.keys:
            token = key.sign(mock.claims(aud=["another", AUDIENCE]), typ="at+jwt")
            assert identity(fleet, token).tenant.id == tenant.id, key.algorithm


def test_a_token_is_its_user_until_it_expires_and_a_sign_in_outlasts_it(
    fleet: Fleet, provider: MockProvider, tenant: Tenant
) -> None:
    end = int(time.time()) + 600
    token = provider.token(exp=end)
    with ThreadPoolExecutor(4) as pool:
        (seen,) = set(pool.map(lambda _: identity(fleet, token), range(4)))
    assert (seen.tenant.id, seen.key.role, seen.key.owner) == (tenant.id, "member", "ada@acme.test")
    assert seen.key.chain.links == (Link("user", "auth|ada", "Ada@acme.test", provider.name),)
    assert seen.key.expire_time == datetime.fromtimestamp(end, UTC)

    signed_in = Client(fleet.url, token).sign_in()
    key = identity(fleet, signed_in.secret).key
    assert key.chain == seen.key.chain and key.expire_time
    assert round((key.expire_time - key.create_time) / timedelta(hours=1)) == 8
    with pytest.raises(paddock.InvalidArgumentError, match="at most 28800 seconds"):
        Client(fleet.url, token).sign_in(lifetime=timedelta(hours=9))
    with pytest.raises(paddock.PermissionDeniedError, match="takes a provider's token"):
        Client(fleet.url, signed_in.secret).sign_in()

    brief = provider.token(exp=time.time() + 1)
    opens(fleet, brief)  # if that was in time, the gateway now has it in its cache
    wait_until(
        lambda: time.time() > jwt.decode(brief, options={"verify_signature": False})["exp"],
        "its end",
    )
    assert not opens(fleet, brief)


def test_claims_choose_the_tenant_and_the_role(
    fleet: Fleet, provider: MockProvider, tenant: Tenant, other_tenant: Tenant, tmp_path: Path
) -> None:
    text = f"""
        issuer: {provider.issuer}
        audiences: {AUDIENCE}
        rules:
          - claims: {{realm.roles: boss, email: "*@acme.test"}}
            tenant: {tenant.id}
            role: Admin
            max_lifetime: 1h
          - {{claims: {{sub: "repo:acme/*:ref:main"}}, tenant: {tenant.name}, owner: ci}}
          - {{claims: {{sub: "*"}}, tenant_claim: teams, role: read-only}}
    """
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    fleet.cli("provider", "set", provider.name, tmp_path / "file")
    assert "<teams>" in fleet.cli("provider", "list").stdout

    def admitted(wanted: str = "", **claims: Any) -> tuple[str, str, str]:
        seen = identity(fleet, f"{wanted}/{provider.token(**claims)}".removeprefix("/"))
        return seen.tenant.name, seen.key.role, seen.key.owner

    boss, teams = {"roles": ["boss"]}, [other_tenant.name, tenant.name]
    assert admitted(realm=boss) == (tenant.name, "admin", "")
    assert admitted(sub="repo:acme/app:ref:main") == (tenant.name, "member", "ci")
    assert admitted(teams=teams) == (other_tenant.name, "read_only", "")
    assert admitted(tenant.name, teams=teams) == (tenant.name, "read_only", "")
    assert admitted(other_tenant.name, realm=boss, teams=teams)[:2] == (teams[0], "read_only")
    for secret in (
        provider.token(realm=boss, email="ada@acme.test.evil.test"),
        provider.token(sub="repo:acme/app:ref:main2"),
        provider.token(teams=["absent"]),
        provider.token(teams=[tenant.id]),
        f"default/{provider.token(teams=teams)}",
    ):
        assert not opens(fleet, secret)


def test_a_rule_does_not_pass_to_a_later_tenant_of_the_same_name(
    fleet: Fleet, operator: Client
) -> None:
    first = fleet.new_tenant()
    with registered(operator, MockProvider(), first) as provider:
        assert opens(fleet, provider.token())
        operator.tenants.delete(first.id)
        operator.tenants.create(first.name)
        assert not opens(fleet, provider.token())
        operator.tenants.delete(first.name)


def test_a_change_to_the_provider_revokes_all_that_came_from_it(
    fleet: Fleet, operator: Client, admin: Client, provider: MockProvider
) -> None:
    def listed() -> set[str]:
        keys = admin.keys.list(all=True)
        return {key.id for key in keys if key.chain.links[0].provider == provider.name}

    token = provider.token()
    user = Client(fleet.url, token).sign_in()
    agent = Client(fleet.url, user.secret).keys.mint("bot")
    (settings,) = (each for each in operator.providers.list() if each.name == provider.name)
    operator.providers.set(settings)
    before = listed()
    assert before > {user.key.id, agent.key.id}
    assert not before & {key.id for key in admin.keys.list()}

    rule = replace(settings.rules[0], role="read_only")
    operator.providers.set(replace(settings, rules=[rule]))
    assert not before & listed()  # the token comes back as a new key once the gateway asks again
    assert not opens(fleet, agent.secret)
    assert identity(fleet, provider.token()).key.role == "read_only"
    assert listed()
    fleet.cli("provider", "delete", provider.name)
    assert not listed() and not opens(fleet, provider.token())


@pytest.mark.concurrent
def test_new_signing_keys_are_fetched_and_strangers_cannot_flood_the_provider(
    fleet: Fleet, provider: MockProvider
) -> None:
    old = provider.keys[0]
    provider.keys = [SigningKey("ES256")]
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: opens(fleet, provider.token()), range(4)))
    for _ in range(20):
        assert not opens(fleet, old.sign(provider.claims()))
    assert 2 <= provider.paths.count("/jwks") <= 2 + (time.monotonic() - began) // 5


def test_keys_serve_for_an_hour_while_the_provider_is_down(
    fleet: Fleet, provider: MockProvider
) -> None:
    def age_keys(minutes: int) -> None:
        fleet.sql(
            f"UPDATE providers SET read_time = now() - interval '{minutes} minutes',"
            f" attempt_time = NULL WHERE name = '{provider.name}'"
        )

    provider.answers[DISCOVERY] = (503, {})
    age_keys(10)
    assert opens(fleet, provider.token())
    assert provider.paths.count(DISCOVERY) > 1
    age_keys(70)
    refusal = Rpc(fleet.url, provider.token()).refusal("GetIdentity")
    assert refusal.startswith("UNAVAILABLE PROVIDER_UNAVAILABLE")
    provider.answers.clear()
    age_keys(70)
    with Client(fleet.url, provider.token(), retry_for=120) as patient:
        assert patient.identity().key.owner == "ada@acme.test"


def test_fixed_keys_need_no_request(
    fleet: Fleet, operator: Client, tenant: Tenant, provider: MockProvider
) -> None:
    rules = [SignInRule({"sub": "*"}, tenant.name)]
    settings = Provider(provider.name, provider.issuer, AUDIENCE, rules, json.dumps(provider.jwks))
    provider.paths.clear()
    operator.providers.set(settings)
    assert opens(fleet, provider.token())
    provider.keys.append(SigningKey("ES256"))
    assert not opens(fleet, provider.token())
    assert not provider.paths


def test_a_provider_that_cannot_serve_is_refused_with_the_cause(
    operator: Client, tenant: Tenant, provider: MockProvider
) -> None:
    rules = [SignInRule({"sub": "*"}, tenant.name)]
    usual = Provider(provider.name, provider.issuer, AUDIENCE, rules)
    private = {"keys": [{**provider.keys[0].jwk, "d": "AQAB"}]}
    for path, answer, words in (
        (DISCOVERY, (302, {}), "redirects are not followed"),
        (DISCOVERY, (200, {"issuer": "https://another.test"}), "calls itself"),
        (DISCOVERY, (200, {"issuer": provider.issuer}), "has no jwks_uri"),
        ("/jwks", (200, b"<html>"), "/jwks"),
        ("/jwks", (200, bytes(300_000)), "more than 256 KiB"),
        ("/jwks", (200, {"keys": []}), "no signing key"),
        ("/jwks", (200, private), "private key"),
    ):
        provider.answers = {path: answer}
        with pytest.raises(paddock.FailedPreconditionError, match=words):
            operator.providers.set(usual)
    provider.answers = {}
    for settings, words in (
        (replace(usual, name="another"), f"{provider.name} has that issuer"),
        (replace(usual, rules=[SignInRule({}, tenant.name)]), "claims: give 1"),
        (replace(usual, rules=[SignInRule({"sub": "*"}, "absent")]), "'absent' was not found"),
    ):
        with pytest.raises(paddock.PaddockError, match=words):
            operator.providers.set(settings)


def self_signed(folder: Path) -> tuple[ssl.SSLContext, bytes]:
    key, now = SigningKey("ES256").private, datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mock provider")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = draft.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    form = serialization.PrivateFormat.PKCS8
    private = key.private_bytes(Encoding.PEM, form, serialization.NoEncryption())
    (folder / "own.pem").write_bytes(pem + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "own.pem")
    return context, pem


def test_a_providers_certificate_must_be_trusted(
    fleet: Fleet, operator: Client, tenant: Tenant, tmp_path: Path
) -> None:
    context, certificate = self_signed(tmp_path)
    with (
        pytest.raises(paddock.FailedPreconditionError, match="certificate"),
        registered(operator, MockProvider(tls=context), tenant),
    ):
        pass
    trusted = fleet.state_dir / "extra-cas/provider.pem"
    trusted.write_bytes(certificate)
    trusted.chmod(0o644)
    try:
        with registered(operator, MockProvider(tls=context), tenant) as provider:
            assert opens(fleet, provider.token())
    finally:
        trusted.unlink()


def test_the_cli_signs_in_by_a_browser_or_with_a_token(
    fleet: Fleet, provider: MockProvider, tenant: Tenant
) -> None:
    cli = Cli({"PADDOCK_URL": fleet.url})
    by_browser = ("login", "--issuer", provider.issuer, "--client-id", AUDIENCE)
    provider.polls = [
        (400, {"error": "authorization_pending"}),
        (200, {"id_token": provider.token()}),
    ]
    result = cli(*by_browser)
    assert f"{provider.issuer}/confirm and confirm the code {USER_CODE}" in result.stderr
    assert provider.forms[0] == {"client_id": AUDIENCE, "scope": "openid email profile"}
    assert provider.forms[2]["device_code"] == "made up&="
    exports = dict(line.removeprefix("export ").split("=") for line in result.stdout.splitlines())
    assert exports["PADDOCK_API_KEY"] == exports["E2B_API_KEY"]
    shown = cli.with_variables(PADDOCK_API_KEY=exports["E2B_API_KEY"].strip("'"))("key", "show")
    assert "user Ada@acme.test" in shown.stdout

    provider.polls = [(400, {"error": "access_denied"})]
    assert "the provider says access_denied" in cli.fails(*by_browser)

    options = ("--json", "--token-file", "-", "--tenant", tenant.name, "--lifetime", "10m")
    reply = json.loads(cli("login", *options, stdin=f"\ufeff{provider.token()}\r\n").stdout)
    assert identity(fleet, reply["secret"]).tenant.id == tenant.id
    assert "either --issuer" in cli.fails("login")
