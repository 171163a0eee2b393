"""Jobs that keep every service busy, and that each leave nothing behind."""

import secrets
import socket
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import pytest

import paddock
from harness import Fleet
from harness.guest import Guest
from harness.oci import Image, Layer
from harness.ports import WEB_PORT, fetch_page, start_web_server
from harness.rpc import Rpc
from harness.world import World
from harness.world.mcp import McpServer, tool
from paddock import Client, Recipe, Rule, Run, Sandbox

MIB = 1 << 20


def new_name() -> str:
    return f"load-{secrets.token_hex(6)}"


class Clerk:
    """The jobs that need no sandbox."""

    def __init__(
        self, fleet: Fleet, world: World, client: Client, api_key: str, folder: Path
    ) -> None:
        self._fleet, self._world, self._client, self._folder = fleet, world, client, folder
        self._rpc = Rpc(fleet.url, api_key)
        world.b.mcp_servers["/load"] = McpServer([tool("note")])

    def jobs(self) -> list[Callable[[], None]]:
        return [self.keys_and_secrets, self.volumes, self.images, self.tools, self.bad_clients]

    def keys_and_secrets(self) -> None:
        for _ in range(10):
            key = self._client.keys.create(new_name(), role="admin")
            with Client(self._fleet.url, key.secret) as client:
                secret = client.secrets.create(new_name(), "made-up", "a.test")
                client.secrets.update(secret.id, "rotated")
                client.secrets.delete(secret.id)
            self._client.keys.revoke(key.key.id)
        assert list(islice(self._client.audit.list(), 200))

    def volumes(self) -> None:
        volume = self._client.volumes.create(new_name())
        files = self._client.volumes.files(volume.id)
        for number in range(10):
            data = secrets.token_bytes(MIB // 4)
            files.write(f"/{number}", data)
            assert files.read_bytes(f"/{number}") == data
        self._client.volumes.delete(volume.id)

    def images(self) -> None:
        archive = self._folder / "image.tar"
        archive.write_bytes(Image(Layer({"file": secrets.token_bytes(MIB)})).oci_archive())
        self._client.images.delete(self._client.images.import_archive(archive))

    def tools(self) -> None:
        for _ in range(5):
            name, remote = new_name(), {"url": f"http://{self._world.b.address}/load"}
            self._rpc("SetToolServer", server={"name": name, "remote": remote})
            assert self._rpc("SearchTools", query="note").ListFields()
            self._rpc("DeleteToolServer", tool_server=name)

    def bad_clients(self) -> None:
        """They are refused, make no sense, or leave halfway."""
        host, port = self._fleet.url.removeprefix("http://").split(":")
        half = b"POST /sandboxes HTTP/1.1\r\nHost: fleet\r\nContent-Length: 100\r\n\r\n{"
        for _ in range(20):
            with pytest.raises(paddock.NotFoundError):
                Sandbox(new_name(), client=self._client).run("true")
            for message in (half, b"\0nonsense\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"):
                with socket.create_connection((host, int(port))) as connection:
                    connection.sendall(message)


class Agent:
    """The jobs in sandboxes. One of those lasts, and so does its tenant's proxy."""

    def __init__(self, guest: Guest) -> None:
        self._guest, self._client = guest, guest.client
        self._token = guest.new_secret("a.test")
        self._volume = guest.client.volumes.create("shared")
        asking = Rule(action="ask", hosts="a.test", methods="POST")
        guest.allow(asking, "a.test", "a.test:5432", using=self._token)
        start_web_server(guest.sandbox)

    def jobs(self) -> list[Callable[[], None]]:
        return [self.lifecycles, self.commands_and_ports, self.egress, self.builds]

    def lifecycles(self) -> None:
        mounts = {"/data": self._volume.id}
        sandbox = Sandbox.create(volumes=mounts, allow="a.test", client=self._client)
        sandbox.run("head -c 1M /dev/urandom | tee kept >/data/file", check=True)
        sandbox.pause()
        sandbox.resume()
        (child,) = sandbox.fork()
        child.run("cmp kept /data/file && curl --fail http://a.test/", check=True)
        for each in (child, sandbox):
            each.delete(purge=True)

    def commands_and_ports(self) -> None:
        sandbox = self._guest.sandbox
        for _ in range(5):
            data = secrets.token_bytes(MIB // 4)
            sandbox.files.write("/dev/shm/data", data)
            assert sandbox.run(["cat", "/dev/shm/data"]).stdout_bytes == data
            assert fetch_page(sandbox.ports.url(WEB_PORT))
            with sandbox.terminal(["cat"]) as terminal:
                terminal.write("typed\n")

    def egress(self) -> None:
        guest = self._guest
        for _ in range(10):
            assert guest.reaches("https://a.test/echo?coding=gzip", headers=self._token.bearer)
            assert not guest.reaches(f"http://{new_name()}.b.test/")
            assert guest.connect("a.test", 5432).echoes()
        with guest.open("https://a.test") as connection:
            connection.ask("/push", "POST", body="held")
            self._client.approvals.approve(self._client.approvals.wait(timeout=300).id)
            assert connection.answer().status == 200
        guest.call("close_all")

    def builds(self) -> None:
        """Of a step that fails, since a template's snapshots stay for a while."""
        with pytest.raises(paddock.BuildError):
            self._client.templates.build("load", Recipe(steps=[Run(f"echo {new_name()}; false")]))
