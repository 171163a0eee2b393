"""The master key, and the tenants' keys that it wraps."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Cli, Fleet, wait_until
from harness.packs import stored_files


@pytest.fixture
def key_file(fleet: Fleet) -> Path:
    return fleet.state_dir / "services/credential-broker/master.key"


@pytest.fixture
def paused(cli: Cli) -> Iterator[str]:
    """A sandbox whose file `note` is nowhere but in the store."""
    created = cli("sandbox", "create", "--ephemeral").stdout.strip()
    cli("sandbox", "exec", created, "--", "sh", "-c", "echo kept >note")
    cli("sandbox", "pause", created)
    cli("host", "clear-cache", "host-1")
    yield created
    cli("sandbox", "delete", created)


def note_after_resume(cli: Cli, sandbox_id: str) -> str:
    cli("sandbox", "resume", sandbox_id)
    return cli("sandbox", "exec", sandbox_id, "--", "cat", "note").stdout


def test_rotation_retires_a_key_and_rewrites_no_pack(
    fleet: Fleet, cli: Cli, key_file: Path, paused: str
) -> None:
    packs = {path: path.stat().st_mtime_ns for path in stored_files(fleet)}
    old, new = key_file.read_text(), secrets.token_hex(32)
    key_file.write_text(f"{new}\n{old}")
    rotation = cli.json("key rotate-master")
    assert int(rotation["rewrappedCount"]) >= 2  # the tenant's and the bases'
    in_use = "SELECT DISTINCT master_key_id FROM tenant_keys WHERE wrapped IS NOT NULL"
    assert fleet.sql(in_use, "broker").split() == [rotation["masterKeyId"]]
    assert packs and packs == {path: path.stat().st_mtime_ns for path in packs}

    key_file.write_text(new)
    # The store would otherwise go on with the keys that it remembers.
    fleet.restart("snapshot-store")
    assert note_after_resume(cli, paused) == "kept\n"


@pytest.mark.full
def test_a_missing_master_key_is_named(fleet: Fleet, cli: Cli, key_file: Path, paused: str) -> None:
    """The resume waits a minute for the key before it fails."""
    old, new = key_file.read_text(), secrets.token_hex(32)
    key_file.write_text(f"{new}\n{old}")
    rotation = cli.json("key rotate-master")
    fleet.restart("snapshot-store")
    try:
        key_file.write_text(old)
        error = cli.fails("sandbox", "resume", paused)
        assert f"master key {rotation['masterKeyId']}" in error and "master_key_file" in error
        fleet.kill("credential-broker")
        assert rotation["masterKeyId"] in fleet.launcher.fails(*fleet.up_arguments())
    finally:
        key_file.write_text(new)
        fleet.up()
    assert note_after_resume(cli, paused) == "kept\n"


def test_deleting_a_tenant_destroys_its_key(fleet: Fleet, cli: Cli) -> None:
    tenant = fleet.new_tenant()
    tenant.cli("sandbox", "pause", tenant.cli("sandbox", "create").stdout.strip())
    has_key = f"SELECT wrapped IS NOT NULL FROM tenant_keys WHERE tenant_id = '{tenant.id}'"
    assert fleet.sql(has_key, "broker").strip() == "t"
    cli("tenant", "delete", tenant.name)
    wait_until(lambda: fleet.sql(has_key, "broker").strip() == "f", "the key to be destroyed")
