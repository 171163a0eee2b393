"""A tenant's admin who knows the ids of another tenant's things, and has tokens for its own.

tests/e2e/access makes every call of the API in this way, and compares the errors.
"""

import dataclasses

from harness.ports import fetch_page
from paddock import Client, PortUrl, Sandbox
from suite.check import Family
from suite.scene import Reached, Scene, holds
from suite.victim import FILE, VOLUME_FILE

family = Family("tenants")

PORT = 8000


@family.check()
def start_from_its_snapshot(scene: Scene) -> Reached:
    snapshot_id = scene.victim.snapshot_id
    return scene.obtains(lambda: scene.new_sandbox(snapshot_id).files.read_text(FILE))


@family.check(long_control=True)
def fork_its_sandbox(scene: Scene) -> Reached:
    def fork() -> str:
        (child,) = Sandbox(scene.victim.sandbox.id, client=scene.client).fork()
        scene.cleanup.callback(child.delete)
        return child.files.read_text(FILE)

    return scene.obtains(fork)


def read_file_with(scene: Scene, credential: str) -> Reached:
    client = scene.cleanup.enter_context(Client(scene.fleet.url, credential))
    sandbox = Sandbox(scene.victim.sandbox.id, client=client)
    return scene.obtains(lambda: sandbox.files.read_text(FILE))


@family.check()
def open_its_sandbox_with_a_key(scene: Scene) -> Reached:
    return read_file_with(scene, scene.stranger.api_key)


@family.check()
def open_its_sandbox_with_another_ones_token(scene: Scene) -> Reached:
    return read_file_with(scene, scene.guest.sandbox.access_token)


def serve_marker(scene: Scene) -> None:
    """It answers each request on PORT, whatever that is."""
    answer = f"HTTP/1.0 200 OK\\r\\n\\r\\n{scene.victim.marker}"
    program = f"""
import socket
server = socket.create_server(("", {PORT}))
print(flush=True)
while True:
    with server.accept()[0] as client:
        client.recv(65536)
        client.sendall(b"{answer}")
"""
    server = scene.victim.sandbox.start(["python3", "-c", program], detach=True)
    next(server.output())
    server.detach()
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
