"""Volumes as sandboxes see them."""

import hashlib
import json
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Fleet, wait_until
from harness.logger import log, start_logger
from paddock import Client, FailedPreconditionError, Sandbox, Volume, VolumeMount

SQLITE = """
import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("PRAGMA journal_mode = " + sys.argv[2])
    db.execute("CREATE TABLE IF NOT EXISTS t (n, filler)")
    db.executemany("INSERT INTO t VALUES (?, randomblob(300))", zip(range(500)))
print(*db.execute("SELECT count(*), * FROM t, pragma_integrity_check").fetchone()[::3])
db.close()
"""


@pytest.fixture(scope="module")
def client(fleet: Fleet) -> Iterator[Client]:
    tenant = fleet.new_tenant()
    yield Client(fleet.url, tenant.api_key)
    Client().tenants.delete(tenant.id)


@pytest.fixture(scope="module")
def volume(client: Client) -> Volume:
    return client.volumes.create("data")


@pytest.fixture(scope="module")
def first(fleet: Fleet, client: Client, volume: Volume) -> Sandbox:
    fleet.wait_for_pool()
    return Sandbox.create(volumes={"/data": volume.name}, ephemeral=True, client=client)


@pytest.fixture(scope="module")
def second(client: Client, volume: Volume) -> Sandbox:
    mounts = [
        VolumeMount(volume.id, "/home/user/shared files"),
        VolumeMount(volume.name, "/view", read_only=True),
        VolumeMount(client.volumes.create("other").name, "/mnt/new/other"),
    ]
    return Sandbox.create(volumes=mounts, ephemeral=True, skip_pool=True, client=client)


def sh(sandbox: Sandbox, script: str, user: str = "") -> str:
    return sandbox.run(["bash", "-ec", script], user=user, check=True).stdout


def test_a_warm_vm_mounts_what_the_api_wrote(fleet: Fleet, first: Sandbox, volume: Volume) -> None:
    record = fleet.host_dir() / f"worker/sandboxes/{first.id}.json"
    assert json.loads(record.read_text())["pooled"]
    content = random.Random(1).randbytes(3 * 2**20 + 5)
    volume.write("/in/blob", content)
    summed = sh(first, "cd /data; cp in/blob in/copy; sha256sum <in/copy")
    assert summed.split()[0] == hashlib.sha256(content).hexdigest()
    assert volume.read_bytes("/in/copy") == content


@pytest.mark.concurrent
def test_the_agents_own_calls_work_on_a_mount(first: Sandbox) -> None:
    """More at once than it has threads for them."""
    first.files.make_directory("/data/calls")
    names = [f"/data/calls/{number}" for number in range(40)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(first.files.write, names, names))
        assert list(pool.map(first.files.read_text, names)) == names
    first.files.write("/data/calls/run", "#!/bin/sh\nls | wc -l", mode=0o755)
    assert first.run(["./run"], cwd="/data/calls").stdout == "41\n"
    first.files.remove("/data/calls", recursive=True)
    assert not first.files.exists("/data/calls")


def test_two_sandboxes_see_each_others_closed_files(first: Sandbox, second: Sandbox) -> None:
    for text in ("one", "two"):
        sh(first, f"echo {text} >/data/note; touch -d @0 /data/note")
        assert second.files.read_text("/view/note") == text + "\n"
    sh(second, "cd ~/shared*; mv note moved; test ! -e /mnt/new/other/moved")
    assert sh(first, "test ! -e /data/note; cat /data/moved") == "two\n"

    append = "for n in {1..20}; do echo $HOSTNAME; done >>%s/both"
    with first.start(["bash", "-c", append % "/data"]) as other:
        sh(second, append % "'/home/user/shared files'")
        other.wait(check=True)
    assert sorted(first.files.read_text("/data/both").split()) == sorted([first.id, second.id] * 20)


def test_git_works_across_two_sandboxes(first: Sandbox, second: Sandbox) -> None:
    sh(
        first,
        """git init -q --template= /data/repo; cd /data/repo; seq 9999 >a; ln -s a b; git add .
        git -c user.name=n -c user.email=n@paddock.test commit -qm first; git repack -adq""",
    )
    checked = "cd /view/repo; git fsck --no-progress; git status -s; git show HEAD:a | tail -1"
    assert sh(second, checked) == "9999\n"


@pytest.mark.full
@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_sqlite_passes_from_one_to_another(first: Sandbox, second: Sandbox, journal: str) -> None:
    for sandbox, folder, rows in ((first, "/data", 500), (second, "shared files", 1000)):
        added = sandbox.run(
            ["python3", "-c", SQLITE, f"{folder}/{journal}.db", journal], check=True
        )
        assert added.stdout == f"{rows} ok\n"


def test_a_deleted_volume_fails_its_mount_alone(client: Client, second: Sandbox) -> None:
    client.volumes.get("other").delete()
    assert "Stale file handle" in second.run("ls /mnt/new/other/file").stderr
    assert second.run("ls /view").exit_code == 0


def test_a_path_that_is_a_file_fails_the_create(client: Client, volume: Volume) -> None:
    with pytest.raises(FailedPreconditionError, match=r"at '/etc/passwd'.*Not a directory"):
        Sandbox.create(volumes={"/etc/passwd": volume.name}, ephemeral=True, client=client)


def test_snapshots_neither_lose_writes_nor_bring_old_ones_back(client: Client) -> None:
    volume = client.volumes.create("history")
    volume.write("/note", "old")
    sandbox = Sandbox.create(volumes={"/data": volume.name}, ephemeral=True, client=client)
    # The agent writes this file at each start, before the mount is served again.
    sh(sandbox, "mv /etc/hosts /data; ln -s /data/hosts /etc/hosts; cat /data/note", user="root")
    start_logger(sandbox, "/data/log")
    assert log(sandbox, "saved") == "ok"
    saved = sandbox.snapshot()
    assert volume.read_text("/log") == "saved\n"

    volume.write("/note", "new")
    [child] = sandbox.fork(at=saved)
    assert log(child, "child") == "ok"
    assert child.files.read_text("/data/note") == "new"
    assert log(sandbox, "undone") == "ok"
    sandbox.rollback(saved)
    assert sandbox.files.read_text("/data/note") == "new"
    assert log(sandbox, "paused") == "ok"
    sandbox.pause()
    assert volume.read_text("/log") == "saved\nchild\nundone\npaused\n"

    copy = Sandbox.create(saved, ephemeral=True, client=client)
    assert log(copy, "unmounted") == "Transport endpoint is not connected"
    assert sh(copy, "ls -A /data") == ""


@pytest.mark.full
def test_a_boot_from_the_disk_mounts_again(client: Client) -> None:
    volume = client.volumes.create("booted")
    sandbox = Sandbox.create(volumes={"/data": volume.name}, ephemeral=True, client=client)
    start_logger(sandbox, "/data/log")
    assert log(sandbox, "unsynced") == "ok"
    sandbox.pause(disk_only=True)
    sandbox.resume()
    assert sandbox.files.read_text("/data/log") == "unsynced\n"


@pytest.mark.full
def test_work_on_a_volume_keeps_a_sandbox_from_being_idle(client: Client) -> None:
    """The writer starts no process and touches no disk, so nothing else counts."""
    volume = client.volumes.create("busy")
    sandbox = Sandbox.create(volumes={"/data": volume.name}, idle_timeout=4, client=client)
    writer = 'open(F, ">", "/data/ticks"); for (1..15) { syswrite(F, "."); sleep 1 }'
    sandbox.start(["perl", "-e", writer], detach=True)
    wait_until(lambda: sandbox.info().state == "paused", "the sandbox to be idle")
    assert volume.read_text("/ticks") == "." * 15
