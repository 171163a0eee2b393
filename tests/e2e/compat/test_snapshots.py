"""Pause, resume, fork and snapshots, through E2B's unchanged SDK."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pytest
from e2b import (
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
)

from harness import Fleet, Tenant, wait_until
from harness.envd import control_plane

pytestmark = pytest.mark.usefixtures("fleet")

IN_MEMORY = "/dev/shm/mark"
ON_DISK = "mark"


def marked(**settings: Any) -> Sandbox:
    """A new sandbox with its id in memory and on disk."""
    sandbox = Sandbox.create(timeout=3600, **settings)
    sandbox.files.write_files(
        [{"path": p, "data": sandbox.sandbox_id} for p in (IN_MEMORY, ON_DISK)]
    )
    return sandbox


@pytest.fixture(scope="module")
def sandbox(fleet: Fleet) -> Iterator[Sandbox]:
    with marked() as shared:
        yield shared


def listed(*states: SandboxState) -> list[str]:
    page = Sandbox.list(SandboxQuery(state=list(states))).next_items()
    return [info.sandbox_id for info in page]


def await_pause(sandbox: Sandbox) -> None:
    sandbox.set_timeout(0)
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED, "the pause", timeout=480)


def pause_mode(sandbox: Sandbox) -> Any:
    return control_plane().get(f"/sandboxes/{sandbox.sandbox_id}").json()["pauseMode"]


def test_pause_and_connect_keep_processes(sandbox: Sandbox) -> None:
    command = sandbox.commands.run("head -1", background=True, stdin=True, timeout=0)
    # The fleet's first snapshot also stores the template.
    assert sandbox.pause(request_timeout=480)
    assert not sandbox.pause()
    with pytest.raises(TimeoutException):
        command.wait()

    assert not sandbox.is_running()
    assert (sandbox.get_info().state, pause_mode(sandbox)) == (SandboxState.PAUSED, "full")
    assert sandbox.sandbox_id in set(listed()) & set(listed(SandboxState.PAUSED))
    assert sandbox.sandbox_id not in listed(SandboxState.RUNNING)
    with pytest.raises(TimeoutException, match="was not found"):
        sandbox.files.read(ON_DISK)
    with pytest.raises(SandboxNotFoundException):
        sandbox.set_timeout(60)

    route = f"/v2/sandboxes/{sandbox.sandbox_id}/connect"
    assert [control_plane().post(route, json={"timeout": 3600}).status_code for _ in "12"] == [
        201,
        200,
    ]
    again = sandbox.commands.connect(command.pid)
    again.send_stdin("still here\n")
    assert again.wait().stdout == "still here\n"


def test_forks_have_their_parents_state_and_an_identity_of_their_own(sandbox: Sandbox) -> None:
    with ExitStack() as stack:
        forks = [
            stack.enter_context(fork) for fork in sandbox.fork(count=2) if isinstance(fork, Sandbox)
        ]
        assert len({each.sandbox_id for each in (sandbox, *forks)}) == 3
        for fork in forks:
            result = fork.commands.run(f"echo $(cat {IN_MEMORY}) $E2B_SANDBOX_ID; rm {ON_DISK}")
            assert result.stdout == f"{sandbox.sandbox_id} {fork.sandbox_id}\n"
    assert sandbox.files.exists(ON_DISK)
    with pytest.raises(SandboxNotFoundException):
        forks[0].fork()


def test_a_snapshot_is_a_template_until_it_is_deleted(sandbox: Sandbox) -> None:
    name = f"my_snapshot-{secrets.token_hex(4)}"
    command = sandbox.commands.run("head -1", background=True, stdin=True, timeout=0)
    unnamed, named = sandbox.create_snapshot(), sandbox.create_snapshot(name)
    command.send_stdin("never dropped\n")
    assert command.wait().stdout == "never dropped\n"
    assert (unnamed.names, named.names) == ([], [f"{name}:default"])

    pages = sandbox.list_snapshots(limit=1)
    assert [pages.next_items(), pages.next_items(), pages.has_next] == [[named], [unnamed], False]
    assert Sandbox.list_snapshots(name=name).next_items() == [named]
    assert Sandbox.list_snapshots(sandbox_id="another", name=name).next_items() == []

    with Sandbox.create(named.snapshot_id) as child:
        result = child.commands.run(f"echo $(cat {IN_MEMORY}) $E2B_SANDBOX_ID")
        assert result.stdout == f"{sandbox.sandbox_id} {child.sandbox_id}\n"
    for snapshot in (named, unnamed):
        assert Sandbox.delete_snapshot(snapshot.snapshot_id)
        assert not Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert Sandbox.list_snapshots(name=name).next_items() == []
    with pytest.raises(SandboxException, match="404"):
        Sandbox.create(named.snapshot_id)


def test_each_tag_of_a_name_is_a_snapshot_of_its_own(sandbox: Sandbox) -> None:
    name = f"tagged-{secrets.token_hex(4)}"
    tagged = sandbox.create_snapshot(f"my-team/{name}:V1.2")
    assert (tagged.snapshot_id, tagged.names) == (f"{name}:v1.2", [f"{name}:v1.2"])
    assert Sandbox.list_snapshots(name=tagged.snapshot_id).next_items() == [tagged]
    assert not Sandbox.delete_snapshot(name)
    hidden = control_plane().post("/v3/templates", json={"name": name, "tags": ["v1", "v1.2"]})
    assert hidden.json()["message"].startswith(f"'{name}:v1.2' is the name of a snapshot")
    with Sandbox.create(tagged.snapshot_id) as child:
        assert child.files.read(IN_MEMORY) == sandbox.sandbox_id
    assert [Sandbox.delete_snapshot(tagged.snapshot_id) for _ in range(2)] == [True, False]


def test_another_tenant_reaches_no_saved_state(sandbox: Sandbox, other_tenant: Tenant) -> None:
    snapshot, key = sandbox.create_snapshot().snapshot_id, other_tenant.api_key
    for action in ("pause", "resume", "fork", "snapshots"):
        response = control_plane(key).post(f"/sandboxes/{sandbox.sandbox_id}/{action}", json={})
        assert response.status_code == 404, action
    assert sandbox.list_snapshots(api_key=key).next_items() == []
    assert Sandbox.list_snapshots(name=snapshot, api_key=key).next_items() == []
    with pytest.raises(SandboxException, match="404"):
        Sandbox.create(snapshot, api_key=key)
    assert not Sandbox.delete_snapshot(snapshot, api_key=key)
    assert Sandbox.delete_snapshot(snapshot)


@pytest.mark.parametrize(
    ("action", "body", "status"),
    [
        ("fork", {"count": 0}, 400),
        ("fork", {"count": 101}, 400),
        ("pause", {"memory": "no"}, 400),
        ("pause", {"requireHealthyGuest": True}, 501),
        ("snapshots", {"name": "two words"}, 400),
        ("snapshots", {"name": "tagged:"}, 400),
    ],
    ids=str,
)
def test_bad_requests_change_nothing(sandbox: Sandbox, action: str, body: Any, status: int) -> None:
    before = listed(SandboxState.RUNNING)
    response = control_plane().post(f"/sandboxes/{sandbox.sandbox_id}/{action}", json=body)
    assert response.status_code == status
    assert listed(SandboxState.RUNNING) == before


def test_a_timeout_can_pause_and_a_call_can_wake() -> None:
    with marked(lifecycle={"on_timeout": "pause", "auto_resume": True}) as sleeper:
        lifecycle = sleeper.get_info().lifecycle
        assert lifecycle and (lifecycle["on_timeout"], lifecycle["auto_resume"]) == ("pause", True)
        await_pause(sleeper)
        assert sleeper.files.read(IN_MEMORY) == sleeper.sandbox_id
        assert sleeper.is_running()


@pytest.mark.full
def test_a_pause_without_memory_boots_afresh_in_a_new_shape() -> None:
    with marked(lifecycle={"on_timeout": {"action": "pause", "mode": "filesystem"}}) as sandbox:
        await_pause(sandbox)
        assert pause_mode(sandbox) == "filesystem"
        body = {"timeout": 600, "memory": False, "memoryMB": 640}
        resumed = control_plane().post(
            f"/sandboxes/{sandbox.sandbox_id}/resume", json=body, timeout=480
        )
        assert (resumed.status_code, resumed.json()["memoryMB"]) == (201, 640)
        assert sandbox.files.read(ON_DISK) == sandbox.sandbox_id
        assert not sandbox.files.exists(IN_MEMORY)
