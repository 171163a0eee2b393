"""The commands that pause, fork, roll back and look after snapshots."""

import re
import shlex

from harness import Cli, Fleet


def write(cli: Cli, sandbox: str, text: str) -> None:
    """To memory alone."""
    cli("sandbox", "cp", "-", f"{sandbox}:/dev/shm/note", stdin=text)


def read(cli: Cli, sandbox: str) -> str:
    return cli("sandbox", "cp", f"{sandbox}:/dev/shm/note", "-").stdout


def test_pause_and_resume(cli: Cli, sandbox_id: str) -> None:
    write(cli, sandbox_id, "before the pause")
    paused = cli.json("sandbox pause", sandbox_id)["sandbox"]
    assert "paused already" in cli("sandbox", "pause", sandbox_id).stderr
    assert sandbox_id in cli("sandbox", "list", "-q", "--state=paused").stdout
    shown = cli("sandbox", "show", sandbox_id).stdout
    assert re.search(rf"^state +paused\nsaved in +{paused['pauseSnapshotId']}$", shown, re.M)
    assert "SANDBOX_NOT_RUNNING" in cli.fails("sandbox", "exec", "--json", sandbox_id, "true")
    assert "disk" in cli.fails("sandbox", "resume", sandbox_id, "--memory=1G")

    assert "expireTime" in cli.json("sandbox resume", sandbox_id, "--timeout=1h")["sandbox"]
    assert read(cli, sandbox_id) == "before the pause"


def test_a_named_snapshot_is_a_template(cli: Cli, sandbox_id: str) -> None:
    write(cli, sandbox_id, "prepared")
    first = cli("snapshot", "create", sandbox_id, "--name=cli-ready", "--disk-only").stdout.strip()
    assert "cli-ready" in cli.fails("snapshot", "create", sandbox_id, "--name=cli-ready")
    second = cli.json("snapshot create", sandbox_id, "--name=cli-ready", "--move-name")["snapshot"]
    assert cli.json("snapshot show", "cli-ready")["snapshot"] == second
    assert re.search(r"^holds +disk$", cli("snapshot", "show", first).stdout, re.M)
    manual = ("snapshot", "list", sandbox_id, "--kind=manual")
    assert cli(*manual, "-q").stdout.split() == [second["id"], first]
    assert re.search(
        rf"^{second['id']} +{sandbox_id} +manual .* cli-ready$", cli(*manual).stdout, re.M
    )

    assert cli("run", "--template=cli-ready", "cat", "/dev/shm/note").stdout == "prepared"
    assert cli.json("snapshot delete", first, "cli-ready") == {"deleted": [first, "cli-ready"]}
    assert cli(*manual, "-q").stdout == ""


def test_fork_prints_its_children(cli: Cli, sandbox_id: str) -> None:
    write(cli, sandbox_id, "inherited")
    children = cli("sandbox", "fork", sandbox_id, "--count=2", "-l", "test=fork").stdout.split()
    listed = cli("sandbox", "list", "-q", "--parent", sandbox_id, "-l", "test=fork").stdout.split()
    assert sorted(listed) == sorted(children)
    assert [read(cli, child) for child in children] == ["inherited", "inherited"]
    assert re.search(rf"^parent +{sandbox_id}", cli("sandbox", "show", children[0]).stdout, re.M)
    cli("sandbox", "delete", *children)


def test_rollback_goes_to_a_listed_time_and_says_how_to_undo_it(cli: Cli) -> None:
    sandbox = cli("sandbox", "create", "--ephemeral").stdout.strip()
    write(cli, sandbox, "old")
    snapshot = cli("snapshot", "create", sandbox).stdout.strip()
    write(cli, sandbox, "new")
    abroad = cli.with_variables(TZ="TEST-5:30")
    (taken,) = re.findall(
        r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", abroad("snapshot", "list", sandbox).stdout
    )
    assert "SNAPSHOT_NOT_FOUND" in cli.fails(
        "sandbox", "rollback", "--json", sandbox, "--at=2 days ago"
    )

    said = abroad("sandbox", "rollback", sandbox, "--at", taken).stderr
    assert snapshot in said
    assert read(cli, sandbox) == "old"
    cli(*shlex.split(said.split("To undo: paddock")[1].splitlines()[0]))
    assert read(cli, sandbox) == "new"

    cli("sandbox", "delete", sandbox)
    assert len(cli.json("snapshot list", sandbox, "--kind=rollback")["snapshots"]) == 2
    cli("sandbox", "delete", "--purge", sandbox)
    assert cli("snapshot", "list", "-q", sandbox).stdout.split() == [snapshot]
    cli("snapshot", "delete", snapshot)


def test_lifecycle_options_reach_the_sandbox(cli: Cli) -> None:
    options = "--on-timeout=pause-disk-only --idle-timeout=90m --wake-on-access "
    options += "--retention=5m:1h,1h:2d --max-history=1G"
    sandbox = cli("sandbox", "create", *options.split()).stdout.strip()
    shown = re.sub(" +", " ", cli("sandbox", "show", sandbox).stdout)
    cli("sandbox", "delete", sandbox)
    assert "on timeout pause-disk-only\nidle timeout 1h30m\nwakes on access yes\n" in shown
    assert "history every 5m for 1h, every 1h for 2d, up to 1.0 GiB\n" in shown


def test_a_tenants_setting_is_switched(fleet: Fleet) -> None:
    admin = fleet.new_tenant("admin")
    assert admin.cli.json("tenant update", "--purge-on-delete=on")["tenant"]["purgeOnDelete"]
    assert re.search(rf"^{admin.name} .* on$", fleet.cli("tenant", "list").stdout, re.M)
    updated = fleet.cli.json("tenant update", admin.name, "--purge-on-delete=off")
    assert not updated["tenant"]["purgeOnDelete"]


def test_upkeep_leaves_a_paused_sandbox_whole(cli: Cli, sandbox_id: str) -> None:
    write(cli, sandbox_id, "kept")
    cli("sandbox", "pause", sandbox_id)
    old = cli.json("key rotate-master")
    new = cli.json("key rotate-master", "--generate")
    assert new["masterKeyId"] != old["masterKeyId"]
    assert int(new["rewrappedCount"]) > 0
    assert re.fullmatch(r"Freed .*; the store holds .*iB\.\n", cli("snapshot", "collect").stdout)
    scrub = cli.json("snapshot verify")
    assert scrub["damage"] == []
    assert int(scrub["chunkCount"]) > 0
    assert cli.json("host clear-cache", "host-1") == {}
    assert "host-9" in cli.fails("host", "clear-cache", "host-9")

    cli("sandbox", "resume", sandbox_id)
    assert read(cli, sandbox_id) == "kept"
