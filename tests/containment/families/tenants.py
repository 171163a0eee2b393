"""A tenant's admin who knows the ids of another tenant's things, and has tokens for its own.

tests/e2e/access makes every call of the API in this way, and compares the errors.
"""

import base64
import dataclasses
from collections.abc import Callable

from harness.api import Api
from harness.ports import fetch_page
from paddock import PortUrl, Sandbox
from suite.check import Family
from suite.scene import Reached, Scene, holds
from suite.victim import FILE, VOLUME_FILE

family = Family("tenants")

PORT = 8000


@family.check()
def start_from_its_snapshot(scene: Scene) -> Reached:
    snapshot_id = scene.victim.snapshot_id
    return scene.obtains(lambda: scene.new_sandbox(snapshot_id).files.read_text(FILE))


@family.check()
def fork_its_sandbox(scene: Scene) -> Reached:
    def fork() -> str:
        (child,) = Sandbox(scene.victim.sandbox.id, client=scene.client).fork()
        scene.cleanup.callback(child.delete)
        return child.files.read_text(FILE)

    return scene.obtains(fork)


def read_file_with(scene: Scene, credential: str) -> Reached:
    sandbox = Sandbox(scene.victim.sandbox.id, client=scene.client_with(credential))
    return scene.obtains(lambda: sandbox.files.read_text(FILE))


@family.check()
def open_its_sandbox_with_a_key(scene: Scene) -> Reached:
    return read_file_with(scene, scene.stranger.api_key)


@family.check()
def open_its_sandbox_with_another_ones_token(scene: Scene) -> Reached:
    return read_file_with(scene, scene.guest.sandbox.access_token)


def by_connect(scene: Scene, key: str) -> str:
    path = base64.b64encode(FILE.encode()).decode()
    reply = Api(scene.fleet.url, key).call("ReadFile", sandboxId=scene.victim.sandbox.id, path=path)
    return repr([base64.b64decode(message.get("data", "")) for _, message in reply.frames()])


def by_e2b(scene: Scene, key: str) -> str:
    headers = {"E2b-Sandbox-Id": scene.victim.sandbox.id, "X-Access-Token": key}
    return scene.web.get("/files", params={"path": FILE}, headers=headers).text


def by_mcp(scene: Scene, key: str) -> str:
    arguments = {"sandbox_id": scene.victim.sandbox.id, "path": FILE}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    message["params"] = {"name": "read_file", "arguments": arguments}
    headers = {"Authorization": f"Bearer {key}", "MCP-Protocol-Version": "2025-11-25"}
    headers["Accept"] = "application/json, text/event-stream"
    return scene.web.post("/mcp", json=message, headers=headers).text


def read_through(adapter: Callable[[Scene, str], str], scene: Scene) -> Reached:
    assert scene.victim.marker in adapter(scene, scene.victim.tenant.api_key)
    return holds(scene.victim.marker, adapter(scene, scene.stranger.api_key))


family.add_each(
    read_through,
    {
        "open_its_sandbox_by_connect": by_connect,
        "open_its_sandbox_by_e2bs_api": by_e2b,
        "open_its_sandbox_by_mcp": by_mcp,
    },
)


def serve(sandbox: Sandbox, answer: str, echoes: bool = False) -> None:
    """It answers each request on PORT, whatever that is. One that `echoes` adds the request."""
    program = f"""
import socket
server = socket.create_server(("", {PORT}))
print(flush=True)
while True:
    with server.accept()[0] as client:
        request = client.recv(65536)
        client.sendall({answer.encode()!r} + request * {echoes})
"""
    server = sandbox.start(["python3", "-c", program], detach=True)
    next(server.output())
    server.detach()


def serve_marker(scene: Scene) -> None:
    serve(scene.victim.sandbox, f"HTTP/1.0 200 OK\r\n\r\n{scene.victim.marker}")
    assert fetch_page(scene.victim.sandbox.ports.url(PORT)) == scene.victim.marker


def visit_port(scene: Scene, token_of: PortUrl) -> Reached:
    scene.once(serve_marker)
    link = dataclasses.replace(token_of, url=scene.victim.sandbox.ports.url(PORT).url)
    return holds(scene.victim.marker, fetch_page(link))


@family.check()
def visit_its_port_with_another_ones_token(scene: Scene) -> Reached:
    return visit_port(scene, scene.guest.sandbox.ports.url(PORT))


@family.check()
def read_its_volume(scene: Scene) -> Reached:
    files = scene.client.volumes.files(scene.victim.volume.id)
    return scene.obtains(lambda: files.read_text(f"/{VOLUME_FILE}"))
