"""A real log with a checkpoint, changed at every record: in its export, and in the database."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import Cli, Fleet, Tenant, wait_until
from paddock import Client, Sandbox

pytestmark = pytest.mark.full


@dataclass(frozen=True)
class Log:
    tenant: Tenant
    keys: Path
    lines: list[str]
    kept: Path
    """The export that those lines are of."""


@pytest.fixture(scope="module")
def log(fleet: Fleet, tmp_path_factory: pytest.TempPathFactory) -> Log:
    tenant, folder = fleet.new_tenant("admin"), tmp_path_factory.mktemp("audit")
    with Client(fleet.url, tenant.api_key) as client:
        with Sandbox.create(ephemeral=True, client=client) as sandbox:
            sandbox.files.write("/tmp/note", "text")
            sandbox.run(["true"])
        wait_until(lambda: any(client.audit.list(action="deleted")), "the sandbox's last record")

    def export_if_signed() -> list[str]:
        tenant.cli("audit", "export", folder / "kept")
        lines = (folder / "kept").read_text().splitlines()
        return lines if "checkpoint" in json.loads(lines[-2]) else []

    lines = wait_until(export_if_signed, "a checkpoint of the whole log", timeout=300)
    (folder / "keys").write_text(tenant.cli("audit", "keys").stdout)
    return Log(tenant, folder / "keys", lines, folder / "kept")


def test_no_line_of_an_export_can_be_edited_removed_moved_or_cut_at(
    log: Log, tmp_path: Path
) -> None:
    offline, lines = Cli().under("unshare", "--net"), log.lines

    def verifies(changed: list[str]) -> bool:
        (tmp_path / "log").write_text("\n".join(changed))
        result = offline("audit", "verify", tmp_path / "log", "--keys", log.keys, check=False)
        assert result.returncode in (0, 1), result.stderr
        return result.returncode == 0

    assert verifies(lines) and len(lines) > 10
    for at, line in enumerate(lines[:-1]):
        before, after = lines[:at], lines[at + 1 :]
        assert not verifies([*before, *after]), f"without {line}"
        assert not verifies([*before, after[0], line, *after[1:]]), f"with a later {line}"
        assert not verifies([*before, line]), f"cut after {line}"
        assert not verifies([*before, lines[-1]]), f"sealed before {line}"
        if "event" in (record := json.loads(line)):
            record["event"]["outcome"] = "edited"
            assert not verifies([*before, json.dumps(record), *after]), f"with another {line}"


def test_no_row_of_the_database_can_be_edited_removed_moved_or_cut_at(
    log: Log, fleet: Fleet, tmp_path: Path
) -> None:
    own = f"WHERE tenant_id = '{log.tenant.id}'"
    columns = "event, salt, digest, hash, kind, sandbox_id, arrive_time"
    cut = f"DELETE FROM audit_records {own} AND position > 4"

    def finding(change: str, *options: str | Path) -> str:
        """Leaves the log as it was."""
        tables = ("audit_records", "audit_tenants")
        for table in tables:
            fleet.sql(f"CREATE TABLE kept_{table} AS SELECT * FROM {table} {own}", "governor")
        try:
            fleet.sql(change, "governor")
            log.tenant.cli("audit", "export", tmp_path / "log")
            return log.tenant.cli.fails("audit", "verify", tmp_path / "log", *options)
        finally:
            for table in tables:
                back = f"INSERT INTO {table} TABLE kept_{table}; DROP TABLE kept_{table}"
                fleet.sql(f"DELETE FROM {table} {own}; {back}", "governor")

    edit = "UPDATE audit_records SET event = replace(event, 'outcome', 'peer2')"
    assert "record 3 was changed" in finding(f"{edit} {own} AND position = 3")
    blank = "UPDATE audit_records SET event = NULL, salt = NULL"
    assert "no later record tells of a purge" in finding(f"{blank} {own} AND position = 3")
    assert "removed" in finding(f"DELETE FROM audit_records {own} AND position = 3")
    other = f"SELECT {columns} FROM audit_records {own} AND position = 7 - r.position"
    swap = f"UPDATE audit_records r SET ({columns}) = ({other}) {own} AND position IN (3, 4)"
    assert "record 3" in finding(swap)
    assert "were removed" in finding(cut)
    end = f"SELECT position, hash FROM audit_records {own} AND position = 4"
    rewind = f"UPDATE audit_tenants SET (last_position, last_hash) = ({end}) {own}"
    assert "the log had reached" in finding(f"{cut}; {rewind}", "--checkpoint", log.kept)
