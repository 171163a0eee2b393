"""What a sandbox is made of: an image, volumes and port settings, through its whole life."""

import pty
import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from harness import Cli, Fleet
from harness.oci import busybox_image
from harness.registry import Registry
from harness.rpc import Rpc
from harness.waiting import wait_until
from paddock import (
    Client,
    InvalidArgumentError,
    PortSettings,
    Sandbox,
    UnavailableError,
    VolumeMount,
)

REPORT = 'echo "$(id -u) $PWD $FROM_IMAGE $SHARED $(cat /data/note)"'
EXPECTED = "1000 /srv image request kept\n"
TENANT_TABLES = [
    ("scheduler", "snapshots", "tenant_id"),
    ("store", "packs", "tenant"),
    ("store", "volumes", "tenant"),
    ("builder", "conversions", "tenant_id"),
    ("builder", "builds", "tenant_id"),
]


@pytest.fixture(scope="module")
def rpc(fleet: Fleet) -> Iterator[Rpc]:
    calls = Rpc(fleet.url, fleet.api_key)
    calls("CreateVolume", name="sources")
    yield calls
    calls("DeleteVolume", volume="sources")


@pytest.mark.parametrize("disk_only", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_sandbox_outlives_its_image_and_keeps_its_defaults(
    cli: Cli, rpc: Rpc, registry: Registry, disk_only: bool
) -> None:
    variables = ["FROM_IMAGE=image", "SHARED=image"]
    image = busybox_image({"srv/late": "unread"}, Env=variables, WorkingDir="/srv", User="1000")
    reference = registry.push("sources:v1", image)
    options = ("--image", reference, "--memory=128M", "-v", "sources:/data/", "-eSHARED=request")
    near, far = pty.openpty()  # on a terminal, the CLI pulls first
    with open(near, "rb") as _, open(far, "wb") as errors:
        create = cli.start("sandbox", "create", *options, "--ephemeral", stderr=errors)
        created = create.communicate()[0].decode().strip()
    assert create.returncode == 0
    sandbox = Sandbox(created)
    assert sandbox.run(f"echo kept > /data/note; {REPORT}").stdout == EXPECTED
    shown = cli("sandbox", "show", created).stdout
    assert image.manifest.digest in shown
    assert "sources at /data" in shown

    rpc("DeleteImage", image=image.manifest.digest)
    cli("snapshot", "collect")
    assert sandbox.files.read_text("/srv/late") == "unread"
    saved = sandbox.snapshot()
    sandbox.pause(disk_only=disk_only)
    cli("snapshot", "collect")
    cli("host", "clear-cache", "host-1")
    sandbox.resume()
    assert sandbox.run(REPORT).stdout == EXPECTED
    sandbox.delete(purge=True)

    mount = VolumeMount("sources", "/data", read_only=True)
    with Sandbox.create(saved, volumes=[mount], ephemeral=True) as copy:
        assert copy.run(REPORT).stdout == EXPECTED
        assert "Read-only" in copy.run("touch /data/more").stderr
        info = copy.info()
        assert (info.image_digest, info.volumes) == (image.manifest.digest, (mount,))
    Client().snapshots.delete(saved)


def test_a_terminal_is_told_of_a_failed_pull(cli: Cli, registry: Registry) -> None:
    near, far = pty.openpty()
    with open(near, "rb", buffering=0) as terminal, open(far, "wb") as errors:
        run = cli.start("run", "--image=sources:absent", "true", stderr=errors)
        run.communicate()
        assert run.returncode == 125
        assert b"sources:absent" in terminal.read(4096)


def test_port_settings_by_the_cli_and_the_sdk(cli: Cli) -> None:
    first = PortSettings(public_ports=(80,), host_header="localhost:${PORT}")
    with Sandbox.create(ports=first, ephemeral=True) as sandbox:
        assert sandbox.info().ports == first
        cli("sandbox", "ports", sandbox.id, "--public-port=80", "--public-port=81")
        assert sandbox.info().ports == replace(first, public_ports=(80, 81))
        assert sandbox.ports.url(81).public
        assert "none" in cli("sandbox", "ports", sandbox.id, "--reset", "--revoke-tokens").stdout
        assert not sandbox.ports.url(81).public
        changed = sandbox.set_ports(PortSettings(all_public=True))
        assert changed.ports == PortSettings(all_public=True, token_generation=1)
        assert cli.json("sandbox ports", sandbox.id)["allPublic"]
    with pytest.raises(InvalidArgumentError, match="-1 is no port"):
        Sandbox.create(ports=PortSettings(public_ports=[-1]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--image=app", "--template=base"], "not both"),
        (["--image=app", "--registry-user=me"], "PADDOCK_REGISTRY_PASSWORD"),
        (["--pull=if-missing"], "need --image"),
        (["--template=nowhere"], "the hosts have: base"),
        (["--volume=sources"], "NAME:PATH"),
        (["--volume=sources:/a:rx"], "NAME:PATH"),
        (["--volume=./here:/a"], "not a folder of this machine"),
        (["--volume=sources:/proc/a"], "which the guest needs"),
        (["--volume=sources:/a", "--volume=sources:/a/b"], "overlap"),
        (["--volume=nowhere:/a"], "'nowhere' was not found"),
        (["--public-port=65536"], "is no port"),
    ],
)
def test_a_bad_source_is_told_why(cli: Cli, options: list[str], cause: str) -> None:
    assert cause in cli.fails("run", *options, "true")


def test_another_tenant_mounts_nothing_and_a_deleted_one_leaves_nothing(
    fleet: Fleet, rpc: Rpc, registry: Registry
) -> None:
    tenant = fleet.new_tenant()
    own = Rpc(fleet.url, tenant.api_key)
    theirs = rpc("GetVolume", volume="sources").volume.id
    refusal = own.refusal("CreateSandbox", volume_mounts=[{"volume": theirs, "path": "/a"}])
    assert refusal.startswith("NOT_FOUND VOLUME_NOT_FOUND")

    own("CreateVolume", name="doomed")
    own("PullImage", image={"reference": registry.push("sources:doomed", busybox_image())})
    wait_until(lambda: own("ListImages").images, "the conversion")

    def mentions() -> set[str]:
        return {
            table
            for name, table, column in TENANT_TABLES
            if fleet.sql(f"SELECT 1 FROM {table} WHERE {column} = '{tenant.id}'", name)
        }

    assert len(mentions()) == len(TENANT_TABLES)
    fleet.cli("tenant", "delete", tenant.name)
    wait_until(lambda: not mentions(), "the tenant's rows to go")


@pytest.mark.full
def test_only_images_wait_for_a_builder_that_is_down(
    fleet: Fleet, cli: Cli, registry: Registry
) -> None:
    reference = registry.push("sources:late", busybox_image())
    fleet.kill("template-builder")
    try:
        assert cli("run", "echo", "stock").stdout == "stock\n"
        with pytest.raises(UnavailableError, match=r"template-builder.* is unavailable"):
            Sandbox.create(image=reference, client=Client(retry_for=0))
        waiting, impatient = (cli.start("run", "--image", reference, "true") for _ in range(2))
        wait_until(lambda: catches_interrupts(impatient.pid), "the CLI to start")
        impatient.send_signal(signal.SIGINT)
        impatient.communicate()
        assert impatient.returncode == 128 + signal.SIGINT
    finally:
        fleet.up()
    waiting.communicate()
    assert waiting.returncode == 0


def catches_interrupts(pid: int) -> bool:
    caught = Path(f"/proc/{pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return bool(int(caught, 16) >> (signal.SIGINT - 1) & 1)
