"""The routes come from the tables in the source of the gateway's E2B adapter."""

import json
import re
from collections.abc import Iterator
from typing import Any

import httpx
import pytest

from access.belongings import FILE, Belongings, Ids
from harness import Fleet, Tenant
from harness.api import STREAM_JSON, UNARY_JSON, envelope
from harness.cli import ROOT
from harness.envd import connect_frames, http_client
from harness.rpc import Rpc

ADAPTER = ROOT / "services/api-gateway/e2b"
CONTROL = "".join(path.read_text() for path in sorted(ADAPTER.glob("control/*.c")))
ENVD = "".join(path.read_text() for path in sorted(ADAPTER.glob("envd/*.c")))
ROUTES = [f"{a} {b}" for a, b in re.findall(r'\{"([A-Z]+)", "(/.*?)",\s+\.serve', CONTROL)]
ENVD_CALLS = sorted(set(re.findall(r'"(/\w+\.\w+/\w+)"', ENVD)))

OPEN = {"GET /health"}
# These take a token, and never a key.
BY_TOKEN = {route for route in ROUTES if "/volumecontent/" in route}
BY_TOKEN |= {"PUT /templates/?*/files/?*"}
# These are not for a read-only key, though they are GETs.
REVEALING = {"GET /sandboxes/?*/logs", "GET /templates/?*/files/?*"}
REVEALING |= {"GET /templates/?*/builds/?*/status"}
# This one only looks the template up: none can be made public.
CHANGES_NOTHING = {"PATCH /templates/?*"}
# What a * stands for, by the segment before it.
SEGMENTS = {"sandboxes": "sandbox_id", "secrets": "secret", "templates": "template"}
SEGMENTS |= {"aliases": "template", "builds": "build_id", "files": "key"}
SEGMENTS |= {"volumes": "volume", "volumecontent": "volume"}
NO_LOOKUP = {"POST /secrets", "POST /volumes", "POST /templates", "GET /sandboxes/metrics"}


def body_for(route: str, ids: Ids) -> dict[str, Any]:
    bodies: dict[str, dict[str, Any]] = {
        "POST /sandboxes": {"templateID": ids.snapshot},
        "POST /sandboxes/?*/connect": {"timeout": 60},
        "POST /sandboxes/?*/timeout": {"timeout": 60},
        "POST /secrets": {"name": "other", "value": "made-up"},
        "POST /secrets/?*": {"value": "made-up"},
        "POST /volumes": {"name": "other"},
        "POST /templates": {"name": "other"},
        "PATCH /templates/?*": {"public": False},
        "POST /templates/tags": {"target": f"{ids.template}:{ids.build_id}", "tags": ["x"]},
        "DELETE /templates/tags": {"name": ids.template, "tags": ["x"]},
        "POST /templates/?*/builds/?*": {"fromTemplate": "base"},
        "PATCH /volumecontent/?*/path": {"mode": 0o600},
    }
    return bodies.get(route, {})


@pytest.fixture(scope="module")
def http(fleet: Fleet) -> Iterator[httpx.Client]:
    with http_client() as client:
        yield client


def ask(http: httpx.Client, route: str, ids: Ids, secret: str | None) -> httpx.Response:
    """It shows the secret in every place that a route reads one from."""
    method, pattern = route.split()
    path = re.sub(r"(\w+)/\?\*", lambda m: f"{m[1]}/{getattr(ids, SEGMENTS[m[1]])}", pattern)
    query = {"path": FILE} if "volumecontent" in route else {}
    query |= {"sandbox_ids": ids.sandbox_id} if route == "GET /sandboxes/metrics" else {}
    query |= {"token": secret} if secret and route == "PUT /templates/?*/files/?*" else {}
    headers = {"X-API-Key": secret, "Authorization": f"Bearer {secret}"} if secret else {}
    body = None if method == "GET" else body_for(route, ids)
    return http.request(method, path, params=query, headers=headers, json=body)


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


def ask_inside(http: httpx.Client, path: str, sandbox_id: str, secret: str | None) -> str:
    """The code of Connect's error."""
    process = {"process": {"pid": 1}}
    requests: dict[str, dict[str, Any]] = {
        "Start": {"process": {"cmd": "true"}},
        "StreamInput": {"start": process},
        "SendSignal": {**process, "signal": "SIGNAL_SIGKILL"},
        "SendInput": {**process, "input": {"stdin": "eA=="}},
        "Update": {**process, "pty": {"size": {"cols": 80, "rows": 24}}},
    }
    name = path.rpartition("/")[2]
    body = json.dumps(requests.get(name, {"path": FILE} | process)).encode()
    headers = {"E2b-Sandbox-Id": sandbox_id} | ({"X-Access-Token": secret} if secret else {})
    reply = http.post(path, content=body, headers=headers | {"Content-Type": UNARY_JSON})
    if reply.status_code != 415:
        return str(reply.json().get("code"))
    reply = http.post(path, content=envelope(body), headers=headers | {"Content-Type": STREAM_JSON})
    return str(list(connect_frames(reply))[-1].get("error", {}).get("code"))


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
        headers = {"E2b-Sandbox-Id": sandbox_id} | ({"X-Access-Token": secret} if secret else {})
        for method, files in (("GET", None), ("POST", {"file": (FILE, b"x")})):
            reply = http.request(method, f"/files?path={FILE}", headers=headers, files=files)
            assert reply.status_code == status, (method, reply.text)
    own_token = theirs.credentials[0]
    assert ask_inside(http, "/process.Process/List", sandbox_id, own_token) == "None"
