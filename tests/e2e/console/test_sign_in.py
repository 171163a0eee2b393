import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Page, expect

from console.browsing import HTML, enter_key, expect_to_fit, follow, press, sign_in, title
from console.provider import BrowserProvider
from harness import Fleet, Tenant, wait_until
from harness.api import Reply, curl
from harness.provider import AUDIENCE

SIGN_IN = "Sign in to Paddock"


def provider_file(mock: BrowserProvider, tenant: Tenant, console: Any) -> str:
    rule = {"claims": {"groups": "staff"}, "tenant": tenant.name, "owner_claim": "email"}
    file = {"issuer": mock.issuer, "audiences": [AUDIENCE], "rules": [rule], "console": console}
    return json.dumps(file)


@pytest.fixture
def provider(fleet: Fleet, tenant: Tenant) -> Iterator[BrowserProvider]:
    with BrowserProvider() as mock:
        file = provider_file(mock, tenant, {"client_id": AUDIENCE})
        fleet.cli("provider", "set", mock.name, "-", stdin=file)
        yield mock
        fleet.cli("provider", "delete", mock.name)


def go_through(page: Page, provider: BrowserProvider) -> None:
    press(page, f"Continue with {provider.name}")
    follow(page, "Go on as ada")


def post(fleet: Fleet, path: str, body: Any) -> Reply:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return curl(
        f"{fleet.url}/sign-in/{path}", "--header", "Content-Type: application/json", body=data
    )


def users_keys(tenant: Tenant) -> list[Any]:
    return [key for key in tenant.cli.json("key list", "--all")["keys"] if key["name"] == "sign-in"]


def test_a_key_signs_in_every_tab_until_one_signs_out(page: Page, tenant: Tenant) -> None:
    page.goto("/console/secrets")
    expect(title(page)).to_have_text(SIGN_IN)
    expect_to_fit(page)
    enter_key(page, "clé")
    expect(page.get_by_role("alert")).to_contain_text("copy it again")
    enter_key(page, tenant.api_key[:-8])
    expect(page.get_by_role("alert")).to_contain_text("API key")

    enter_key(page, f" export PADDOCK_API_KEY='{tenant.api_key}' ")
    expect(title(page)).to_have_text("Secrets")
    page.reload()
    expect(page.get_by_role("complementary")).to_contain_text(tenant.name)
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    other = page.context.new_page()
    other.goto("/console/usage")
    expect(title(other)).to_have_text("Usage")
    press(other, "Sign out")
    for tab in (other, page):
        expect(title(tab)).to_have_text(SIGN_IN)
        assert tab.evaluate("sessionStorage.length") == 0
    tenant.cli("key", "show")


def test_a_provider_signs_in_with_a_key_that_ends_with_the_session(
    page: Page, tenant: Tenant, provider: BrowserProvider
) -> None:
    page.goto("/console/sandboxes?filter=a%3Db")
    go_through(page, provider)
    expect(page.get_by_label("Filter")).to_have_value("a=b")
    expect(page.get_by_role("complementary")).to_contain_text("ada@acme.test")
    assert len(users_keys(tenant)) == 1

    press(page, "Sign out")
    expect(title(page)).to_have_text(SIGN_IN)
    assert not users_keys(tenant)


@pytest.mark.parametrize(
    ("redirect", "claims", "complaint"),
    [
        ({"state": "another"}, {}, "did not begin in this tab"),
        pytest.param({"iss": "https://other.test"}, {}, "did not begin", marks=pytest.mark.full),
        pytest.param({"code": "wrong"}, {}, "invalid_grant", marks=pytest.mark.full),
        pytest.param({"code": "", "error": HTML}, {}, HTML, marks=pytest.mark.full),
        pytest.param({}, {"nonce": "another"}, "not for this sign-in", marks=pytest.mark.full),
        pytest.param({}, {"groups": ["guests"]}, "no rule", marks=pytest.mark.full),
    ],
)
def test_a_wrong_answer_signs_nobody_in(
    page: Page,
    tenant: Tenant,
    provider: BrowserProvider,
    redirect: dict[str, str],
    claims: dict[str, Any],
    complaint: str,
) -> None:
    provider.redirect_changes, provider.claim_changes = redirect, claims
    page.goto("/console/")
    go_through(page, provider)
    expect(page.get_by_role("main")).to_contain_text(complaint, ignore_case=True)
    expect(title(page)).to_have_text(SIGN_IN)
    assert "code=" not in page.url and not users_keys(tenant)
    assert not provider.forms or not {"state", "iss"} & redirect.keys()


@pytest.mark.full
def test_a_revoked_key_ends_the_session(page: Page, tenant: Tenant) -> None:
    made = tenant.cli.json("key create")
    sign_in(page, made["secret"])
    tenant.cli("key", "revoke", made["key"]["id"])
    expect(page.get_by_role("main")).to_contain_text("expired or was revoked")


def test_what_a_stranger_is_told(fleet: Fleet, provider: BrowserProvider) -> None:
    listed = post(fleet, "providers", {}).json["providers"]
    (shown,) = (each for each in listed if each["name"] == provider.name)
    assert shown.keys() == {"name", "issuer", "console"}

    request = {"provider": provider.name, "code": "c", "codeVerifier": "v", "redirectUri": "r"}
    for body, status, complaint in [
        (request, 401, "invalid_grant"),
        (request | {"provider": "unknown"}, 404, "no provider 'unknown'"),
        (request | {"codeVerifier": ""}, 400, "code_verifier"),
        (request | {"other": 1}, 400, "other"),
        (request | {"code": "c" * 20_000}, 429, "larger than the limit"),
        (b"{", 400, "JSON"),
    ]:
        reply = post(fleet, "token", body)
        assert reply.status == status and complaint in reply.json["message"], body
    assert len(provider.forms) == 1
    assert curl(f"{fleet.url}/sign-in/token").status == 400

    provider.answers["/token"] = (500, {})
    reply = post(fleet, "token", request)
    assert reply.headers["paddock-reason"] == ["PROVIDER_UNAVAILABLE"]
    assert provider.issuer not in reply.json["message"]


def test_a_client_that_cannot_work_is_refused(fleet: Fleet, tenant: Tenant, tmp_path: Path) -> None:
    file = tmp_path / "provider.json"
    with BrowserProvider() as mock:

        def refusal(**console: str) -> str:
            file.write_text(provider_file(mock, tenant, console))
            return fleet.cli.fails("provider", "set", mock.name, file)

        assert "among the audiences" in refusal(client_id="other")
        assert "must include openid" in refusal(client_id=AUDIENCE, scopes="email")
        mock.configuration_changes["authorization_endpoint"] = "javascript:alert(1)"
        assert "authorization_endpoint: it must be an https URL" in refusal(client_id=AUDIENCE)


@pytest.mark.full
def test_wrong_codes_count_as_failed_authentications() -> None:
    with Fleet("--hosts=0") as fleet, BrowserProvider() as mock:
        fleet.configure("api-gateway", "limits.failed_authentications_per_second: 1")
        file = provider_file(mock, fleet.up().new_tenant(), {"client_id": AUDIENCE})
        fleet.cli("provider", "set", mock.name, "-", stdin=file)
        request = {"provider": mock.name, "code": "c", "codeVerifier": "v", "redirectUri": "r"}
        wait_until(lambda: post(fleet, "token", request).status == 429, "the limit")

        fleet.kill("scheduler")
        away = {"code": "unavailable", "message": "nobody can sign in now; try again"}
        wait_until(lambda: post(fleet, "providers", {}).json == away, "an answer with no address")
