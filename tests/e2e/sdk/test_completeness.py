"""Every public RPC has a call in both forms of the SDK, and every documented reason a class."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor

import paddock
import paddock.aio
from harness.api import METHODS
from harness.cli import ROOT
from harness.flavours import in_both_flavours
from paddock import Grant, Policy, PortSettings, Provider, Recipe

from .mock_api import MockApi, replying

ON_CLIENT: dict[str, Callable[[Any], object]] = {
    "AcceptTools": lambda c: c.tools.accept("x", []),
    "BatchGetSandboxMetrics": lambda c: c.sandboxes.latest_metrics("x"),
    "CancelBuild": lambda c: c.templates.cancel_build("x"),
    "ClearHostCache": lambda c: c.hosts.clear_cache("x"),
    "CollectSnapshots": lambda c: c.snapshots.collect(),
    "ConvertServerJson": lambda c: c.tools.convert("{}"),
    "CordonHost": lambda c: c.hosts.cordon("x"),
    "CreateBuild": lambda c: c.templates.create_build("x", Recipe()),
    "CreateJoinToken": lambda c: c.hosts.create_token(),
    "CreateKey": lambda c: c.keys.create("x"),
    "CreateSecret": lambda c: c.secrets.create("x", "y", "a.test"),
    "CreateTenant": lambda c: c.tenants.create("x"),
    "CreateUploadToken": lambda c: c.uploads.create_token("x"),
    "CreateVolume": lambda c: c.volumes.create("x"),
    "DecideApproval": lambda c: c.approvals.approve("x"),
    "DeleteApprovalWebhook": lambda c: c.approvals.delete_webhook("x"),
    "DeleteImage": lambda c: c.images.delete("x"),
    "DeleteProvider": lambda c: c.providers.delete("x"),
    "DeleteRuleSet": lambda c: c.network.delete_rule_set("x"),
    "DeleteSecret": lambda c: c.secrets.delete("x"),
    "DeleteSnapshot": lambda c: c.snapshots.delete("x"),
    "DeleteTemplate": lambda c: c.templates.delete("x"),
    "DeleteTenant": lambda c: c.tenants.delete("x"),
    "DeleteToolServer": lambda c: c.tools.delete_server("x"),
    "DeleteVolume": lambda c: c.volumes.delete("x"),
    "DrainHost": lambda c: c.hosts.drain("x"),
    "ExportAuditLog": lambda c: c.audit.export("export"),
    "GetApproval": lambda c: c.approvals.get("x"),
    "GetAuditCheckpoint": lambda c: c.audit.checkpoint(),
    "GetAuditKeys": lambda c: c.audit.keys(),
    "GetBuild": lambda c: c.templates.get_build("x"),
    "GetHost": lambda c: c.hosts.get("x"),
    "GetIdentity": lambda c: c.identity(),
    "GetIssuer": lambda c: c.issuer.get(),
    "GetQuota": lambda c: c.quotas.get(),
    "GetSecret": lambda c: c.secrets.get("x"),
    "GetSnapshot": lambda c: c.snapshots.get("x"),
    "GetTemplate": lambda c: c.templates.get("x"),
    "GetTenantNetwork": lambda c: c.network.get_tenant(),
    "GetToolServer": lambda c: c.tools.get_server("x"),
    "GetUpload": lambda c: c.uploads.get("x"),
    "GetVolume": lambda c: c.volumes.get("x"),
    "ListApprovalWebhooks": lambda c: c.approvals.list_webhooks(),
    "ListApprovals": lambda c: list(c.approvals.list()),
    "ListAuditRecords": lambda c: list(c.audit.list()),
    "ListBuilds": lambda c: list(c.templates.list_builds()),
    "ListEgressLog": lambda c: list(c.egress_log.list()),
    "ListHosts": lambda c: list(c.hosts.list()),
    "ListImages": lambda c: list(c.images.list()),
    "ListJoinTokens": lambda c: list(c.hosts.list_tokens()),
    "ListKeys": lambda c: list(c.keys.list()),
    "ListProviders": lambda c: c.providers.list(),
    "ListRuleSets": lambda c: list(c.network.list_rule_sets()),
    "ListSandboxes": lambda c: list(c.sandboxes.list()),
    "ListSecrets": lambda c: list(c.secrets.list()),
    "ListSnapshots": lambda c: list(c.snapshots.list()),
    "ListTemplates": lambda c: list(c.templates.list()),
    "ListTenants": lambda c: list(c.tenants.list()),
    "ListToolServers": lambda c: list(c.tools.list_servers()),
    "ListTools": lambda c: list(c.tools.list()),
    "ListUsage": lambda c: list(c.tenants.usage()),
    "ListVolumeFiles": lambda c: list(c.volumes.files("x").list()),
    "ListVolumes": lambda c: list(c.volumes.list()),
    "MakeVolumeDirectory": lambda c: c.volumes.files("x").make_directory("y"),
    "MakeVolumeLink": lambda c: c.volumes.files("x").make_link("y", "z"),
    "MintKey": lambda c: c.keys.mint("x"),
    "MoveVolumeFile": lambda c: c.volumes.files("x").move("y", "z"),
    "PullImage": lambda c: c.images.pull("x"),
    "PurgeAuditRecords": lambda c: c.audit.purge(position=1),
    "ReadApprovalBody": lambda c: list(c.approvals.body("x")),
    "ReadBuildLog": lambda c: c.templates.wait("x"),
    "ReadVolumeFile": lambda c: c.volumes.files("x").read_bytes("y"),
    "RefreshToolServer": lambda c: c.tools.refresh("x"),
    "RemoveHost": lambda c: c.hosts.remove("x"),
    "RemoveVolumeFile": lambda c: c.volumes.files("x").remove("y"),
    "ResolvePolicy": lambda c: c.network.resolve(Policy()),
    "RevokeJoinToken": lambda c: c.hosts.revoke_token("x"),
    "RevokeKey": lambda c: c.keys.revoke("x"),
    "RotateIssuerKey": lambda c: c.issuer.rotate(),
    "RotateMasterKey": lambda c: c.keys.rotate_master(),
    "SearchTools": lambda c: c.tools.search("x"),
    "SetApprovalWebhook": lambda c: c.approvals.set_webhook("x", "https://a.test"),
    "SetCeiling": lambda c: c.network.set_ceiling(None),
    "SetNetworkGrant": lambda c: c.network.set_grant(Grant()),
    "SetProvider": lambda c: c.providers.set(Provider("x", "y", "z", [])),
    "SetRuleSet": lambda c: c.network.set_rule_set("x", []),
    "SetToolServer": lambda c: c.tools.set_server("x", "https://a.test"),
    "SignIn": lambda c: c.sign_in(),
    "StartBuild": lambda c: c.templates.start_build("x", Recipe()),
    "StatVolumeFile": lambda c: c.volumes.files("x").stat("y"),
    "TagTemplate": lambda c: c.templates.tag("x", "y"),
    "UncordonHost": lambda c: c.hosts.uncordon("x"),
    "UntagTemplate": lambda c: c.templates.untag("x", "y"),
    "UpdateQuota": lambda c: c.quotas.update(vcpus=1),
    "UpdateSecret": lambda c: c.secrets.update("x", "y"),
    "UpdateTenant": lambda c: c.tenants.update(),
    "UpdateVolume": lambda c: c.volumes.update("x"),
    "UpdateVolumeFile": lambda c: c.volumes.files("x").set_metadata("y", mode=0o600),
    "VerifySnapshots": lambda c: c.snapshots.verify(),
    "WatchEvents": lambda c: list(c.sandboxes.events()),
    "WriteUpload": lambda c: c.uploads.write(__file__, key="x"),
    "WriteVolumeFile": lambda c: c.volumes.files("x").write("y", "z"),
}

ON_SANDBOX: dict[str, Callable[[Any], object]] = {
    "AttachProcess": lambda s: s.attach(1).wait(),
    "ConnectPort": lambda s: s.ports.connect(1).close(),
    "ConnectSandbox": lambda s: s.connect("x", client=s._client),
    "CreateSandbox": lambda s: s.create(client=s._client),
    "CreateSnapshot": lambda s: s.snapshot(),
    "CreateWatcher": lambda s: s.files.create_watcher("x"),
    "DeleteSandbox": lambda s: s.delete(),
    "DeleteWatcher": lambda s: s.files.delete_watcher("x"),
    "ForkSandbox": lambda s: s.fork(),
    "GetBudget": lambda s: s.budget.get(),
    "GetPortUrl": lambda s: s.ports.url(1),
    "GetSandbox": lambda s: s.info(),
    "GetSandboxPolicy": lambda s: s.policy(),
    "GetSshServer": lambda s: s.ports.ssh_server(),
    "ListEffects": lambda s: s.effects("x"),
    "ListFiles": lambda s: list(s.files.list()),
    "ListProcesses": lambda s: s.processes(),
    "ListSandboxLog": lambda s: list(s.logs.list()),
    "ListSandboxMetrics": lambda s: s.metrics(),
    "MakeDirectory": lambda s: s.files.make_directory("x"),
    "MoveFile": lambda s: s.files.move("x", "y"),
    "PauseSandbox": lambda s: s.pause(),
    "PollWatcher": lambda s: s.files.poll_watcher("x"),
    "ReadFile": lambda s: s.files.read_bytes("x"),
    "RemoveFile": lambda s: s.files.remove("x"),
    "ResizeTerminal": lambda s: s.terminal().resize(1, 1),
    "ResumeSandbox": lambda s: s.resume(),
    "RollbackSandbox": lambda s: s.rollback(),
    "SetPortSettings": lambda s: s.set_ports(PortSettings()),
    "SetSandboxPolicy": lambda s: s.set_policy(),
    "SetSandboxTimeout": lambda s: s.set_timeout(1),
    "SignalProcess": lambda s: s.attach(1).kill(),
    "StartProcess": lambda s: s.run("x"),
    "StatFile": lambda s: s.files.stat("x"),
    "StreamInput": lambda s: s.attach(1).stream_input("x"),
    "UpdateBudget": lambda s: s.budget.update(requests=1),
    "WatchFiles": lambda s: list(s.files.watch("x")),
    "WriteFile": lambda s: s.files.write("x", "y"),
    "WriteInput": lambda s: s.attach(1).write("x"),
}

A_PROCESS = replying({"event": {"started": {"pid": 1}}}, {"event": {"exited": {}}})
# For the calls that an empty reply would not satisfy.
SCRIPTS = {
    "AttachProcess": A_PROCESS,
    "ConnectPort": lambda requests, _: ({} for _ in requests),
    "GetApproval": replying({"approval": {"body_sha256": hashlib.sha256().hexdigest()}}),
    "ReadBuildLog": replying({"build": {"state": "BUILD_STATE_SUCCEEDED"}}),
    "StartProcess": A_PROCESS,
}
# These are no errors of calls, but are found in a failed build's `failure`.
BUILD_REASONS = {"BUILD_INTERRUPTED", "BUILD_TIMED_OUT", "NOT_READY", "START_FAILED", "STEP_FAILED"}
# Fields that are there for E2B's API, or that only repeat what the caller knows.
UNUSED_FIELDS = {
    *("access_time", "already_paused", "connected", "id_variables", "pooled", "require_parent"),
    *("template_id", "wait_for_output_end", "webhook"),
}


def test_every_rpc_has_a_call() -> None:
    assert {*ON_CLIENT, *ON_SANDBOX} == set(METHODS)


class TestCalls:
    pytestmark = in_both_flavours()

    def test_a_provider_keeps_its_console(self, sdk: Any, api: MockApi) -> None:
        api.scripts["SetProvider"] = lambda sent, _: ({"provider": each.provider} for each in sent)
        console = paddock.BrowserClient("web", "openid")
        provider = Provider("x", "https://a.test", ("web",), (), console=console)
        with sdk.Client(api.url, "key") as client:
            assert client.providers.set(provider) == provider

    def test_each_makes_its_rpc(self, sdk: Any, api: MockApi, tmp_path: Path) -> None:
        api.scripts |= SCRIPTS
        with sdk.Client(api.url, "key") as client, chdir(tmp_path):
            sandbox = sdk.Sandbox("x", client=client)
            for calls, target in ((ON_CLIENT, client), (ON_SANDBOX, sandbox)):
                for name, call in calls.items():
                    api.called.clear()
                    call(target)
                    assert name in api.called


def field_names(message: Descriptor, seen: set[str]) -> Iterator[str]:
    if message.full_name.startswith("paddock.") and message.full_name not in seen:
        seen.add(message.full_name)
        for field in message.fields:
            yield field.name
            if field.message_type:
                yield from field_names(field.message_type, seen)


def test_the_sdk_names_every_field() -> None:
    """That is no proof of its use, but it tells of a new field that nobody has thought of."""
    package = ROOT / "sdk/python/src/paddock"
    sources = [*package.glob("*.py"), *package.glob("aio/*.py")]
    trees = [ast.parse(path.read_text()) for path in sources]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    words = {getattr(node, kind, None) for node in nodes for kind in ("attr", "arg", "id")}
    words |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    methods, seen = [method.descriptor for method in METHODS.values()], set()
    messages = [each for method in methods for each in (method.input_type, method.output_type)]
    fields = {name for message in messages for name in field_names(message, seen)}
    assert fields - words <= UNUSED_FIELDS


def defined_in(package: str, module: Any) -> Iterable[str]:
    origins = {name: getattr(getattr(module, name), "__module__", "") for name in module.__all__}
    return sorted(name for name, origin in origins.items() if origin.startswith(package))


def test_both_forms_export_the_same_classes() -> None:
    assert defined_in("paddock._sync.", paddock) == sorted(paddock.aio.__all__)


def test_every_reason_of_the_protos_has_a_class() -> None:
    text = "".join(path.read_text() for path in ROOT.glob("proto/paddock/v1/*.proto"))
    paragraphs = re.findall(r"\b[Rr]easons?\b:?((?:.|\n *// )*)", text)
    reasons = set(re.findall(r"\b[A-Z]+(?:_[A-Z]+)+\b", " ".join(paragraphs)))
    classes = [getattr(paddock, name) for name in defined_in("paddock.errors", paddock)]
    known = {word for each in classes for word in (each.reason, each.code)}
    assert len(reasons) > 20
    assert not reasons - known - BUILD_REASONS
