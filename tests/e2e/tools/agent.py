"""A sandbox that speaks MCP to its endpoint, and its tenant's admin."""

import json
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import Fleet
from harness.cli import ROOT
from harness.guest import Guest
from harness.probe import Answer, Connection, Probe
from harness.waiting import wait_until
from harness.world import World
from harness.world.mcp import CURRENT, META, Json, McpServer
from paddock import (
    TOOLS_URL,
    AuditRecord,
    Grant,
    Policy,
    RemoteToolServer,
    ToolProcess,
    ToolRule,
    ToolServer,
)

STDIO_SERVER = Path(__file__).with_name("stdio_server.py").read_text()
RELAY = ROOT / "deploy/images/base/files/usr/local/lib/mcp_gateway.py"


def message_in(answer: Answer) -> Json:
    """A slow answer comes as a stream of events."""
    assert answer.status == 200, answer
    message: Json = json.loads(answer.text.rpartition("\ndata: ")[2].encode("latin-1"))
    return message


def text_of(result: Json) -> str:
    return "".join(item["text"] for item in result["content"])


class Caller:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe

    def begin(self, method: str, target: str = "/mcp", **params: Any) -> Connection:
        meta = {META + "protocolVersion": CURRENT, META + "clientCapabilities": {}}
        params["_meta"] = meta | params.get("_meta", {})
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": CURRENT,
            "Mcp-Method": method,
        } | ({"Mcp-Name": params["name"]} if "name" in params else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        connection = self.probe.open(TOOLS_URL)
        connection.ask(target, "POST", headers, json.dumps(body))
        return connection

    def ask(self, method: str, target: str = "/mcp", **params: Any) -> Json:
        with self.begin(method, target, **params) as connection:
            return message_in(connection.answer())

    def begin_call(self, tool: str, /, **arguments: Any) -> Connection:
        return self.begin("tools/call", name=tool, arguments=arguments)

    def use(self, tool: str, /, **arguments: Any) -> str:
        result = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert not result["isError"], result
        return text_of(result)

    def failure(self, tool: str, /, **arguments: Any) -> str:
        return failure_of(self.begin_call(tool, **arguments))

    def listed(self) -> list[str]:
        """Without the endpoint's own two."""
        names: list[str] = []
        cursor = None
        while True:
            page = self.ask("tools/list", cursor=cursor)["result"]
            names += [each["name"] for each in page["tools"]]
            if not (cursor := page.get("nextCursor")):
                assert names[:2] == ["search_tools", "call_tool"]
                return names[2:]

    def found(self, query: str, **more: Any) -> list[str]:
        return [
            t["name"] for t in json.loads(self.use("search_tools", query=query, **more))["tools"]
        ]


def failure_of(connection: Connection) -> str:
    with connection:
        result = message_in(connection.answer())["result"]
    assert result["isError"], result
    return text_of(result)


class Agent(Caller):
    def __init__(self, fleet: Fleet, guest: Guest, world: World) -> None:
        super().__init__(guest)
        self.guest, self.sandbox, self.client = guest, guest.sandbox, guest.client
        self.tools = guest.client.tools
        self.cli = fleet.cli.with_variables(PADDOCK_API_KEY=guest.tenant.api_key)
        self._site = world.a
        self._relay_token = ""
        guest.grant(Grant(static_hosts={world.a.name: world.a.address}))

    def reset(self) -> None:
        self.guest.call("close_all")
        for server in list(self.tools.list_servers()):
            self.tools.delete_server(server.name)
        self._site.mcp_servers.clear()
        self.allow("*")
        self._reset_time = datetime.now(UTC)

    def allow(self, *rules: str | ToolRule) -> None:
        tools = [ToolRule(each) if isinstance(each, str) else each for each in rules]
        self.sandbox.set_policy(Policy(tools=tools))

    def url_of(self, mock: McpServer, scheme: str = "https") -> str:
        path = f"/mcp/{secrets.token_hex(4)}"
        self._site.mcp_servers[path] = mock
        return f"{scheme}://{self._site.name}{path}"

    def add(self, name: str, mock: McpServer, secret: str = "", **options: Any) -> ToolServer:
        headers = {"Authorization": f"Bearer ${{secrets.{secret}}}"} if secret else {}
        return self.tools.set_server(name, RemoteToolServer(self.url_of(mock), headers), **options)

    def recorded(self, action: str = "called", count: int = 1) -> list[AuditRecord]:
        """Of what began after the last reset, once there are that many."""

        def find() -> list[AuditRecord] | None:
            records = self.client.audit.list(kinds="tool", action=action)
            ended = (each for each in records if each.outcome != "begun")
            fresh = [each for each in ended if each.time >= self._reset_time]
            return fresh if len(fresh) >= count else None

        return wait_until(find, f"{count} records of '{action}'")

    def relay_token(self) -> str:
        """Opens the endpoint on the guest's port 50005, for clients that run outside it."""
        if not self._relay_token:
            self._relay_token = secrets.token_hex(8)
            env = {"GATEWAY_ACCESS_TOKEN": self._relay_token}
            self.sandbox.run(["python3", "-c", RELAY.read_text()], env=env, user="root", check=True)
        return self._relay_token


def stdio_server(*arguments: str, **settings: Any) -> ToolProcess:
    return ToolProcess(["python3", "-c", STDIO_SERVER, *arguments], **settings)
