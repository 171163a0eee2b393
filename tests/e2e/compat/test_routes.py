"""Every route that E2B's clients or its specification know is served, or refused by name.

What a served route does is tested beside its feature. Here each one is asked about something
that does not exist, so none may report success.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import e2b
import httpx
import pytest
from e2b import Sandbox

from harness import Fleet
from harness.clients import needs_javascript, node_modules
from harness.envd import control_plane, envd_client, http_client

Route = tuple[str, str]


def routes(table: str) -> set[Route]:
    """Each line has some methods and a path, in which * is an id."""
    rows = [line.split() for line in table.strip().splitlines()]
    return {(method, path) for *methods, path in rows for method in methods}


LISTS = routes("""
    GET /sandboxes
    GET /v2/sandboxes
    GET /secrets
    GET /snapshots
    GET /templates
    GET /v2/templates
    GET /volumes
""")
SERVED = routes("""
    POST /sandboxes
    POST /v2/sandboxes
    GET /sandboxes/metrics
    GET DELETE /sandboxes/*
    POST /sandboxes/*/connect
    POST /v2/sandboxes/*/connect
    POST /sandboxes/*/fork
    GET /sandboxes/*/logs
    GET /v2/sandboxes/*/logs
    GET /sandboxes/*/metrics
    PUT /sandboxes/*/network
    POST /sandboxes/*/pause
    POST /sandboxes/*/refreshes
    POST /sandboxes/*/resume
    POST /sandboxes/*/snapshots
    POST /sandboxes/*/timeout
    POST /secrets
    GET POST DELETE /secrets/*
    POST /templates
    POST /v2/templates
    POST /v3/templates
    GET /templates/aliases/*
    POST DELETE /templates/tags
    GET PATCH DELETE /templates/*
    GET PATCH /v2/templates/*
    GET /templates/*/builds
    POST /templates/*/builds/*
    POST /v2/templates/*/builds/*
    GET /templates/*/builds/*/status
    GET /templates/*/files/*
    GET /templates/*/tags
    POST /volumes
    GET DELETE /volumes/*
""")
SERVED_TO_A_TOKEN = routes("""
    GET POST /volumecontent/*/dir
    GET PUT /volumecontent/*/file
    GET PATCH DELETE /volumecontent/*/path
""")
REFUSED = routes("""
    POST /access-tokens
    DELETE /access-tokens/*
    GET /admin/sandboxes/running-counts
    POST /admin/teams/*/api-keys
    DELETE /admin/teams/*/api-keys/*
    POST /admin/teams/*/builds/cancel
    POST /admin/teams/*/sandboxes/kill
    GET POST /api-keys
    PATCH DELETE /api-keys/*
    GET /default-templates
    GET /nodes
    GET POST /nodes/*
    PUT /sandboxes/*/paused-retention
    GET /teams
    GET /teams/*/metrics
    GET /teams/*/metrics/max
    POST /templates/*
    GET /templates/*/builds/*/logs
    GET /templates/*/tags/count
    GET /templates/*/tags/exists
    GET /templates/*/tags/groups
    GET /templates/*/tags/*/assignments
    GET /unstable/sandboxes/*/record
    GET /unstable/teams/*/limits
    GET /unstable/teams/*/status
""")
REFUSED_INSIDE = routes("""
    GET /envs
    GET /metrics
    POST /files/compose
""")
INSIDE = REFUSED_INSIDE | routes("GET /health\nGET POST /files")
# E2B's own proxy hides these too.
HIDDEN_INSIDE = ("/init", "/freeze", "/unfreeze", "/collapse", "/fsfreeze", "/fsthaw")
PYTHON_SDK = Path(e2b.__file__).parent


def known_to_python() -> Iterator[Route]:
    for module in PYTHON_SDK.rglob("api/*/*.py"):
        yield from re.findall(r'"method": "(\w+)",\s+"url": f?"(.+?)"', module.read_text())


def known_to_javascript() -> Iterator[Route]:
    types = (node_modules() / "e2b/dist/index.d.ts").read_text()
    for path, operations in re.findall(r'^  "(/.*?)": \{$(.*?)^  \};', types, re.M | re.S):
        for method in re.findall(r"^    (get|post|put|patch|delete): ", operations, re.M):
            yield method, path


def ask(client: httpx.Client, route: Route) -> httpx.Response:
    method, path = route
    return client.request(method, path.replace("*", "absent"), json={} if method != "GET" else None)


def outcomes(client: httpx.Client, asked: set[Route]) -> dict[Route, str]:
    """Such as "404 sandbox 'absent' was not found"."""
    answers = {route: ask(client, route) for route in asked}
    return {
        route: f"{answer.status_code} {answer.json()['message'] if answer.is_error else ''}"
        for route, answer in answers.items()
    }


def unlike(pattern: str, found: dict[Route, str]) -> dict[Route, str]:
    return {route: outcome for route, outcome in found.items() if not re.match(pattern, outcome)}


@pytest.fixture(scope="module")
def sandbox(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create() as created:
        yield created


@needs_javascript
def test_the_tables_have_all_that_the_published_clients_know() -> None:
    for found in (known_to_python(), known_to_javascript()):
        known = {(method.upper(), re.sub(r"\{\w+\}", "*", path)) for method, path in found}
        assert ("POST", "/v2/sandboxes/*/connect") in known
        assert not known - LISTS - SERVED - SERVED_TO_A_TOKEN - REFUSED - INSIDE


def test_lists_answer_a_key_and_nobody_else(fleet: Fleet) -> None:
    for route in LISTS:
        assert isinstance(ask(control_plane(), route).json(), list), route
    assert not unlike("401 ", outcomes(http_client(), LISTS))


def test_served_routes_say_what_is_wrong_with_a_request(fleet: Fleet) -> None:
    assert not unlike("40[04] (?!there is no route).", outcomes(control_plane(), SERVED))
    assert not unlike("40[01] .", outcomes(control_plane(), SERVED_TO_A_TOKEN))


def test_the_others_name_what_is_not_supported(fleet: Fleet, sandbox: Sandbox) -> None:
    found = outcomes(control_plane(), REFUSED) | outcomes(envd_client(sandbox), REFUSED_INSIDE)
    assert not unlike("501 Paddock does not support .", found)


def test_unknown_routes_are_not_found(sandbox: Sandbox) -> None:
    found = outcomes(control_plane(), routes("GET /elsewhere\nPUT /sandboxes"))
    found |= outcomes(envd_client(sandbox), {("POST", path) for path in HIDDEN_INSIDE})
    assert not unlike("404 there is no route", found)


def test_every_call_of_the_sandboxs_services_is_served(sandbox: Sandbox) -> None:
    calls = {
        f"/{service}/{name}"
        for module in PYTHON_SDK.glob("envd/*/*_connect.py")
        for name, service in re.findall(r'name="(\w+)",\s+service_name="(.+?)"', module.read_text())
    }
    assert {"/process.Process/StreamInput", "/filesystem.Filesystem/WatchDir"} <= calls
    # Without a token they change nothing. A streaming call refuses the unary content type first.
    stranger = http_client({"E2b-Sandbox-Id": sandbox.sandbox_id})
    for path in calls:
        assert stranger.post(path, json={}).status_code in (401, 415), path
