"""Servers that run in sandboxes of their own."""

import json

import pytest

from harness import Fleet
from harness.probe import Probe
from harness.waiting import wait_until
from harness.world import World
from harness.world.mcp import CURRENT, PREVIOUS
from paddock import (
    Budget,
    Client,
    PermissionDeniedError,
    Policy,
    Rule,
    Sandbox,
    SandboxInfo,
    ToolProcess,
    ToolServerFailedError,
)
from tools.agent import Agent, Caller, message_in, stdio_server, text_of


def sandboxes_of(agent: Agent, server: str) -> list[SandboxInfo]:
    return list(agent.client.sandboxes.list(labels={"paddock.tool-server": server}))


def test_a_server_runs_in_its_own_sandbox(agent: Agent, fleet: Fleet, world: World) -> None:
    secret = agent.guest.new_secret("a.test", allow_plain_http=True)
    server = stdio_server(
        env={"KEY": f"${{secrets.{secret.name}}}"},
        setup="echo once >>/tmp/setup",
        policy=Policy([Rule.allowing("a.test")]),
    )
    assert agent.tools.set_server("shell", server).protocol_version == PREVIOUS
    (own,) = sandboxes_of(agent, "shell")
    line = "echo $PADDOCK_SANDBOX_ID $KEY; cat /tmp/setup"
    assert agent.use("shell__run", line=line) == f"{own.id} {secret.placeholder}\nonce\n"
    agent.use("shell__run", line='curl -sH "X-Api-Key: $KEY" http://a.test/private')
    assert world.a.requests[-1].credentials == {secret.value}
    assert agent.recorded()[0].secrets == (secret.name,)
    with (
        Client(fleet.url, fleet.new_key(agent.guest.tenant.id)) as member,
        pytest.raises(PermissionDeniedError, match="tool-server:shell"),
    ):
        Sandbox(own.id, client=member).run(["true"])

    # Calls overlap, and each gets its own answer.
    with agent.begin_call("shell__run", line="mkfifo /tmp/pipe 2>&-; cat /tmp/pipe") as first:
        assert agent.use("shell__run", line="mkfifo /tmp/pipe 2>&-; echo hi >/tmp/pipe") == ""
        assert text_of(message_in(first.answer())["result"]) == "hi\n"

    assert "exited with 137" in agent.failure("shell__run", line="kill -9 $SERVER")
    assert agent.use("shell__run", line="cat /tmp/setup") == "once\n"
    agent.use("shell__run", describe="Something else.")
    assert "has changed, and is held" in agent.failure("shell__run")
    agent.tools.delete_server("shell")
    assert sandboxes_of(agent, "shell") == []


@pytest.mark.full
def test_a_call_pays_for_the_secrets_of_its_servers_sandbox(agent: Agent) -> None:
    secret = agent.guest.new_secret("a.test")
    agent.tools.set_server("shell", stdio_server(env={"KEY": f"${{secrets.{secret.name}}}"}))
    budget = Budget(secret_uses=1)
    with Sandbox.create(tools="*", budget=budget, ephemeral=True, client=agent.client) as sandbox:
        caller = Caller(Probe(sandbox))
        caller.use("shell__run", line="echo called >>/tmp/calls")
        assert "budget" in caller.failure("shell__run", line="echo called >>/tmp/calls")
    assert agent.use("shell__run", line="cat /tmp/calls") == "called\n"


@pytest.mark.full
def test_a_server_that_cannot_start_says_why(agent: Agent) -> None:
    for server, cause in (
        (ToolProcess(["sh", "-c", "echo no config >&2; exit 3"]), "exited with 3.*no config"),
        (ToolProcess(["absent"]), "absent"),
        (stdio_server(setup=["true", "echo no disk; false"]), "line 2 of its setup.*no disk"),
    ):
        with pytest.raises(ToolServerFailedError, match=cause):
            agent.tools.set_server("broken", server)
        assert sandboxes_of(agent, "broken") == []


@pytest.mark.full
def test_a_server_outlasts_its_sandbox_and_its_gateway(agent: Agent, fleet: Fleet) -> None:
    added = agent.cli.json("tool set-server", "shell", "--", *stdio_server("current").argv)
    assert added["server"]["protocolVersion"] == CURRENT
    large = "é" * 400_000
    assert agent.use("shell__run", line="tee /tmp/note", input=large) == large
    fleet.restart("tool-gateway")
    line = "wc -c </tmp/note; pgrep -cf 'mock[ ]MCP'"
    assert agent.use("shell__run", line=line).split() == ["800000", "1"]

    (first,) = sandboxes_of(agent, "shell")
    Sandbox(first.id, client=agent.client).delete()
    assert agent.use("shell__run", line="echo $PADDOCK_SANDBOX_ID").strip() not in ("", first.id)
    params = {"name": "shell__run", "_meta": {"progressToken": 7}}
    with agent.begin("tools/call", **params) as connection:
        assert '"progressToken":7' in connection.answer().text


@pytest.mark.full
def test_callers_can_have_a_sandbox_each_which_goes_when_idle(agent: Agent) -> None:
    agent.tools.set_server("shell", stdio_server(sharing="none"))
    line = "echo $PADDOCK_SANDBOX_ID"
    with Sandbox.create(tools="shell", ephemeral=True, client=agent.client) as other:
        own = agent.use("shell__run", line=line)
        assert Caller(Probe(other)).use("shell__run", line=line) != own
        assert agent.use("shell__run", line=line) == own
    agent.tools.set_server("shell", stdio_server(idle_timeout=1), call_timeout=10)
    wait_until(lambda: not sandboxes_of(agent, "shell"), "the sandboxes to go")


@pytest.mark.full
def test_a_package_of_a_server_json_is_fetched_in_its_sandbox(agent: Agent, world: World) -> None:
    package = {"registryType": "npm", "identifier": "absent", "version": "1.0.0"}
    package |= {"registryBaseUrl": "http://a.test/registry"}
    server = agent.tools.convert(json.dumps({"name": "a/b", "packages": [package]}))
    assert isinstance(server, ToolProcess)
    world.forget()
    with pytest.raises(ToolServerFailedError, match="npm"):
        agent.tools.set_server(
            "npm", ToolProcess(server.argv, policy=Policy([Rule.allowing("a.test")]))
        )
    assert "/registry/absent" in [each.path for each in world.a.requests]
