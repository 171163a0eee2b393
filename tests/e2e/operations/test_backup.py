"""Backups, and restoring them on empty installations."""

import json
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import Cli, Fleet, Tenant, wait_until
from harness.audit import recorded
from harness.holding import uncommitted, waits_for_a_lock
from harness.packs import stored_files
from harness.s3 import S3Server
from operations.postgres import own_postgres
from paddock import Client

DATABASES = ("tools", "builder", "scheduler", "governor", "store", "broker")


@dataclass(frozen=True)
class Saved:
    folder: Path
    keys: Path
    sandbox: str
    tenant: Tenant
    note: str
    audit_keys: Path
    audit_before: Path
    """Checkpoints of the tenant's audit log, from before the backup and after it."""
    audit_after: Path

    @property
    def arguments(self) -> tuple[str | Path, ...]:
        return (self.folder, "--keys", self.keys)

    def copy(self, to: Path) -> Path:
        """Its files are links, so replace one rather than write to it."""
        subprocess.run(["cp", "--archive", "--link", self.folder, to], check=True)
        return to


@pytest.fixture
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="paddock-", dir="/var/tmp") as name:
        yield Path(name)


@pytest.fixture(scope="module")
def saved(own: Fleet, resident: str) -> Saved:
    """A backup of the running fleet, with a paused sandbox and a second tenant's volume."""
    made = Saved(
        own.scratch / "backup",
        own.scratch / "keys",
        resident,
        own.new_tenant("admin"),
        secrets.token_hex(8),
        *(own.scratch / name for name in ("audit.pem", "before", "after")),
    )
    cli = made.tenant.cli
    with Client(own.url, made.tenant.api_key) as client:
        client.volumes.files(client.volumes.create("work").id).write("note", made.note * 4096)
        client.secrets.create("TOKEN", "made-up", "a.test")
    # The note is in a shell's memory alone.
    keeper = 'read -r note <<<"$0"; mkfifo /tmp/ask; (while echo $note >/tmp/ask; do :; done) &'
    own.cli(
        "sandbox", "exec", resident, "--", "bash", "-c", f"exec &>/dev/null; {keeper}", made.note
    )
    made.audit_keys.write_text(cli("audit", "keys").stdout)
    made.audit_before.write_text(cli("audit", "checkpoint").stdout)
    own.cli("sandbox", "pause", resident)
    try:
        own.cli("backup", "create", *made.arguments)
    finally:
        own.cli("sandbox", "resume", resident)
    cli("volume", "create", "later")
    made.audit_after.write_text(cli("audit", "checkpoint").stdout)
    return made


def restore(fleet: Fleet, *arguments: str | Path) -> Fleet:
    fleet.launcher("backup", "restore", *arguments, *fleet.up_arguments()[1:])
    return fleet.up()


def assert_all_is_back(fleet: Fleet, saved: Saved) -> None:
    fleet.cli("sandbox", "resume", saved.sandbox)
    asked = fleet.cli("sandbox", "exec", saved.sandbox, "--", "head", "-1", "/tmp/ask")
    assert asked.stdout == f"{saved.note}\n"
    with Client(fleet.url, saved.tenant.api_key) as client:
        assert client.volumes.files("work").read_text("note") == saved.note * 4096
        assert [secret.name for secret in client.secrets.list()] == ["TOKEN"]
        for action in ("CreateSecret", "ReadVolumeFile"):
            recorded(client, action=action)
        client.audit.export(fleet.scratch / "audit")
    verify = ("audit", "verify", fleet.scratch / "audit", "--keys", saved.audit_keys)
    fleet.cli(*verify, "--checkpoint", saved.audit_before)
    loss = fleet.cli.fails(*verify, "--checkpoint", saved.audit_after)
    assert "not the log that was signed" in loss or "the log had reached" in loss


def test_a_paused_sandbox_resumes_on_a_restored_installation(own: Fleet, saved: Saved) -> None:
    assert not (saved.folder / "keys").exists()
    assert {saved.folder.stat().st_mode & 0o777, saved.keys.stat().st_mode & 0o777} == {0o700}
    with Fleet("--pool-size=0") as restored:
        assert "--keys" in restored.cli.fails("backup", "restore", saved.folder)
        assert not restored.state_dir.exists()
        assert_all_is_back(restore(restored, *saved.arguments), saved)
        assert restored.api_key == own.api_key
        assert "never overwrites" in restored.cli.fails("backup", "restore", *saved.arguments)


def test_a_damaged_backup_is_named_and_restores_nothing(saved: Saved, scratch: Path) -> None:
    cli = Cli({"PADDOCK_STATE_DIR": str(scratch / "fleet")})
    sums = (saved.folder / "SHA256SUMS").read_bytes()
    damages = [
        ("databases/broker.dump", b"other", "broker.dump is damaged"),
        ("databases/builder.dump", None, "builder.dump: No such file"),
        ("SHA256SUMS", None, "no finished backup"),
        ("SHA256SUMS", sums[: sums.rindex(b"\n", 0, -1)], "does not list all"),
        ("SHA256SUMS", b"0" * 64 + b"  keys/../x\n", "damaged in line 1"),
        ("backup.json", b'{"format": 2}', "has format 2"),
    ]
    for number, (name, contents, complaint) in enumerate(damages):
        copy = saved.copy(scratch / str(number))
        (copy / name).unlink()
        if contents is not None:
            (copy / name).write_bytes(contents)
        assert complaint in cli.fails("backup", "verify", copy)
        assert complaint in cli.fails("backup", "restore", copy, "--keys", saved.keys)
    assert not (scratch / "fleet").exists()


def test_a_backup_that_could_not_be_restored_is_refused(
    own: Fleet, saved: Saved, scratch: Path
) -> None:
    master_key = own.state_dir / "services/credential-broker/master.key"
    in_use = master_key.read_text()
    master_key.write_text(secrets.token_hex(32))
    try:
        assert "useless without it" in own.cli.fails("backup", "create", scratch / "backup")
    finally:
        master_key.write_text(in_use)

    settings = own.state_dir / "settings/governor.yaml"
    usual = settings.read_text()
    settings.write_text("database.url: postgresql:///elsewhere")
    try:
        assert "sets database.url" in own.cli.fails("backup", "create", scratch / "backup")
    finally:
        settings.write_text(usual)
    assert not list(scratch.iterdir())


def test_a_backup_overwrites_nothing(own: Fleet, saved: Saved) -> None:
    assert "is not empty" in own.cli.fails("backup", "create", saved.folder)
    assert (saved.folder / "SHA256SUMS").exists()


@pytest.mark.full
def test_a_later_backup_links_the_sound_packs_of_an_earlier_one(
    own: Fleet, saved: Saved, scratch: Path
) -> None:
    earlier = saved.copy(scratch / "earlier")
    rotten, *sound = sorted((earlier / "packs").iterdir())
    rotten.unlink()
    rotten.write_bytes(b"rot")
    later = scratch / "later"
    made = own.cli.json("backup create", later, "--previous", earlier)
    assert made["sharedPacks"] == len(sound)
    assert all(pack.samefile(later / "packs" / pack.name) for pack in sound)
    shutil.rmtree(earlier)
    assert own.cli.json("backup verify", later)["keysChecked"]
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=later, check=True)


@pytest.mark.full
def test_a_lost_pack_is_reported_and_the_rest_is_saved(
    own: Fleet, saved: Saved, scratch: Path
) -> None:
    lost = stored_files(own)[0]
    lost.rename(scratch / "aside")
    try:
        result = own.cli("backup", "create", scratch / "backup", check=False)
    finally:
        (scratch / "aside").rename(lost)
    assert result.returncode == 1
    assert lost.name in result.stderr
    own.cli("backup", "verify", scratch / "backup")


@pytest.mark.full
def test_collections_wait_for_a_backup_and_an_interrupted_one_leaves_nothing(
    own: Fleet, scratch: Path
) -> None:
    with uncommitted(own, "broker", "LOCK TABLE tenant_keys"):
        backup = own.cli.start("backup", "create", scratch / "backup")
        wait_until(lambda: waits_for_a_lock(own, "broker"), "the backup's lock")
        assert own.sql("SELECT count(*) FROM leases WHERE collects", "store") == "1"
        backup.send_signal(signal.SIGINT)
        backup.communicate()
    assert backup.returncode != 0
    assert not list(scratch.iterdir())
    assert own.sql("SELECT count(*) FROM leases WHERE collects", "store") == "0"


@pytest.mark.full
@pytest.mark.concurrent
def test_a_backup_under_load_restores_every_snapshot_that_it_lists(scratch: Path) -> None:
    done = threading.Event()
    with Fleet("--pool-size=0") as busy, ThreadPoolExecutor(1) as pool:
        sandbox = busy.up().cli("sandbox", "create").stdout.strip()

        def snapshot() -> str:
            fill = "head -c 4M /dev/urandom >/dev/shm/churn"
            busy.cli("sandbox", "exec", sandbox, "--", "sh", "-c", fill)
            return busy.cli("snapshot", "create", sandbox).stdout.strip()

        def churn(last: str) -> None:
            while not done.is_set():
                doomed, last = last, snapshot()
                busy.cli("snapshot", "delete", doomed)
                busy.cli("snapshot", "collect")

        load = pool.submit(churn, snapshot())
        try:
            busy.cli("backup", "create", scratch / "backup")
        finally:
            done.set()
        load.result()

    with Fleet("--pool-size=0") as restored:
        cli = restore(restored, scratch / "backup").cli
        cli("snapshot", "verify")
        listed = restored.sql("SELECT data_id FROM snapshots WHERE state = 'ready'").split()
        stored = restored.sql("SELECT id FROM snapshots WHERE root IS NOT NULL", "store").split()
        assert listed
        assert set(listed) <= set(stored)

        def is_recovered() -> bool:
            shown = cli.json("sandbox show", sandbox)["sandbox"]
            return bool(shown.get("recovery")) and shown["state"] == "SANDBOX_STATE_RUNNING"

        wait_until(is_recovered, "the sandbox that was running to come back", timeout=300)
        cli("sandbox", "exec", sandbox, "--", "test", "-s", "/dev/shm/churn")


@pytest.mark.full
def test_a_fleet_that_is_down_is_backed_up_and_stays_down(scratch: Path) -> None:
    with Fleet("--pool-size=0") as fleet:
        fleet.up().down()
        fleet.launcher("backup", "create", scratch / "backup")
        assert not fleet.leftovers()
        fleet.cli("backup", "verify", scratch / "backup")


@pytest.mark.full
@pytest.mark.tool("seaweedfs")
def test_a_backup_travels_through_the_operators_own_postgres_and_s3(
    saved: Saved, s3: S3Server, scratch: Path
) -> None:
    cli, config = Cli(), scratch / "installation.yaml"
    with own_postgres(DATABASES) as urls:
        settings = {
            "databases": urls,
            "storage": {"s3": {**s3.settings, "prefix": "restored"}},
            "keys": {"folder": str(scratch / "keys")},
        }
        config.write_text(json.dumps(settings))
        assert "does not hold" in cli.fails("backup", "create", scratch / "no", "--config", config)
        cli("backup", "restore", *saved.arguments, "--config", config)
        assert "has tables" in cli.fails("backup", "restore", *saved.arguments, "--config", config)
        cli("backup", "create", scratch / "again", "--config", config)

    with Fleet("--pool-size=0") as restored:
        storage = {"folder": "", "s3": {**s3.settings, "prefix": "restored"}}
        restored.configure("snapshot-store", json.dumps({"storage": storage}))
        assert "is not empty" in restored.cli.fails("backup", "restore", scratch / "again")
        storage["s3"] = {**s3.settings, "prefix": "third"}
        restored.configure("snapshot-store", json.dumps({"storage": storage}))
        assert_all_is_back(restore(restored, scratch / "again"), saved)
        assert not stored_files(restored)
