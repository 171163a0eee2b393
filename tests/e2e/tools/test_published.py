"""The MCP project's own SDK, server and conformance suite."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.conformance import (
    CONFORMANCE,
    OF_ANY_SERVER,
    OF_ITS_TOOLS,
    UNTESTABLE,
    run_conformance,
)
from harness.packages import packages_of
from harness.world import World
from harness.world.mcp import CURRENT, PREVIOUS, Json, McpServer, text, tool
from paddock import Sandbox, ToolProcess, ToolRule
from tools.agent import Agent, text_of

SDK = Path(__file__).parents[1] / "mcp_sdk"


def python() -> Path:
    return packages_of(SDK) / "bin/python"


def visit(agent: Agent, *calls: tuple[str, Json]) -> list[Json]:
    """What the SDK's client saw at the sandbox's endpoint, in each era."""
    token = agent.relay_token()
    with agent.sandbox.ports.forward(50005) as forward:
        url = f"http://127.0.0.1:{forward.port}/mcp"
        command = [python(), SDK / "client.py", url, token, json.dumps(calls)]
        visits: list[Json] = json.loads(subprocess.check_output(command))
    assert [each["revision"] for each in visits] == [CURRENT, PREVIOUS]
    return visits


@pytest.mark.packages(SDK)
def test_the_official_sdk_works_on_both_sides(agent: Agent, world: World) -> None:
    command = [python(), SDK / "server.py", world.b.address]
    with world.inside(lambda: subprocess.Popen(command, stdout=subprocess.PIPE)) as server:
        try:
            assert server.stdout
            url = f"http://{world.b.address}:{int(server.stdout.readline())}/mcp"
            assert agent.tools.set_server("sums", url).protocol_version == CURRENT
            visits = visit(
                agent, ("sums__add", {"a": 2, "b": 3}), ("search_tools", {"query": "add"})
            )
        finally:
            server.kill()
    for seen in visits:
        assert seen["tools"] == ["search_tools", "call_tool", "sums__add"]
        added, found = (each["structuredContent"] for each in seen["results"])
        assert (added, found["tools"][0]["name"]) == ({"result": 5}, "sums__add")


@pytest.mark.full
@pytest.mark.packages(SDK)
def test_mcp_server_git_works_behind_the_gateway(agent: Agent) -> None:
    (libraries,) = packages_of(SDK).glob("lib/*/site-packages")
    archive = subprocess.check_output(["tar", "-C", libraries, "--exclude=./pip", "-c", "."])
    with Sandbox.create(client=agent.client) as maker:
        maker.files.write("/tmp/libraries.tar", archive)
        unpack = "mkdir ~/libraries && tar -C ~/libraries -xf /tmp/libraries.tar"
        maker.run(["sh", "-c", unpack], check=True)
        snapshot = maker.snapshot()
    repository = "/home/user/repo"
    server = ToolProcess(
        ["python3", "-m", "mcp_server_git", "--repository", repository],
        env={"PYTHONPATH": "/home/user/libraries"},
        setup=f"git init -q {repository} && echo hello >{repository}/note",
        template=snapshot.id,
    )
    assert agent.tools.set_server("git", server, unprefixed=True).accepted_tool_count >= 12
    agent.allow(
        ToolRule("git/git_reset", "deny"), ToolRule("git", arguments={"repo_path": repository})
    )
    here = {"repo_path": repository}
    for seen in visit(
        agent,
        ("git_add", here | {"files": ["note"]}),
        ("git_commit", here | {"message": "Say hello"}),
        ("git_log", here),
        ("git_status", {"repo_path": "/etc"}),
    ):
        assert "git_commit" in seen["tools"] and "git_reset" not in seen["tools"]
        *_, log, elsewhere = seen["results"]
        assert "Say hello" in text_of(log)
        assert "Paddock denied this call" in text_of(elsewhere)


def conformance_tools() -> McpServer:
    image = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
    resource = {"uri": "test://r", "mimeType": "text/plain", "text": "r"}
    embedded = {"type": "resource", "resource": resource}
    results: dict[str, Json] = {
        "test_simple_text": text("Text."),
        "test_image_content": {"content": [image]},
        "test_audio_content": {"content": [image | {"type": "audio", "mimeType": "audio/wav"}]},
        "test_embedded_resource": {"content": [embedded]},
        "test_multiple_content_types": {"content": [*text("Text.")["content"], image, embedded]},
        "test_error_handling": text("It failed.") | {"isError": True},
        "test_tool_with_progress": text("Done."),
    }
    schemas = tool("json_schema_2020_12_tool", address={"$ref": "#/$defs/address"})
    schemas["inputSchema"] |= {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    }
    mock = McpServer([*map(tool, results), schemas])
    mock.results = dict.fromkeys(results, lambda request: results[request.headers["mcp-name"]])
    return mock


@pytest.mark.full
@pytest.mark.packages(CONFORMANCE)
@pytest.mark.parametrize("revision", [PREVIOUS, CURRENT])
def test_the_conformance_suite_passes_but_for_what_is_not_offered(
    agent: Agent, revision: str
) -> None:
    agent.add("suite", conformance_tools(), unprefixed=True)
    token = agent.relay_token()
    with agent.sandbox.ports.forward(50005) as forward:
        report = run_conformance(f"http://127.0.0.1:{forward.port}/mcp", token, revision)
    assert report.passed == OF_ANY_SERVER[revision] | OF_ITS_TOOLS
    assert report.failed == UNTESTABLE[revision]
