"""The limits inside a sandbox, and on what it sends out."""

import contextlib
import struct

import pytest
from tools.agent import Agent, message_in

from harness import Fleet, wait_until
from harness.guest import Guest
from harness.probe import Connection
from harness.world import World
from harness.world.mcp import McpServer, tool
from limits.edges import Limit, edges
from limits.tenant import INVALID, Count, Field, Visitor, fresh, name_server_of
from paddock import TOOLS_URL, Policy, ToolRule

pytestmark = pytest.mark.full


@pytest.fixture
def owner(own: Fleet, guest: Guest) -> Visitor:
    guest.reset()
    return Visitor(own, guest.tenant, sandbox_id=guest.sandbox.id)


def remove_tree(ask: Visitor, depth: int) -> None:
    top = f"/dev/shm/{fresh()}".encode()
    ask("MakeDirectory", path=top + b"/d" * depth)
    ask("RemoveFile", path=top, recursive=True)


def write_attribute(ask: Visitor, size: int) -> None:
    target = {"path": f"/tmp/{fresh()}".encode(), "attributes": {"a": "v" * (size - 1)}}
    ask("WriteFile", target=target, last=True)


# fmt: off
CALLS = [
    Field("receipts.h", "MAX_KEY_LENGTH",
          lambda ask, n:
              ask("MakeDirectory", path=f"/tmp/{fresh()}".encode(), idempotency_key=fresh(n)),
          INVALID + "idempotency_key"),
    Field("base/file.c", "MAX_TREE_DEPTH", remove_tree, "RESOURCE_EXHAUSTED.*deeper"),
    # ext4 needs some of the room itself, so what the agent lets through may still not fit.
    Field("attributes.c", "MAX_TOTAL", write_attribute, INVALID + "the attributes take",
          at_limit="(?!.*the attributes take)"),
    Field("monitoring/queries.c", "MAX_SEARCH_BYTES",
          lambda ask, n: ask("ListSandboxLog", contains="c" * n), INVALID + "search"),
    Count("file/watch.c", "MAX_WATCHERS",
          lambda ask, _: ask("CreateWatcher", watch={"path": b"/usr"}), "watchers"),
]
# fmt: on


@edges(*CALLS)
def test_a_sandbox_stops_just_where_the_manual_says(owner: Visitor, limit: Field | Count) -> None:
    limit.check(owner)


@edges(Limit("process/table.c", "MAX_REMEMBERED"))
def test_the_oldest_exited_command_is_forgotten(owner: Visitor, limit: Limit) -> None:
    tags = [f"remembered-{number}" for number in range(limit.value + 1)]

    def remembered() -> set[str]:
        listed = owner("ListProcesses", include_exited=True).processes
        return {process.command.tag for process in listed} & {*tags}

    for tag in tags[:-1]:
        owner("StartProcess", command={"argv": [b"true"], "tag": tag})
    assert remembered() == {*tags[:-1]}
    owner("StartProcess", command={"argv": [b"true"], "tag": tags[-1]})
    wait_until(lambda: remembered() == {*tags[1:]}, "the first command to be forgotten")


def ask_name_server(guest: Guest, size: int) -> Connection:
    """What follows the question is passed over."""
    query = struct.pack(">6H", 7, 0, 1, 0, 0, 0) + b"\1a\4test\0" + struct.pack(">2H", 1, 1)
    connection = guest.connect(name_server_of(guest), 53)
    connection.send(struct.pack(">H", size) + query.ljust(size, b"\0"))
    return connection


@edges(Limit("dns_stream.c", "MAX_QUERY"))
@pytest.mark.usefixtures("owner")
def test_a_dns_query_over_tcp(guest: Guest, limit: Limit) -> None:
    with ask_name_server(guest, limit.value) as connection:
        connection.receive_until(b"\1a\4test\0")
    with ask_name_server(guest, limit.value + 1) as connection:
        assert connection.rest() == b""


@edges(Limit("tool_lines.h", "MAX_TOOL_LINES_OF_SANDBOX"))
@pytest.mark.usefixtures("owner")
def test_connections_to_the_tools_endpoint(guest: Guest, limit: Limit) -> None:
    """The endpoint itself answers a GET with 405, and keeps the connection."""
    guest.sandbox.set_policy(Policy(tools=[ToolRule("*")]))
    with contextlib.ExitStack() as connections:
        for number in range(limit.value):
            answer = connections.enter_context(guest.open(TOOLS_URL)).request("/mcp")
            assert answer.status == 405, (number, answer)
        assert f"{limit.value} connections" in guest.request(TOOLS_URL).text


@edges(Limit("endpoint/job.c", "MAX_SANDBOX_JOBS"))
def test_open_requests_for_tools(owner: Visitor, guest: Guest, world: World, limit: Limit) -> None:
    agent, mock = Agent(owner.fleet, guest, world), McpServer([tool("read")])
    agent.reset()
    agent.add("files", mock)
    try:
        calls = [agent.begin_call("files__read", wait=True) for _ in range(limit.value)]
        wait_until(lambda: len(mock.calls) == limit.value, "the calls to arrive")
        assert f"may have {limit.value} requests" in agent.ask("tools/list")["error"]["message"]
    finally:
        mock.go.set()
    assert not any(message_in(call.answer())["result"]["isError"] for call in calls)
