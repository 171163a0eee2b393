"""E2B's option `mcp`, through its unchanged SDK."""

import httpx
import pytest
from e2b import Sandbox, SandboxException

from harness import Fleet
from harness.ports import Loopback, trusting_fleet
from harness.world import World
from harness.world.mcp import McpServer, tool
from paddock import Client


@pytest.mark.full
def test_registered_servers_are_served_at_the_mcp_url(fleet: Fleet, world: World) -> None:
    tenant = fleet.new_tenant("admin")
    world.b.mcp_servers["/e2b"] = mock = McpServer([tool("search")])
    with Client(fleet.url, tenant.api_key) as client:
        for name in ("duckduckgo", "other"):
            client.tools.set_server(name, f"http://{world.b.address}/e2b")
    with pytest.raises(SandboxException, match="has the settings that it was registered with"):
        Sandbox.create(mcp={"duckduckgo": {"key": "x"}}, api_key=tenant.api_key)

    with (
        Sandbox.create(mcp={"duckduckgo": {}}, api_key=tenant.api_key) as sandbox,
        httpx.Client(transport=Loopback(verify=trusting_fleet()), timeout=120) as web,
    ):
        sandbox.update_network({"deny_out": ["0.0.0.0/0"]})
        token = Sandbox.connect(sandbox.sandbox_id, api_key=tenant.api_key).get_mcp_token()

        def call(name: str, token: str | None) -> httpx.Response:
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
            headers = {"Authorization": f"Bearer {token}"}
            return web.post(sandbox.get_mcp_url(), json=body, headers=headers)

        assert call("duckduckgo__search", "wrong").status_code == 401
        assert "has no tool" in call("other__search", token).text
        assert '"isError":false' in call("duckduckgo__search", token).text
    assert mock.calls == [("search", {})]
    fleet.cli("tenant", "delete", tenant.id)
