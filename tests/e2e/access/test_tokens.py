"""A provider's token stands for a key at every door, and a bad one opens none."""

from collections.abc import Iterator

import httpx
import pytest

from access.belongings import Belongings
from access.calls import Caller, request_for
from access.routes import BY_TOKEN, ENVD_CALLS, OPEN, ROUTES, ask, ask_inside, transfer_statuses
from harness import Fleet
from harness.api import METHODS
from harness.bad_tokens import bad_tokens
from harness.provider import MockProvider, registered
from paddock import Client

CASES = ("expired", "unsigned", "wrong audience", "HMAC", "not the key's algorithm")
BadTokens = list[tuple[str, str]]


@pytest.fixture(scope="module")
def provider(fleet: Fleet, made: Belongings) -> Iterator[MockProvider]:
    """Its users are read-only."""
    with (
        Client(fleet.url, fleet.api_key) as operator,
        registered(operator, MockProvider("RS256"), made.tenant, "read_only") as mock,
    ):
        yield mock


@pytest.fixture(scope="module")
def bad(provider: MockProvider) -> BadTokens:
    tokens = bad_tokens(provider)
    return [tokens[case] for case in CASES]


def test_every_call(
    call: Caller, theirs: Belongings, provider: MockProvider, bad: BadTokens, reader: str
) -> None:
    good = provider.token()
    for method in METHODS.values():
        request = request_for(method, theirs.ids)
        expected = "ok" if method.name == "SignIn" else call(reader, method, request).code
        assert call(good, method, request).code == expected != "unauthenticated", method.name
        for token, words in bad:
            outcome = call(token, method, request)
            assert outcome.code == "unauthenticated", (method.name, outcome)
            assert words in outcome.text, (method.name, outcome)


def test_every_route_of_e2bs(
    http: httpx.Client, theirs: Belongings, provider: MockProvider, bad: BadTokens, reader: str
) -> None:
    good = provider.token()
    for route in set(ROUTES) - OPEN:
        expected = ask(http, route, theirs.ids, reader).status_code
        assert ask(http, route, theirs.ids, good).status_code == expected, route
        for token, words in bad:
            reply = ask(http, route, theirs.ids, token)
            assert reply.status_code == 401, (route, reply.text)
            assert route in BY_TOKEN or words in reply.text, (route, reply.text)


def test_every_route_inside_a_sandbox(
    http: httpx.Client, theirs: Belongings, provider: MockProvider, bad: BadTokens
) -> None:
    sandbox_id = theirs.ids.sandbox_id
    cases = [(token, "unauthenticated", 401) for token, _ in bad]
    for token, code, status in (*cases, (provider.token(), "permission_denied", 403)):
        for path in ENVD_CALLS:
            assert ask_inside(http, path, sandbox_id, token) == code, path
        assert transfer_statuses(http, sandbox_id, token) == {status}


def test_the_mcp_endpoint(
    http: httpx.Client, theirs: Belongings, provider: MockProvider, bad: BadTokens
) -> None:
    def list_sandboxes(token: str, method: str = "POST") -> httpx.Response:
        params = {"name": "list_sandboxes", "arguments": {}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2025-11-25",
        }
        return http.request(method, "/mcp", json=message, headers=headers)

    assert theirs.ids.sandbox_id in list_sandboxes(provider.token()).text
    for token, words in bad:
        for method in ("POST", "GET", "DELETE"):
            reply = list_sandboxes(token, method)
            assert (reply.status_code, words in reply.text) == (401, True), reply.text
            assert reply.headers["www-authenticate"].startswith("Bearer")


def test_a_ports_url_takes_no_providers_token(
    http: httpx.Client, theirs: Belongings, provider: MockProvider, bad: BadTokens
) -> None:
    port = {"E2b-Sandbox-Id": theirs.ids.sandbox_id, "E2b-Sandbox-Port": "8080"}

    def status(header: str, token: str) -> int:
        return http.get("/", headers=port | {header: token}).status_code

    assert status("X-Access-Token", theirs.credentials[0]) == 502  # nothing listens there
    for token in (provider.token(), *(token for token, _ in bad)):
        for header in ("X-Access-Token", "E2b-Traffic-Access-Token"):
            assert status(header, token) == 403, header
        assert status("Authorization", f"Bearer {token}") == 403
