"""Paddock as an MCP server, to the official SDK and to a client that hangs up."""

import base64
import json
import secrets
import signal
from collections.abc import Iterator

import httpx
import pytest

from harness import Cli, Fleet, Tenant, wait_until
from mcp_server.official import SDK, Session
from paddock import Budget, Sandbox

pytestmark = pytest.mark.packages(SDK)

REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def by_http(fleet: Fleet, key: str, mode: str = "auto") -> Session:
    return Session(mode=mode, url=f"{fleet.url}/mcp", headers={"Authorization": f"Bearer {key}"})


def by_stdio(cli: Cli, *options: str, mode: str = "auto") -> Session:
    return Session(mode=mode, argv=cli.argv("mcp", *options), env=cli.environment())


@pytest.fixture(scope="module")
def http(fleet: Fleet) -> Iterator[Session]:
    with by_http(fleet, fleet.api_key) as session:
        yield session


def call_of(tool: str, **arguments: object) -> dict[str, object]:
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def test_a_model_creates_runs_forks_and_rolls_back(http: Session) -> None:
    labels = {"test": secrets.token_hex(4)}
    created = http("create_sandbox", labels=labels, env={"GREETING": "hi"}, allow=["a.test"])
    assert created["state"] == "running" and created["expire_time"]
    box = {"sandbox_id": created["sandbox_id"]}
    http("write_file", **box, path="note", content="first")
    snapshot = http("create_snapshot", **box)["snapshot"]
    post = "printf 'POST /orders HTTP/1.0\\r\\nHost: a.test\\r\\n\\r\\n' >&3; cat <&3"
    line = f'echo $GREETING >note; bash -c "exec 3<>/dev/tcp/a.test/80; {post}"'
    assert " 200 " in http("run_command", **box, command=line)["stdout"]
    (child,) = http("fork_sandbox", **box)["sandboxes"]

    rolled = http("rollback_sandbox", **box, snapshot=snapshot)
    (effect,) = rolled["not_undone"]["effects"]
    assert (effect["kind"], effect["target"]) == ("request", "POST a.test:80/orders")
    assert http("read_file", **box, path="note")["content"] == "first"
    assert http("read_file", sandbox_id=child["sandbox_id"], path="note")["content"] == "hi\n"
    history = {each["snapshot"] for each in http("list_snapshots", **box)["snapshots"]}
    assert {snapshot, rolled["undo_snapshot"]} <= history
    assert http("resume_sandbox", **box)["state"] == "running"

    listed = http("list_sandboxes", labels=labels)["sandboxes"]
    assert [each["sandbox_id"] for each in listed] == [child["sandbox_id"], box["sandbox_id"]]
    for each in listed:
        http("delete_sandbox", sandbox_id=each["sandbox_id"])
    assert "SANDBOX_NOT_FOUND" in http.fails("run_command", **box, command="true")


@pytest.mark.parametrize(
    ("transport", "mode"),
    [
        ("stdio", "legacy"),
        pytest.param("stdio", "auto", marks=pytest.mark.full),
        pytest.param("http", "legacy", marks=pytest.mark.full),
    ],
)
def test_each_transport_speaks_both_revisions(
    fleet: Fleet, http: Session, sandbox_id: str, transport: str, mode: str
) -> None:
    stdio = transport == "stdio"
    with by_stdio(fleet.cli, mode=mode) if stdio else by_http(fleet, fleet.api_key, mode) as other:
        assert (other.revision, http.revision) == (REVISIONS[mode], REVISIONS["auto"])
        assert other.tools() == http.tools()
        ran = other("run_command", sandbox_id=sandbox_id, command="cat; exit 3", stdin="é\n")
        assert ran == {"exit_code": 3, "stdout": "é\n", "stderr": ""}
        assert other.result("run_comand")["code"] == -32602


def test_commands_end_and_their_output_is_bounded(http: Session, sandbox_id: str) -> None:
    box = {"sandbox_id": sandbox_id}
    output = http("run_command", **box, command="seq 20000")["stdout"]
    assert output.startswith("1\n2\n") and output.endswith("19999\n20000\n")
    assert "[76126 bytes left out]" in output
    assert http("run_command", **box, command="sleep 600", timeout_seconds=1)["timed_out"]
    pid = http("run_command", **box, command="sleep 600", background=True)["pid"]
    assert http("run_command", **box, command=f"kill {pid}")["exit_code"] == 0


def test_files_move_as_text_base64_and_pictures(http: Session, sandbox: Sandbox) -> None:
    box = {"sandbox_id": sandbox.id}
    encoded = base64.encodebytes(PNG).decode()
    assert (
        http("write_file", **box, path="/tmp/d/a.png", content=encoded, base64=True)["size"] == 264
    )
    assert sandbox.files.read_bytes("/tmp/d/a.png") == PNG
    (picture,) = http.result("read_file", **box, path="/tmp/d/a.png")["content"]
    assert (picture["mimeType"], base64.b64decode(picture["data"])) == ("image/png", PNG)
    part = http("read_file", **box, path="/tmp/d/a.png", offset=8, length=3)
    assert part == {"size": 264, "base64": True, "content": "AAEC", "next_offset": 11}

    http("write_file", **box, path="/tmp/d/b", content="a€b")
    first = http("read_file", **box, path="/tmp/d/b", length=3)
    rest = http("read_file", **box, path="/tmp/d/b", offset=first["next_offset"])
    assert (first["content"], rest["content"], rest.get("next_offset")) == ("a", "€b", None)
    listed = http("list_files", **box, path="/tmp/d")["files"]
    assert listed[1] == {"path": "/tmp/d/b", "type": "regular", "size": 5}
    assert "FILE_NOT_FOUND" in http.fails("read_file", **box, path="/tmp/d/c")


def test_whoever_starts_the_server_can_fix_policy_and_budget(cli: Cli) -> None:
    options = ("--allow=a.test", "--budget=requests=7", "--label=by=mcp")
    with by_stdio(cli, *options) as session:
        assert "allow" not in session.tools()["create_sandbox"]["inputSchema"]["properties"]
        assert "has fixed the policy" in session.fails("create_sandbox", allow=["*"])
        made = Sandbox(session("create_sandbox", labels={"by": "me"})["sandbox_id"])
        assert session("get_budget", sandbox_id=made.id)["limits"] == {"requests": 7}
    assert [rule.hosts for rule in made.policy().rules] == [("a.test",)]
    assert (made.budget.get().budget, made.info().labels) == (Budget(requests=7), {"by": "mcp"})
    made.delete()


def test_a_tool_can_do_only_what_its_key_can(
    fleet: Fleet, other_tenant: Tenant, sandbox_id: str
) -> None:
    def post(key: str | None, **headers: str) -> httpx.Response:
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        call = call_of("run_command", sandbox_id=sandbox_id, command="true")
        return httpx.post(
            f"{fleet.url}/mcp", json=call, headers=headers, trust_env=False, timeout=300
        )

    for key in (None, "e2b_" + "0" * 40, Sandbox.connect(sandbox_id).access_token):
        reply = post(key)
        assert (reply.status_code, reply.headers["www-authenticate"][:6]) == (401, "Bearer")
    assert post(fleet.api_key, Origin="https://page.test").status_code == 403
    assert "SANDBOX_NOT_FOUND" in post(other_tenant.api_key).text
    assert "permission_denied" in post(fleet.new_key("default", "read-only")).text


@pytest.mark.parametrize("how", ["cancel", "signal", "hang up"])
def test_a_command_is_killed_when_its_client_no_longer_waits(
    fleet: Fleet, sandbox: Sandbox, how: str
) -> None:
    command = f"echo {secrets.token_hex(4)}; sleep 600"
    call = call_of("run_command", sandbox_id=sandbox.id, command=command, timeout_seconds=600)

    def runs() -> bool:
        return any(command in each.argv for each in sandbox.processes())

    if how == "hang up":
        call["params"]["_meta"] = {"progressToken": 1}  # type: ignore[index]
        headers = {"Authorization": f"Bearer {fleet.api_key}", "Accept": "text/event-stream"}
        with httpx.stream(
            "POST", f"{fleet.url}/mcp", json=call, headers=headers, trust_env=False, timeout=300
        ):
            wait_until(runs, "the command")
    else:
        server = fleet.cli.start("mcp")
        assert server.stdin
        server.stdin.write(json.dumps(call).encode() + b"\n")
        server.stdin.flush()
        wait_until(runs, "the command")
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        if how == "signal":
            server.send_signal(signal.SIGTERM)
        last_words = json.dumps(cancel).encode() + b"\n" if how == "cancel" else None
        assert server.communicate(last_words)[0] == b""
    wait_until(lambda: not runs(), "the command's end")
