"""Calls of remote servers: policy, approval, credentials, failures and the audit log."""

import json
import os
import signal

import pytest

from harness import Fleet
from harness.probe import Probe
from harness.processes import Process
from harness.waiting import wait_until
from harness.world import World
from harness.world.http import Response
from harness.world.mcp import CURRENT, PREVIOUS, McpServer, text, tool
from paddock import (
    TOOLS_URL,
    Budget,
    Client,
    HeldToolCall,
    PaddockError,
    PermissionDeniedError,
    Policy,
    RemoteToolServer,
    Rule,
    Sandbox,
    Scope,
    ToolRule,
)
from tools.agent import Agent, Caller, failure_of, message_in, text_of


def files(revision: str = CURRENT) -> McpServer:
    return McpServer([tool("read", "Reads a file."), tool("erase", "Erases a file.")], revision)


@pytest.mark.parametrize("revision", [CURRENT, PREVIOUS])
def test_a_call_gets_its_secret_outside_the_guest(agent: Agent, revision: str) -> None:
    secret = agent.guest.new_secret("a.test")
    mock = files(revision)
    mock.token = secret.value
    mock.results["erase"] = lambda request: text(request.headers["authorization"])
    assert agent.add("files", mock, secret.name).protocol_version == revision

    assert json.loads(agent.use("files__read", path="/é")) == {"path": "/é"}
    assert agent.use("call_tool", name="files__erase") == "Bearer " + "*" * len(secret.value)
    assert mock.calls == [("read", {"path": "/é"}), ("erase", {})]
    first, _ = agent.recorded(count=2)
    assert (first.sandbox_id, first.outcome) == (agent.sandbox.id, "ok")
    assert (first.secrets, first.chain) == ((secret.name,), agent.sandbox.info().chain)
    details = {"server": "files", "tool": "read", "arguments": '{"path":"/é"}'}
    assert first.details == details | {"rule": "tool rule 1"}

    agent.client.secrets.delete(secret.name)
    assert secret.name in agent.failure("files__read")
    assert len(mock.calls) == 2


def test_a_secret_goes_only_where_it_is_bound(agent: Agent, world: World) -> None:
    mock = files()
    for binding, scheme, obstacle in (
        ({"hosts": "b.test"}, "https", "not bound to that host"),
        ({"paths": "/other/**"}, "https", "not bound to POST requests for that path"),
        ({"headers": "x-other"}, "https", "not bound to that header"),
        ({}, "http", "only over TLS"),
    ):
        name = agent.guest.new_secret(binding.pop("hosts", "a.test"), **binding).name
        remote = RemoteToolServer(agent.url_of(mock, scheme), {"X-Key": f"${{secrets.{name}}}"})
        with pytest.raises(PermissionDeniedError, match=obstacle):
            agent.tools.set_server("files", remote)
    assert mock.requests == []

    world.forget()
    for site in (world.private, world.host, world.loopback):
        with pytest.raises(PaddockError, match="closed range"):
            agent.tools.set_server("near", f"http://{site.address}/mcp")
        assert site.untouched
    assert list(agent.tools.list_servers()) == []


def test_policy_goes_by_tool_and_argument(agent: Agent) -> None:
    agent.add("files", mock := files())
    agent.allow(
        ToolRule("files/erase", "deny"),
        ToolRule("files", arguments={"path": "/work/**"}, name="our files"),
    )
    assert agent.listed() == agent.found("file") == ["files__read"]
    assert agent.found("erases") == []
    agent.use("files__read", path="/work/a")
    for arguments in ({"path": "/work/../etc"}, {}, {"path": "/work/a", "Path": "/etc"}):
        refusal = agent.failure("files__read", **arguments)
        assert "'our files' lets files/read through only if path is `/work/**`" in refusal

    hidden, absent = (agent.ask("tools/call", name=f"files__{n}") for n in ("erase", "esare"))
    assert json.dumps(hidden).replace("erase", "esare") == json.dumps(absent)
    assert agent.ask("tools/call", name="call_tool", arguments={"name": "files__erase"}) == hidden
    assert mock.calls == [("read", {"path": "/work/a"})]
    assert [each.outcome for each in agent.recorded(count=7)] == ["ok"] + ["denied"] * 6

    agent.sandbox.set_policy(Policy(default="allow"))
    refused = agent.guest.request(TOOLS_URL, "POST")
    assert (refused.status, "pass `--tool SERVER`" in refused.text) == (403, True)


def test_ceilings_scopes_and_tenants_bound_tools(agent: Agent, fleet: Fleet) -> None:
    agent.add("files", out_of_scope := files())
    agent.add("more", files())
    agent.client.network.set_ceiling(Policy(default="allow", tools=[ToolRule("*/erase", "deny")]))
    try:
        assert agent.listed() == ["files__read", "more__read"]
        key = agent.client.keys.mint("narrow", scope=Scope(tool_servers=["more"]))
        with (
            Client(fleet.url, key.secret) as narrow,
            Sandbox.create(tools="*", ephemeral=True, client=narrow) as sandbox,
        ):
            caller = Caller(Probe(sandbox))
            sandbox.set_policy(Policy(tools=[ToolRule("files"), ToolRule("more")]))
            assert caller.listed() == caller.found("file") == ["more__read"]
            assert caller.use("more__read") == "{}"
            assert "has no tool" in caller.ask("tools/call", name="files__read")["error"]["message"]
    finally:
        agent.client.network.set_ceiling(None)
    with Sandbox.create(tools="*", ephemeral=True) as strangers:
        stranger = Caller(Probe(strangers))
        assert "files__read" not in stranger.listed()
        assert "error" in stranger.ask("tools/call", name="files__read")
    assert out_of_scope.calls == []


def test_a_call_waits_for_its_approval_and_goes_once(agent: Agent) -> None:
    agent.add("files", mock := files())
    agent.allow(ToolRule("files/erase", "ask"))
    approvals = agent.client.approvals
    with agent.begin_call("files__erase", path="/a") as waiting:
        approval = approvals.wait(sandbox_id=agent.sandbox.id)
        assert approval.tool_call == HeldToolCall("files", "erase")
        assert (b"".join(approvals.body(approval)), mock.calls) == (b'{"path":"/a"}', [])
        approvals.approve(approval)
        assert text_of(message_in(waiting.answer())["result"]) == '{"path": "/a"}'
    assert approvals.wait_for_end(approval).state == "sent"
    assert agent.recorded()[0].details["approval"] == approval.id

    waiting = agent.begin_call("files__erase", path="/a")
    approvals.deny(approvals.wait(sandbox_id=agent.sandbox.id), "not again")
    assert "not again" in failure_of(waiting)

    with agent.begin_call("files__erase", path="/left"):
        approval = approvals.wait(sandbox_id=agent.sandbox.id)
    assert approvals.wait_for_end(approval).state == "not_sent"

    waiting = agent.begin_call("files__erase", path="/late")
    approval = approvals.wait(sandbox_id=agent.sandbox.id)
    agent.allow("files/read")
    approvals.approve(approval)
    assert "no rule allows files/erase" in failure_of(waiting)
    assert mock.calls == [("erase", {"path": "/a"})]


def test_network_rules_that_ask_do_not_hold_the_endpoint(agent: Agent) -> None:
    agent.add("files", files())
    everything = [Rule(action="ask", hosts="*", timeout=1), Rule(hosts="*")]
    agent.sandbox.set_policy(Policy(everything, tools=[ToolRule("files")]))
    agent.client.network.set_ceiling(Policy(everything, tools=[ToolRule("*")]))
    try:
        assert agent.use("files__read") == "{}"
        assert "approv" in agent.guest.request("http://a.test/").text
    finally:
        agent.client.network.set_ceiling(None)


def test_a_call_spends_the_budget_and_no_rollback_undoes_it(agent: Agent) -> None:
    secret = agent.guest.new_secret("a.test")
    agent.add("files", mock := files(), secret.name)
    agent.add("open", files())
    budget = Budget(secret_uses=1, requests=100)
    with Sandbox.create(tools="*", budget=budget, client=agent.client) as sandbox:
        caller = Caller(Probe(sandbox))
        before = sandbox.snapshot()
        caller.use("files__read")
        (effect,) = sandbox.rollback(before.id).effects.effects
        assert (effect.kind, effect.target) == ("tool_call", "files/read")
        assert (effect.count, effect.secrets) == (1, [secret.name])
        caller.probe.attach()
        assert "the budget of 1 secret use" in caller.failure("files__read")
        caller.use("open__read")
        assert sandbox.budget.get().spent.secret_uses == 1
    assert len(mock.calls) == 1


def test_progress_and_marked_arguments_pass(agent: Agent) -> None:
    region = {"type": "string", "x-mcp-header": "Region"}
    agent.add("db", mock := McpServer([tool("query", region=region)]))
    assert "x-mcp-header" not in json.dumps(agent.ask("tools/list"))
    params = {"name": "db__query", "arguments": {"region": "é"}, "_meta": {"progressToken": "t"}}
    with agent.begin("tools/call", **params) as connection:
        lines = connection.answer().text.splitlines()
    *steps, last = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
    assert [step["params"] for step in steps] == [
        {"progressToken": "t", "progress": done, "total": 100} for done in (0, 50, 100)
    ]
    assert "result" in last
    assert mock.requests[-1].headers["mcp-param-region"] == "=?base64?w6k=?="


def test_a_failing_server_is_never_called_twice(agent: Agent) -> None:
    answers = {
        "status": (Response(500, b"oops"), "HTTP status 500 and no MCP response: oops"),
        "moved": (Response(307, headers={"location": "/mcp"}), "redirects are not followed"),
        "junk": (Response(200, b'{"id": 1, "id": 2}'), "cannot be read"),
        "huge": (text("x" * (5 << 20)), "larger than 4 MiB"),
        "cut": (Response(200, b":\n\n", {"content-type": "text/event-stream"}), "stream ended"),
        "asks": ({"resultType": "input_required", "inputRequests": {"a": {}}}, "asks for input"),
    }
    mock = McpServer([tool(name) for name in answers])
    mock.results = dict.fromkeys(answers, lambda request: answers[request.headers["mcp-name"]][0])
    agent.add("bad", mock)
    for name, (_, cause) in answers.items():
        assert cause in agent.failure(f"bad__{name}")
    assert [name for name, _ in mock.calls] == list(answers)
    assert [each.outcome for each in agent.recorded(count=6)] == ["unknown"] * 5 + ["failed"]


@pytest.mark.full
def test_a_session_is_renewed_and_a_call_that_is_left_is_cancelled(agent: Agent) -> None:
    agent.add("files", mock := files(PREVIOUS))
    agent.use("files__read")
    mock.sessions.clear()
    agent.use("files__read")
    with agent.begin_call("files__read", wait=True):
        wait_until(lambda: len(mock.calls) == 3, "the call")
    wait_until(lambda: "notifications/cancelled" in mock.methods(), "its cancellation")
    mock.go.set()
    assert mock.methods().count("initialize") == 3


@pytest.mark.full
def test_connections_that_have_closed_do_not_count_against_the_limit(agent: Agent) -> None:
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    curl = ["curl", "-sS", "-HConnection: close", "--json", ping, *[TOOLS_URL] * 300]
    assert agent.sandbox.run(curl, check=True).stdout.count('"result"') == 300


@pytest.mark.full
def test_a_call_has_a_time_limit(agent: Agent) -> None:
    agent.add("files", mock := files(), call_timeout=1)
    assert "did not answer in time" in agent.failure("files__read", wait=True)
    mock.go.set()


@pytest.mark.full
def test_a_gateway_that_stops_ends_its_calls_and_waits_for_nothing_else(
    agent: Agent, fleet: Fleet
) -> None:
    settings = (fleet.state_dir / "settings/tool-gateway.yaml").read_text()
    fleet.configure("tool-gateway", json.dumps(json.loads(settings) | {"shutdown.grace": "1h"}))
    fleet.restart("tool-gateway")
    fleet.configure("tool-gateway", settings)
    agent.add("files", mock := files())
    agent.allow(ToolRule("files/erase", "ask"), "files")
    sent = agent.begin_call("files__read", wait=True)
    wait_until(lambda: mock.calls, "the call")
    held = agent.begin_call("files__erase")
    pending = agent.client.approvals.wait(sandbox_id=agent.sandbox.id)
    idle = agent.begin("tools/list")
    message_in(idle.answer())

    gateway = Process(fleet.pid("tool-gateway"))
    os.kill(gateway.pid, signal.SIGTERM)
    try:
        assert "the tool-gateway stopped while the call waited" in failure_of(held)
        mock.go.set()
        assert text_of(message_in(sent.answer())["result"]) == '{"wait": true}'
    finally:
        mock.go.set()
        wait_until(lambda: not gateway.lives, "the gateway's end")
        fleet.up()
    assert agent.client.approvals.get(pending).state == "not_sent"
    assert [each.outcome for each in agent.recorded(count=2)] == ["not_sent", "ok"]
    assert agent.listed() == ["files__erase", "files__read"]


@pytest.mark.full
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_sends_nothing_again(agent: Agent, fleet: Fleet, how: int) -> None:
    agent.add("files", mock := files())
    agent.allow(ToolRule("files", "ask"))
    approvals = agent.client.approvals
    sent = agent.begin_call("files__erase", wait=True)
    approvals.approve(released := approvals.wait(sandbox_id=agent.sandbox.id))
    wait_until(lambda: mock.calls, "the call")
    held = agent.begin_call("files__read")
    pending = approvals.wait(sandbox_id=agent.sandbox.id)
    fleet.restart("tool-gateway", how)
    mock.go.set()
    sent.close()
    held.close()

    assert approvals.wait_for_end(released).state == "unknown"
    assert approvals.wait_for_end(pending).state == "not_sent"
    assert mock.calls == [("erase", {"wait": True})]
    assert agent.listed() == ["files__erase", "files__read"]
