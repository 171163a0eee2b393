"""What is recorded, and who may read it."""

import json
import secrets
import signal
from pathlib import Path

import pytest

import paddock
from harness import Cli, Fleet
from harness.api import Api
from harness.audit import recorded, verified_export
from harness.guest import Guest
from harness.world import World
from paddock import Client, Sandbox


def test_a_command_is_listed_once_it_has_returned(guest: Guest, tmp_path: Path) -> None:
    word, value = secrets.token_hex(8), secrets.token_hex(8)
    guest.sandbox.run(["sh", "-c", "exit 3", word], env={"NOTE": value}, cwd="/tmp")
    records = list(guest.sandbox.audit_log(kinds="command"))
    (started,) = (each for each in records if word in each.argv and each.outcome != "begun")
    (exited,) = (e for e in records if e.action == "exited" and e.request_id == started.request_id)
    assert (started.action, started.outcome) == ("StartProcess", "ok")
    assert started.argv == ("sh", "-c", "exit 3", word)
    assert (started.details["cwd"], started.details["env"]) == ("/tmp", "NOTE")
    assert exited.details == {"code": "3", "pid": started.details["pid"]}
    assert started.chain.links[0].id == guest.client.identity().key.id
    guest.client.audit.export(tmp_path / "log")
    assert word in (text := (tmp_path / "log").read_text()) and value not in text


def test_files_egress_and_secrets_are_recorded_by_name_alone(
    guest: Guest, world: World, tmp_path: Path
) -> None:
    client, own = guest.client, guest.sandbox.id
    content, token = secrets.token_hex(8), guest.new_secret("a.test")
    guest.sandbox.files.write("/tmp/audited", content)
    guest.sandbox.files.read_text("/tmp/audited")
    guest.allow("a.test", using=token)
    assert guest.reaches("https://a.test/private/audited", headers=token.bearer)
    assert guest.request("https://b.test/audited").status == 403

    for action in ("WriteFile", "ReadFile"):
        recorded(client, {"path": "/tmp/audited", "size": "16"}, action=action, kinds="file")
    recorded(client, {"name": token.name, "binding.hosts": "a.test"}, action="CreateSecret")
    recorded(client, {"policy.secrets": token.name}, action="SetSandboxPolicy", sandbox_id=own)
    recorded(client, {"host": "b.test", "path": "/audited"}, kinds="egress", outcome="denied")
    used = recorded(client, {"secrets": (token.name,)}, kinds="secret_use", actor=own)
    assert used.egress and (used.egress.path, used.outcome) == ("/private/audited", "allowed")
    assert [each.kind for each in used.chain.links] == ["key", "sandbox"]
    assert used.egress in guest.sandbox.egress_log()
    verified_export(guest.tenant.cli, tmp_path / "log")
    text = (tmp_path / "log").read_text()
    assert not any(each in text for each in (content, token.value, guest.tenant.api_key))


def test_a_sandboxs_life_is_on_record_after_it(guest: Guest) -> None:
    sandbox = Sandbox.create(ephemeral=True, on_timeout="delete", client=guest.client)
    sandbox.set_timeout(0)
    recorded(guest.client, {"detail": "timeout"}, action="deleted", sandbox_id=sandbox.id)
    sandbox.delete(purge=True)
    actions = [
        each.action for each in sandbox.audit_log(kinds="lifecycle") if each.outcome != "begun"
    ]
    calls = [each for each in actions if not each.islower()]
    assert calls == ["CreateSandbox", "SetSandboxTimeout", "DeleteSandbox"]
    assert [each for each in actions if each.islower()][:2] == ["created", "started"]


def test_each_record_of_an_agents_work_has_its_chain(guest: Guest, fleet: Fleet) -> None:
    minted = guest.client.keys.mint("worker")
    with Client(fleet.url, minted.secret) as agent, Sandbox.create(client=agent) as own:
        own.files.write("/tmp/note", "text")
        own.run(["bash", "-c", "exec 3<>/dev/tcp/denied.test/80"])
        agent.keys.mint("helper")
        for kind in ("egress", "command", "file", "admin"):
            recorded(guest.client, kinds=kind, actor=minted.key.id)
    recorded(guest.client, action="deleted", sandbox_id=own.id)
    assert {each.chain.links[:2] for each in guest.client.audit.list(sandbox_id=own.id)} == {
        minted.key.chain.links
    }


def test_a_volumes_token_is_a_chain_of_its_own(guest: Guest, fleet: Fleet) -> None:
    volume = guest.client.volumes.create(f"v{secrets.token_hex(4)}")
    with Client(fleet.url, volume.access_token) as holder:
        holder.volumes.files(volume.id).write("note", "text")
    written = recorded(guest.client, action="WriteVolumeFile", kinds="file")
    assert [link.id for link in written.chain.links] == [written.key_id]
    assert volume.id in written.key_id


def test_refusals_and_an_operators_changes_are_in_the_tenants_log(
    guest: Guest, fleet: Fleet
) -> None:
    key = guest.operator.keys.create("audited", tenant=guest.tenant.name, role="read_only")
    guest.operator.quotas.update(guest.tenant.name, sandboxes=77)
    assert Api(fleet.url, key.secret).call("DeleteSandbox", sandboxId="x").status == 403
    assert Api(fleet.url, guest.tenant.api_key).call("PauseSandbox", sandboxId="a\nb").status == 404
    guest.operator.keys.revoke(key.key.id)

    operator = guest.operator.identity().key.id
    for client in (guest.client, guest.operator):
        made = recorded(client, {"tenant_id": guest.tenant.id, "role": "read_only"}, actor=operator)
        assert (made.action, made.details["key_id"]) == ("CreateKey", key.key.id)
    recorded(guest.client, {"quota.sandboxes": "77"}, action="UpdateQuota", actor=operator)
    recorded(guest.client, action="RevokeKey", actor=operator)
    recorded(guest.client, action="DeleteSandbox", actor=key.key.id, outcome="permission_denied")
    odd = recorded(guest.client, action="PauseSandbox", outcome="not_found")
    assert (odd.sandbox_id, odd.details["sandbox_id"]) == ("", "a\nb")


def test_a_member_reads_one_sandbox_and_neither_exports_nor_purges(
    guest: Guest, fleet: Fleet, tmp_path: Path
) -> None:
    with Client(fleet.url, fleet.new_key(guest.tenant.name)) as member:
        assert any(member.audit.list(sandbox_id=guest.sandbox.id, action="CreateSandbox"))
        for refused in (
            lambda: next(member.audit.list()),
            lambda: member.audit.export(tmp_path / "log"),
            lambda: member.audit.purge(sandbox_id=guest.sandbox.id),
        ):
            with pytest.raises(paddock.PermissionDeniedError):
                refused()


def test_the_cli_filters_and_follows_and_shows_hostile_text_as_text(guest: Guest) -> None:
    cli: Cli = guest.tenant.cli
    guest.sandbox.run(["echo", "first\x1b[2J\nline"])
    filters = (
        guest.sandbox.id,
        "--kind=Command,file",
        "--action=startprocess",
        "--outcome=ok",
        "--since=1h",
    )
    (line,) = cli("audit", "list", *filters, "--tail=1").stdout.splitlines()
    assert r"StartProcess  echo 'first\x1b[2J\x0aline'" in line
    with cli.start("audit", "list", "--json", *filters, "--tail=1", "--follow") as follower:
        assert follower.stdout
        assert json.loads(follower.stdout.readline())["position"] == line.split()[0]
        guest.sandbox.run(["echo", "second"])
        assert json.loads(follower.stdout.readline())["event"]["argv"] == ["echo", "second"]
        follower.send_signal(signal.SIGINT)
    assert "none of lifecycle" in cli.fails("audit", "list", "--kind=comand")
