"""Who may use each of E2B's routes."""

import re

import httpx

from access.belongings import Belongings
from access.routes import (
    BY_TOKEN,
    CONTROL,
    ENVD_CALLS,
    OPEN,
    ROUTES,
    ask,
    ask_inside,
    transfer_statuses,
)
from harness import Fleet, Tenant
from harness.rpc import Rpc

# These are not for a read-only key, though they are GETs.
REVEALING = {"GET /sandboxes/?*/logs", "GET /templates/?*/files/?*"}
REVEALING |= {"GET /templates/?*/builds/?*/status"}
# This one only looks the template up: none can be made public.
CHANGES_NOTHING = {"PATCH /templates/?*"}
NO_LOOKUP = {"POST /secrets", "POST /volumes", "POST /templates", "GET /sandboxes/metrics"}


def test_no_entry_of_a_table_is_missed() -> None:
    assert len(ROUTES) == len(re.findall(r"\.serve(?:_body)? = ", CONTROL)) > 40
    assert {"/process.Process/Start", "/filesystem.Filesystem/ListDir"} <= set(ENVD_CALLS)
    assert set(ROUTES) >= OPEN | BY_TOKEN | REVEALING | CHANGES_NOTHING | NO_LOOKUP


def test_no_key_opens_no_route(http: httpx.Client, theirs: Belongings) -> None:
    for route in set(ROUTES) - OPEN:
        reply = ask(http, route, theirs.ids, None)
        assert reply.status_code == 401, (route, reply.text)


def test_a_read_only_key_only_reads_and_learns_no_credential(
    http: httpx.Client, theirs: Belongings, reader: str
) -> None:
    for route in set(ROUTES) - OPEN:
        reply = ask(http, route, theirs.ids, reader)
        reads = route in CHANGES_NOTHING or (route.startswith("GET ") and route not in REVEALING)
        expected = 401 if route in BY_TOKEN else 200 if reads else 403
        assert reply.status_code == expected, (route, reply.text)
        assert not any(each in reply.text for each in theirs.credentials), route


def test_to_another_tenant_everything_is_as_if_it_never_was(
    fleet: Fleet, http: httpx.Client, theirs: Belongings, stranger: Tenant
) -> None:
    absent = theirs.ids.absent()
    token = Rpc(fleet.url, stranger.api_key)("CreateVolume", name="own").volume.access_token
    for route in set(ROUTES) - OPEN:
        secret = token if "volumecontent" in route else stranger.api_key
        reply = ask(http, route, theirs.ids, secret)
        if route in NO_LOOKUP or (route.startswith("GET ") and "*" not in route):
            assert reply.is_success, (route, reply.text)
            assert theirs.ids.blank_out(reply.text) == reply.text, route
        else:
            assert reply.status_code == (401 if route in BY_TOKEN else 404), (route, reply.text)
            other = ask(http, route, absent, secret)
            assert theirs.ids.blank_out(reply.text) == absent.blank_out(other.text), route


def test_another_owner_may_look_and_not_touch(
    http: httpx.Client, theirs: Belongings, neighbours: list[tuple[str, str]]
) -> None:
    owned = {route for route in ROUTES if re.search(r"/(sandboxes|secrets)/\?\*", route)}
    for role, key in neighbours:
        for route in owned | {"POST /sandboxes"}:
            reply = ask(http, route, theirs.ids, key)
            reads = route.startswith("GET ") and (route not in REVEALING or role == "approver")
            assert reply.status_code == (200 if reads else 403), (role, route, reply.text)
            assert not any(each in reply.text for each in theirs.credentials), route


def test_the_routes_inside_a_sandbox_let_none_of_them_in(
    http: httpx.Client,
    theirs: Belongings,
    reader: str,
    stranger: Tenant,
    neighbours: list[tuple[str, str]],
) -> None:
    sandbox_id = theirs.ids.sandbox_id
    # E2B's SDKs know a sandbox that is gone by the last of these.
    for secret, code, status in (
        (None, "unauthenticated", 401),
        (reader, "permission_denied", 403),
        (neighbours[0][1], "permission_denied", 403),
        (stranger.api_key, "unavailable", 502),
    ):
        for path in ENVD_CALLS:
            assert ask_inside(http, path, sandbox_id, secret) == code, path
        assert transfer_statuses(http, sandbox_id, secret) == {status}
    own_token = theirs.credentials[0]
    assert ask_inside(http, "/process.Process/List", sandbox_id, own_token) == "None"
