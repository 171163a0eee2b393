"""Stock templates with a start command, on a disk that has only BusyBox."""

import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import e2b
import pytest

from harness import Fleet, Tenant
from harness.builds import SUCCEEDED, build
from harness.oci import BUSYBOX
from harness.output import output_of
from harness.rpc import Rpc
from harness.waiting import wait_until
from paddock import Client, PaddockError, Sandbox

SHAPE = {"vcpus": 1, "memoryMib": 160, "diskMib": 256}
ACTIVATION = "/run/paddock/activation"
# It notes each start, listens only after a while, and serves what it can read of its sandbox.
SERVER = f"""
echo "$(cat /proc/sys/kernel/random/uuid) $(id -u) $PWD $FLAVOUR" >> starts
ln -sf {ACTIVATION} activation
sleep 1
exec httpd -f -p 127.0.0.1:8000
"""
FETCH = "wget -q -O - http://127.0.0.1:8000/"


@pytest.fixture(scope="module")
def disk(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root, disk = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("disk") / "disk.raw"
    root.chmod(0o755)
    for name in ("bin", "www"):
        (root / name).mkdir()
    os.chown(root / "www", 1000, 0)
    for name in subprocess.check_output([BUSYBOX, "--list"], text=True).split():
        (root / "bin" / name).symlink_to("busybox")
    (root / "bin/busybox").unlink(missing_ok=True)
    shutil.copy(BUSYBOX, root / "bin")
    subprocess.run(
        ["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-d", root, disk, "32M"], check=True
    )
    return disk


@contextmanager
def stock_template(fleet: Fleet, disk: Path, start: str, **more: Any) -> Iterator[str]:
    name = f"stock-{secrets.token_hex(4)}"
    folder = fleet.images_dir / "templates" / name
    record = {
        "format": 1,
        "digest": name,
        "user": "1000",
        "workdir": "/www",
        "env": {"FLAVOUR": "plain"},
        "shape": SHAPE,
        "startArgv": ["sh", "-c", start],
        "readyArgv": ["sh", "-c", f"{FETCH}starts"],
    }

    def is_offered() -> bool:
        return name in fleet.cli.json("host list")["hosts"][0]["templates"]

    folder.mkdir()
    shutil.copy(disk, folder)
    (folder / "next.json").write_text(json.dumps(record | more))
    (folder / "next.json").rename(folder / "template.json")
    try:
        wait_until(is_offered, f"the host to offer {name}")
        yield name
    finally:
        shutil.rmtree(folder)
        wait_until(lambda: not is_offered(), f"the host to forget {name}")


def create(template: str, **options: Any) -> Sandbox:
    """Waits out the template's start, however busy this machine is."""

    def attempt() -> Sandbox | None:
        try:
            return Sandbox.create(template, **options)
        except PaddockError as error:
            if error.reason != "TEMPLATE_STARTING":
                raise
            return None

    return wait_until(attempt, f"{template} to start", timeout=500)


def starts_of(sandbox: Sandbox) -> list[str]:
    """As the running server has them."""
    return output_of(sandbox, f"{FETCH}starts").splitlines()


def activation_of(sandbox: Sandbox) -> tuple[str, dict[str, str]]:
    """Its id and the variables, as the running server reads them."""
    version, identity, *variables, end = output_of(sandbox, f"{FETCH}activation").split("\0")
    assert (version, end) == ("1", "")
    return identity, dict(each.split("=", 1) for each in variables)


@pytest.fixture(scope="module")
def served(fleet: Fleet, disk: Path) -> Iterator[str]:
    with stock_template(fleet, disk, SERVER) as name:
        made = f"made a snapshot of '{name}'"
        wait_until(lambda: made in fleet.log("host-worker-1"), "the unasked snapshot", timeout=500)
        yield name


def test_every_tenant_gets_the_one_running_server(
    served: str, fleet: Fleet, other_tenant: Tenant
) -> None:
    with (
        Client(fleet.url, other_tenant.api_key) as other,
        create(served) as ours,
        create(served, client=other) as theirs,
    ):
        (start,) = starts_of(ours)
        assert start.split()[1:] == ["1000", "/www", "plain"]
        assert starts_of(theirs) == [start]
        assert [each.tag for each in ours.processes()] == ["start"]
        info = ours.info()
    assert (info.vcpus, info.memory_mib, info.disk_mib) == tuple(SHAPE.values())
    through_e2b = e2b.Sandbox.create(served)
    assert through_e2b.get_info().memory_mb == SHAPE["memoryMib"]
    assert starts_of(Sandbox(through_e2b.sandbox_id)) == [start]
    through_e2b.kill()


def test_the_server_learns_of_its_sandbox_and_of_a_fork(served: str) -> None:
    given = {"FLAVOUR": "own", "ODD": "two\nlines=é"}
    with create(served, env=given) as parent, parent.fork()[0] as child:
        seen = {each.id: activation_of(each) for each in (parent, child)}
        assert output_of(child, f"stat -c '%u %a' {ACTIVATION}") == "1000 600"
    assert seen[parent.id][0] != seen[child.id][0]
    for sandbox_id, (_, variables) in seen.items():
        assert given.items() <= variables.items()
        assert variables["PADDOCK_SANDBOX_ID"] == sandbox_id
        assert variables["SSL_CERT_FILE"] == "/etc/paddock/ca-bundle.crt"


def test_a_boot_from_the_disk_starts_the_server_again(served: str) -> None:
    with create(served, env={"FLAVOUR": "own"}) as sandbox:
        sandbox.pause(disk_only=True)
        sandbox.resume()
        wait_until(lambda: sandbox.run(f"{FETCH}starts").exit_code == 0, "the server")
        assert [each.split()[-1] for each in starts_of(sandbox)] == ["plain", "own"]


def test_a_template_that_is_not_built_says_how_to_get_it(fleet: Fleet) -> None:
    remedy = "sudo deploy/code-interpreter.sh"
    assert remedy in fleet.cli.fails("sandbox", "create", "--template=code-interpreter-v1")
    with pytest.raises(e2b.SandboxException, match=remedy):
        e2b.Sandbox.create("code-interpreter-v1")
    failed, _ = build(Rpc(fleet.url, fleet.api_key), "baseless", template="code-interpreter-v1")
    assert remedy in failed.failure.message


@pytest.mark.full
def test_a_start_command_that_fails_after_a_boot_locks_nobody_out(served: str) -> None:
    with create(served) as sandbox:
        output_of(sandbox, "ln -sf /missing /bin/sh", user="root")
        sandbox.pause(disk_only=True)
        sandbox.resume()
        assert len(sandbox.files.read_text("/www/starts").splitlines()) == 1


@pytest.mark.full
def test_another_shape_gets_a_start_of_its_own(served: str) -> None:
    with create(served) as usual, create(served, memory_mib=192) as larger:
        assert (larger.info().memory_mib, larger.info().disk_mib) == (192, SHAPE["diskMib"])
        assert len({*starts_of(usual), *starts_of(larger)}) == 2


@pytest.mark.full
def test_the_snapshot_outlasts_a_restart(disk: Path) -> None:
    with Fleet("--pool-size=0") as fleet, stock_template(fleet.up(), disk, SERVER) as name:
        with Client(fleet.url, fleet.api_key) as client, create(name, client=client) as before:
            starts = starts_of(before)
        fleet.down()
        with Client(fleet.up().url, fleet.api_key) as client, create(name, client=client) as after:
            assert starts_of(after) == starts


@pytest.mark.full
def test_a_build_inherits_commands_and_shape(fleet: Fleet, disk: Path) -> None:
    with stock_template(fleet, disk, SERVER, shape=SHAPE | {"memoryMib": 640}) as name:
        steps = [{"run": {"command": "test ! -e starts && echo added > page"}}]
        built, log = build(
            Rpc(fleet.url, fleet.api_key), "heir", template=name, steps=steps, shape={}
        )
    assert built.state == SUCCEEDED, log
    with Sandbox.create("heir") as sandbox:
        assert (sandbox.info().memory_mib, sandbox.info().disk_mib) == (640, SHAPE["diskMib"])
        assert output_of(sandbox, f"{FETCH}page") == "added"
        assert len(starts_of(sandbox)) == 1
        sandbox.pause(disk_only=True)
        sandbox.resume()
        wait_until(lambda: sandbox.run(f"{FETCH}starts").exit_code == 0, "the server")
        assert len(starts_of(sandbox)) == 2


@pytest.mark.full
@pytest.mark.parametrize(
    ("start", "seconds", "reason", "words"),
    [
        ("echo no licence >&2; exit 3", 0, "START_FAILED", "exited with 3.*no licence"),
        ("sleep 9999", 2, "NOT_READY", "command did not .* within 2 s"),
    ],
)
def test_a_failing_command_is_explained(
    fleet: Fleet, disk: Path, start: str, seconds: int, reason: str, words: str
) -> None:
    with stock_template(fleet, disk, start, readyTimeoutSeconds=seconds) as name:
        for _ in range(2):
            with pytest.raises(PaddockError, match=words) as raised:
                create(name)
            assert raised.value.reason == reason


@pytest.mark.full
def test_a_slow_start_holds_up_no_other_create(fleet: Fleet, disk: Path) -> None:
    with stock_template(fleet, disk, "sleep 9999") as name:
        waiting = fleet.cli.fails("sandbox", "create", f"--template={name}")
        assert "is still starting" in waiting
        with Sandbox.create(memory_mib=200) as other:
            assert output_of(other, "echo here") == "here"
    # Nor does it hold up the next template, once it has been removed.
    with stock_template(fleet, disk, SERVER) as name, create(name) as sandbox:
        assert len(starts_of(sandbox)) == 1
