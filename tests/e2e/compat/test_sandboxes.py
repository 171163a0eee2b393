"""E2B's control plane, through its unchanged SDK."""

import re
import secrets
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
)

from harness import Cli, Fleet, Tenant, wait_until
from harness.envd import control_plane, envd_client, http_client

pytestmark = pytest.mark.usefixtures("fleet")

GROUP = {"group": secrets.token_hex(4)}
AWKWARD = {"a b&c": "d=e%20+é/'"}


@pytest.fixture(scope="module")
def pair(fleet: Fleet) -> Iterator[tuple[Sandbox, Sandbox]]:
    """An older and a newer sandbox."""
    with (
        Sandbox.create(timeout=3600, metadata=GROUP | AWKWARD, envs={"COLOUR": "red"}) as older,
        Sandbox.create(timeout=3600, metadata=GROUP) as newer,
    ):
        yield older, newer


@pytest.fixture
def sandbox(pair: tuple[Sandbox, Sandbox]) -> Sandbox:
    return pair[0]


def listed(api_key: str | None = None, **filters: Any) -> list[str]:
    page = Sandbox.list(SandboxQuery(**filters), api_key=api_key).next_items()
    return [info.sandbox_id for info in page]


def test_create_sets_the_environment(sandbox: Sandbox) -> None:
    result = sandbox.commands.run("echo $COLOUR $E2B_SANDBOX $E2B_TEMPLATE_ID $E2B_SANDBOX_ID")
    assert result.stdout == f"red true base {sandbox.sandbox_id}\n"


def test_info_describes_the_sandbox(sandbox: Sandbox) -> None:
    info = sandbox.get_info()
    assert (info.template_id, info.state) == ("base", SandboxState.RUNNING)
    assert (info.cpu_count, info.memory_mb) == (1, 512)
    assert info.metadata == GROUP | AWKWARD
    assert info.allow_internet_access is True
    assert info.started_at < datetime.now(timezone.utc) < info.end_at


def test_both_apis_see_one_sandbox(sandbox: Sandbox, cli: Cli) -> None:
    sandbox.files.write("shared", "by E2B's SDK")
    assert (
        cli("sandbox", "exec", sandbox.sandbox_id, "--", "cat", "shared").stdout == "by E2B's SDK"
    )


def test_list_filters(pair: tuple[Sandbox, Sandbox]) -> None:
    older, newer = (sandbox.sandbox_id for sandbox in pair)
    assert listed(metadata=GROUP) == [newer, older]
    assert listed(metadata=GROUP | AWKWARD) == [older]
    assert listed(metadata=GROUP, started_after=pair[1].get_info().started_at) == [newer]
    assert listed(metadata=GROUP, state=list(SandboxState), template="base") == [newer, older]
    assert listed(metadata=GROUP, state=[SandboxState.PAUSED]) == []
    assert listed(template="absent") == []


def test_list_pages(pair: tuple[Sandbox, Sandbox]) -> None:
    pages = Sandbox.list(SandboxQuery(metadata=GROUP), limit=1, order="asc")
    for sandbox in pair:
        assert pages.has_next
        assert [info.sandbox_id for info in pages.next_items()] == [sandbox.sandbox_id]
    assert not pages.has_next


def test_connect_only_lengthens_the_deadline_and_set_timeout_replaces_it(sandbox: Sandbox) -> None:
    first = sandbox.get_info().end_at
    assert Sandbox.connect(sandbox.sandbox_id).files.exists("/etc")
    assert sandbox.get_info().end_at == first
    sandbox.connect(timeout=7200)
    assert sandbox.get_info().end_at > first + timedelta(minutes=50)
    sandbox.set_timeout(1800)
    assert sandbox.get_info().end_at < first


def test_a_timeout_ends_the_sandbox_and_its_commands() -> None:
    with Sandbox.create() as doomed:
        command = doomed.commands.run("sleep 1000", background=True, timeout=0)
        assert doomed.is_running()
        doomed.set_timeout(1)
        with pytest.raises(TimeoutException, match="killed or reached its end of life"):
            command.wait()
        assert not doomed.is_running()
        assert not doomed.kill()

        for use in (doomed.get_info, doomed.connect, lambda: doomed.set_timeout(60)):
            with pytest.raises(SandboxNotFoundException):
                use()
        uses: list[Callable[[str], object]] = [
            doomed.commands.run,
            doomed.files.read,
            doomed.files.exists,
            doomed.files.list,
            lambda path: doomed.files.write(path, "x"),
        ]
        for use_inside in uses:
            with pytest.raises(TimeoutException, match="The sandbox was not found"):
                use_inside("x")
        assert envd_client(doomed).get("/health").json() == {
            "sandboxId": doomed.sandbox_id,
            "message": "The sandbox was not found",
            "code": 502,
        }


def test_the_old_routes_and_an_idempotency_key() -> None:
    api = control_plane()
    key = {"Idempotency-Key": secrets.token_hex(8)}
    body = {"templateID": "base", "timeout": 600, "secure": False, "autoPause": False}
    created = api.post("/sandboxes", json=body, headers=key)
    assert created.status_code == 201
    sandbox_id, token = created.json()["sandboxID"], created.json()["envdAccessToken"]
    try:
        assert api.post("/sandboxes", json=body, headers=key).json()["sandboxID"] == sandbox_id
        assert api.post("/sandboxes", json=body | {"timeout": 1}, headers=key).status_code == 409
        connected = api.post(f"/sandboxes/{sandbox_id}/connect", json={"timeout": 60})
        assert (connected.status_code, connected.json()["envdAccessToken"]) == (200, token)
        assert api.post(f"/sandboxes/{sandbox_id}/refreshes", json={"duration": 3600}).is_success
        [found] = (item for item in api.get("/sandboxes").json() if item["sandboxID"] == sandbox_id)
        assert found["endAt"] > connected.json()["endAt"]
        assert token not in str(found) + api.get(f"/sandboxes/{sandbox_id}").text
    finally:
        assert Sandbox.kill(sandbox_id)
    wait_until(lambda: sandbox_id not in listed(), "the sandbox to leave the list")
    assert api.get("/health").status_code == 204


def test_another_tenant_finds_nothing(sandbox: Sandbox, other_tenant: Tenant) -> None:
    key, foreign = other_tenant.api_key, sandbox.sandbox_id
    assert foreign not in listed(key)
    assert not Sandbox.kill(foreign, api_key=key)
    api = control_plane(key)
    assert api.get(f"/sandboxes/{foreign}").status_code == 404
    for route in ("/v2/sandboxes/{}/connect", "/sandboxes/{}/connect", "/sandboxes/{}/timeout"):
        assert api.post(route.format(foreign), json={"timeout": 0}).status_code == 404
    inside = http_client({"E2b-Sandbox-Id": foreign, "X-Access-Token": key})
    assert inside.get("/files", params={"path": "/etc/passwd"}).status_code == 502
    assert sandbox.is_running()


def test_a_token_opens_only_its_own_sandbox(pair: tuple[Sandbox, Sandbox]) -> None:
    crossed = envd_client(pair[0])
    crossed.headers["E2b-Sandbox-Id"] = pair[1].sandbox_id
    for client in (crossed, http_client({"E2b-Sandbox-Id": pair[1].sandbox_id})):
        assert client.get("/files", params={"path": "/etc/passwd"}).status_code == 401
        assert client.post("/process.Process/List", json={}).status_code == 401
        assert client.post("/filesystem.Filesystem/ListDir", json={"path": "/"}).status_code == 401
    assert control_plane(crossed.headers["X-Access-Token"]).get("/sandboxes").status_code == 401

    headers = {"E2b-Sandbox-Id": pair[1].sandbox_id}
    assert http_client(headers).get(pair[0].download_url("/etc/passwd")).status_code == 401


def test_a_wrong_key_is_refused() -> None:
    wrong = "e2b_" + "0" * 40
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key=wrong)
    with pytest.raises(AuthenticationException):
        listed(wrong)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template": "absent"}, "404: .*absent"),
        ({"cpu_count": 0}, "400: "),
        ({"memory_mb": 2**22}, "400: "),
        ({"timeout": -1}, "400: timeout: expected a whole number"),
        ({"network": {"expose_localhost_ports": False}}, "501: network: "),
        ({"network": {"deny_out": ["a.test"]}}, "400: network: denyOut: "),
        ({"lifecycle": {"on_timeout": "pause", "paused_retention": 3600}}, "501: pausedRetention"),
        ({"volume_mounts": {"/data": "absent"}}, "400: .*volume.*absent"),
    ],
)
def test_a_refused_create_leaves_nothing(settings: dict[str, Any], message: str) -> None:
    mark = {"mark": secrets.token_hex(4)}
    with pytest.raises(SandboxException, match=message):
        Sandbox.create(metadata=mark, **settings)
    assert listed(metadata=mark) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "invalid JSON"),
        (b"[]", "expected an object"),
        (b"", "templateID is missing"),
        (b'{"templateID": "base", "envVar": {}}', 'did you mean "envVars"'),
        (b" " * 2**21, "larger than"),
    ],
    ids=["cut", "list", "empty", "slip", "huge"],
)
def test_a_malformed_body_is_explained(body: bytes, message: str) -> None:
    response = control_plane().post("/v2/sandboxes", content=body)
    assert response.status_code == response.json()["code"] == 400
    assert re.search(message, response.json()["message"])
