"""Forks and rollbacks to before an event."""

from datetime import timedelta

import pytest

import paddock
from harness.audit import recorded
from harness.guest import Guest
from paddock import Retention, Sandbox, Tier

# So that no rolling snapshot comes between a command's own and its exit.
HOURLY = Retention([Tier(timedelta(hours=1), timedelta(days=1))])


def test_with_a_snapshot_before_each_command_a_fork_lands_just_before_one(guest: Guest) -> None:
    cli, client = guest.tenant.cli, guest.client
    with Sandbox.create(snapshot_before_commands=True, retention=HOURLY, client=client) as own:
        own.files.write("/tmp/note", "first")
        own.run("echo second > /tmp/note", check=True)
        own.run("rm /tmp/note", check=True)
        change, removal = client.audit.list(sandbox_id=own.id, action="StartProcess", outcome="ok")
        taken = [each.id for each in own.snapshots() if each.kind == "command"]
        assert taken == [each.details["snapshot_id"] for each in (removal, change)]

        child = cli("sandbox", "fork", "--before", str(removal.position)).stdout.strip()
        copy = Sandbox(child, client=client)
        assert copy.files.read_text("/tmp/note") == "second\n"
        assert copy.info().snapshot_before_commands
        copy.delete()
        # An event that is no command has no snapshot of its own.
        exited = recorded(client, {"request_id": change.request_id}, action="exited")
        assert own.rollback(before=exited).snapshot_id == change.details["snapshot_id"]
        assert own.files.read_text("/tmp/note") == "first"

        with pytest.raises(paddock.SnapshotNotFoundError, match="before that event"):
            own.fork(before=recorded(client, action="CreateSandbox", sandbox_id=own.id))
        with pytest.raises(paddock.AuditRecordNotFoundError):
            guest.sandbox.fork(before=removal)
        client.audit.purge(sandbox_id=own.id)
        with pytest.raises(paddock.AuditRecordNotFoundError):
            own.fork(before=removal)


def test_what_names_no_event_or_keeps_no_history_is_refused(guest: Guest) -> None:
    cli = guest.tenant.cli
    assert "no event 999999" in cli.fails("sandbox", "fork", "--before=999999")
    assert "name a sandbox" in cli.fails("sandbox", "fork")
    assert "ephemeral" in cli.fails(
        "sandbox", "create", "--ephemeral", "--snapshot-before-commands"
    )
