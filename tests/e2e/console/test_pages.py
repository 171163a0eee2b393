"""The pages that need no sandbox."""

import pytest
from playwright.sync_api import Page, expect

from console.browsing import (
    HTML,
    complete,
    expect_text_only,
    expect_to_fit,
    follow,
    press,
    row,
    sign_in,
    submit,
    title,
)
from harness import Fleet, Tenant
from paddock import CeilingKind, Client, Policy, Rule

KEYS = {"Sandboxes": "s", "Approvals": "a", "Secrets": "e", "Policies": "p"}
KEYS |= {"Templates": "t", "Keys": "k", "Usage": "u", "Hosts": "h"}


def test_every_page_by_keyboard(page: Page, fleet: Fleet, tenant: Tenant) -> None:
    requested: list[str] = []
    page.on("request", lambda request: requested.append(request.url))
    sign_in(page, fleet.new_key(tenant.name, "operator"))
    for name, key in reversed(KEYS.items()):
        page.keyboard.type(f"g{key}")
        expect(title(page)).to_have_text(name)
        expect_to_fit(page)
    page.keyboard.press("/")
    expect(page.get_by_label("Filter")).to_be_focused()
    page.go_back()
    expect(title(page)).to_have_text("Approvals")
    assert all(url.startswith(f"{fleet.url}/") for url in requested)


def test_a_role_is_offered_what_it_may_do(page: Page, fleet: Fleet, tenant: Tenant) -> None:
    sign_in(page, fleet.new_key(tenant.name, "read-only"))
    sections = page.get_by_role("navigation", name="Sections").get_by_role("link")
    expect(sections).to_have_text(["Sandboxes", "Secrets", "Policies", "Templates", "Usage"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto("/console/hosts")
    expect(page.get_by_role("main")).to_contain_text("ROLE_OPERATOR")


def test_secrets(page: Page, tenant: Tenant, admin: Client) -> None:
    sign_in(page, tenant.api_key, "secrets")
    press(page, "New secret")
    submit(page, "Create", {"Name": "no spaces", "Value": "made-up", "Hosts": "a.test,  b.test"})
    expect(page.get_by_role("alert")).to_contain_text("name")
    complete(page, "Create", {"Name": "TOKEN"})
    assert tuple(admin.secrets.get("TOKEN").binding.hosts) == ("a.test", "b.test")

    expect(page.get_by_role("columnheader", name="Sent to")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Only")).to_have_count(0)

    press(row(page, "TOKEN"), "Rotate")
    complete(page, "Rotate", {"Value": "made-up-too"})
    assert admin.secrets.get("TOKEN").version == 2

    press(row(page, "TOKEN"), "Delete")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    complete(page, "Delete")
    expect(page.get_by_role("main")).to_contain_text("no secrets")


def test_keys(page: Page, fleet: Fleet, tenant: Tenant) -> None:
    sign_in(page, tenant.api_key, "keys")
    press(page, "New key")
    page.get_by_label("Role").select_option("Approver")
    submit(page, "Create", {"Name": HTML})
    secret = page.get_by_role("textbox", name="Your new key").input_value()
    page.keyboard.press("Escape")
    expect_text_only(row(page, "approver"))
    with Client(fleet.url, secret) as client:
        assert client.identity().key.name == HTML

    press(row(page, "approver"), "Revoke")
    complete(page, "Revoke")
    expect(row(page, "approver")).to_have_count(0)


def test_a_ceiling_is_edited_without_undoing_others(
    page: Page, tenant: Tenant, admin: Client
) -> None:
    def rules() -> list[tuple[str, ...]]:
        ceiling = admin.network.get_tenant().ceilings[CeilingKind.TENANT]
        return [(rule.action, *rule.hosts, *rule.methods) for rule in ceiling.rules]

    sign_in(page, tenant.api_key, "policies")
    press(page, "Add a ceiling")
    press(page, "Add rule")
    admin.network.set_ceiling(Policy([Rule(hosts="a.test")]))
    submit(page, "Save", {"Hosts": "b.test"})
    expect(page.get_by_role("alert")).to_contain_text("changed meanwhile")
    press(page, "Cancel")

    own = page.get_by_role("region", name="The tenant's ceiling")
    expect(own).to_contain_text("a.test")
    press(own, "Add rule")
    page.get_by_role("dialog").get_by_label("Action").select_option("Ask a person")
    complete(page, "Save", {"Hosts": "B.test", "Methods": "POST"})
    press(own, "Move up")
    expect(own.get_by_role("row").nth(1)).to_contain_text("b.test")
    assert rules() == [("ask", "b.test", "POST"), ("allow", "a.test")]

    press(own, "Edit as JSON")
    submit(page, "Save", {"Policy": '{"rules": [{"host": "c.test"}]}'})
    expect(page.get_by_role("alert")).to_contain_text("host")
    complete(page, "Save", {"Policy": '\ufeff{"rules": [{"hosts": ["c.test"]}]}\r\n'})
    assert rules() == [("allow", "c.test")]


@pytest.mark.full
def test_a_page_says_when_it_is_out_of_date(page: Page, tenant: Tenant) -> None:
    sign_in(page, tenant.api_key)
    page.context.set_offline(True)
    expect(page.get_by_role("main")).to_contain_text("may be out of date")
    page.context.set_offline(False)
    expect(page.get_by_role("main")).not_to_contain_text("may be out of date")


@pytest.mark.full
def test_a_template_is_built(page: Page, tenant: Tenant) -> None:
    sign_in(page, tenant.api_key, "templates")
    press(page, "Build a template")
    submit(page, "Build", {"Template": "made", "Dockerfile": "FROM template://base\nFLY away"})
    expect(page.get_by_role("alert")).to_contain_text("line 2", ignore_case=True)
    complete(
        page, "Build", {"Dockerfile": "FROM template://base\nRUN echo '<b id=planted>'$((6 * 7))"}
    )
    expect(title(page)).to_have_text("made succeeded", timeout=500_000)
    expect(page.get_by_role("region", name="Lines")).to_contain_text("<b id=planted>42")
    follow(page, "Templates")
    press(row(page, "default"), "Delete")
    complete(page, "Delete")
    expect(page.get_by_role("main")).to_contain_text("none yet")


@pytest.mark.full
def test_a_host_is_cordoned(page: Page, fleet: Fleet) -> None:
    (host,) = fleet.cli.json("host list")["hosts"]
    sign_in(page, fleet.api_key, "hosts")
    try:
        press(row(page, host["id"]), "Cordon")
        expect(row(page, host["id"])).to_contain_text("cordoned")
        assert fleet.cli.json("host list")["hosts"][0]["cordoned"]
        expect_to_fit(page)
        press(row(page, host["id"]), "Uncordon")
        expect(row(page, host["id"])).to_contain_text("ready")
    finally:
        fleet.cli("host", "uncordon", host["id"])
