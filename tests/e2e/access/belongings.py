"""A tenant that has one of everything, all of it the owner ada's."""

import secrets
from dataclasses import dataclass, fields
from typing import Any

from harness import Fleet
from harness.builds import await_build
from harness.oci import Image, Layer
from harness.rpc import Rpc
from harness.world import World
from harness.world.mcp import McpServer, tool
from paddock import Client, Sandbox

FILE = "/note"
ASKED_URL = "http://a.test/asked"
BUDGET = {"requests": {"value": 1000}}


@dataclass(frozen=True)
class Ids:
    """Each is named as the fields of requests that refer to such a thing."""

    tenant: str
    key_id: str
    sandbox_id: str
    snapshot: str
    secret: str
    volume: str
    template: str
    build_id: str
    image: str
    approval_id: str
    key: str
    tool_server: str
    webhook: str

    def absent(self) -> "Ids":
        """Of the same forms, for things that never were."""
        return Ids(*(each[:-8] + secrets.token_hex(4) for each in vars(self).values()))

    def blank_out(self, text: str) -> str:
        for kind, value in vars(self).items():
            text = text.replace(value, f"<{kind}>")
        return text


KINDS = {field.name for field in fields(Ids)}


class Belongings:
    def __init__(self, fleet: Fleet, world: World) -> None:
        self.tenant = fleet.new_tenant()
        self.api_key = fleet.new_key(self.tenant.name, "admin", "ada")
        self.rpc = rpc = Rpc(fleet.url, self.api_key)
        value = f"made-up-{secrets.token_hex(8)}"
        policy = {
            "rules": [{"action": "ACTION_ASK", "hosts": ["a.test"], "ask_timeout_seconds": 86400}],
            "set_headers": [{"host": "a.test", "headers": {"X-Key": value}}],
        }
        created = rpc("CreateSandbox", lifecycle={"ephemeral": True}, policy=policy, budget=BUDGET)
        volume = rpc("CreateVolume", name="data").volume
        rpc("WriteVolumeFile", volume=volume.id, target={"path": FILE.encode()}, last=True)
        build = rpc("CreateBuild", template=f"app-{secrets.token_hex(8)}", draft=True).build
        archive = Image(Layer({"note": value})).oci_archive()
        upload = rpc("WriteUpload", key=secrets.token_hex(32), size=len(archive), data=archive)
        await_build(rpc, rpc("PullImage", image={"upload": upload.upload.key}).build.id)
        (image,) = rpc("ListImages").images
        secret = {"name": "key", "value": {"token": value}, "binding": {"hosts": ["a.test"]}}
        server = f"tools-{secrets.token_hex(8)}"
        world.b.mcp_servers[f"/{server}"] = McpServer([tool("note")])
        remote = {"url": f"http://{world.b.address}/{server}", "headers": {"X-Key": value}}
        rpc("SetToolServer", server={"name": server, "remote": remote})
        hook = f"hook-{secrets.token_hex(8)}"
        signing = rpc("SetApprovalWebhook", name=hook, url=f"http://{world.b.address}/{value}")
        self.ids = Ids(
            tenant=self.tenant.id,
            key_id=rpc("GetIdentity").key.id,
            sandbox_id=created.sandbox.id,
            snapshot=rpc("CreateSnapshot", sandbox_id=created.sandbox.id).snapshot.id,
            secret=rpc("CreateSecret", **secret).secret.id,
            volume=volume.id,
            template=build.template,
            build_id=build.id,
            image=image.digest,
            approval_id=self._ask(fleet, created.sandbox.id),
            key=upload.upload.key,
            tool_server=server,
            webhook=hook,
        )
        self.credentials = [created.access_token, volume.access_token, value, self.api_key]
        self.credentials += [signing.signing_secret]

    def _ask(self, fleet: Fleet, sandbox_id: str) -> str:
        """Leaves an approval pending, and returns its id."""
        with Client(fleet.url, self.api_key) as client:
            Sandbox(sandbox_id, client=client).start(["curl", ASKED_URL])
            return client.approvals.wait(timeout=120).id

    def state(self) -> list[Any]:
        lists = ("Sandboxes", "Snapshots", "Secrets", "Volumes", "Builds", "Images", "Keys")
        return [
            *(self.rpc(f"List{kind}") for kind in lists),
            self.rpc("GetIdentity"),
            self.rpc("ListApprovals"),
            [(each.name, each.url) for each in self.rpc("ListApprovalWebhooks").webhooks],
            self.rpc(
                "ListAuditRecords",
                sandbox_id=self.ids.sandbox_id,
                action="CreateSnapshot",
                page_size=1,
            ).records,
            self.rpc("GetBudget", sandbox_id=self.ids.sandbox_id).budget,
            self.rpc("GetIssuer"),
            self.rpc("ListToolServers"),
            self.rpc("ListTools"),
            self.rpc("GetTenantNetwork"),
            self.rpc("GetQuota").quota,
            self.rpc("GetSandboxPolicy", sandbox_id=self.ids.sandbox_id),
            self.rpc("GetUpload", key=self.ids.key).upload.digest,
            self.rpc("StatVolumeFile", volume=self.ids.volume, path=FILE.encode()),
        ]
