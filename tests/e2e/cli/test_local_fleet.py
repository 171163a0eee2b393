"""`up`, `status`, `env`, `down` and `doctor`."""

import json
import os
import shutil
import socket
import ssl
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from harness import Cli, Fleet, wait_until

HIDE_KVM = """dev=$(mktemp -d) && mount -t tmpfs -o mode=755 none "$dev" &&
    cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fuse /dev/net "$dev" &&
    mkdir -m 1777 "$dev/shm" && mount --move "$dev" /dev && rmdir "$dev" """
# It opens like any device, and answers no ioctl.
BREAK_KVM = HIDE_KVM + "&& cp -a /dev/null /dev/kvm"


def on_machine_where(cli: Cli, change: str) -> Cli:
    """The CLI in a mount namespace of its own, after the shell command `change`."""
    return cli.under("unshare", "--mount", "sh", "-c", f'{change} && exec "$@"', "-")


def finding(report: Any, check: str) -> Any:
    return next(each for each in report["findings"] if each["check"] == check)


def pids(fleet: Fleet) -> dict[str, int]:
    return {service["name"]: service["pid"] for service in fleet.status()["services"]}


@pytest.fixture
def unstarted() -> Iterator[Fleet]:
    with Fleet("--pool-size=0") as fleet:
        yield fleet


@pytest.fixture(scope="module")
def own() -> Iterator[Fleet]:
    """Two hosts, in a folder whose name would trip careless quoting."""
    with Fleet("--hosts=2", "--pool-size=0", name="it's é #$x%41&[") as fleet:
        yield fleet.up()


def refusal(fleet: Fleet, cli: Cli, *options: str) -> str:
    """The error of an `up` that must fail before it has made anything."""
    error = cli.fails(*fleet.up_arguments(*options))
    assert os.listdir(fleet.scratch) == ["images"]
    assert not fleet.leftovers()
    return error


def test_up_refuses_a_port_in_use(unstarted: Fleet) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = refusal(unstarted, unstarted.launcher, f"--port={port}")
    assert f"port {port} is in use" in error
    assert "--port" in error


def test_up_and_down_need_root(unstarted: Fleet, tmp_path: Path) -> None:
    # A copy, since only root and its owner may be able to enter the checkout.
    shutil.copy(unstarted.cli.programs / "paddock", tmp_path)
    nobody = replace(unstarted.launcher, programs=tmp_path).under("unshare", "--user")
    assert "sudo" in refusal(unstarted, nobody)
    assert "sudo" in nobody.fails("down")


@pytest.mark.parametrize(
    ("change", "check", "remedy"),
    [
        ("mount -t tmpfs none /usr/lib/postgresql", "postgres", "install the package 'postgresql'"),
        ("mount --bind /dev/null /usr/sbin/nats-server", "nats", "package 'nats-server'"),
        (f"{HIDE_KVM} && rm /dev/fuse", "fuse", "modprobe fuse"),
        ("mount -t tmpfs none /sys/fs/cgroup", "cgroups", "mount -t cgroup2"),
    ],
    ids=lambda value: value if value.isalpha() else "",
)
def test_a_missing_dependency_is_named(
    unstarted: Fleet, change: str, check: str, remedy: str
) -> None:
    lacking = on_machine_where(unstarted.launcher, change)
    assert remedy in refusal(unstarted, lacking)
    result = lacking("doctor", "--json", "--images-dir", unstarted.images_dir, check=False)
    failed = [each for each in json.loads(result.stdout)["findings"] if each["result"] == "failed"]
    assert (result.returncode, [each["check"] for each in failed]) == (1, [check])
    assert remedy in failed[0]["detail"] + failed[0]["remedy"]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--images-dir={}/nowhere", "lack vmlinux; build them"),
        ("--state-dir={}/" + "x" * 60, "too long"),
        ('--state-dir={}/a"b', "double quote"),
        ("--state-dir={}/images/vmlinux/below", "vmlinux"),
    ],
)
def test_up_refuses_an_unusable_path(unstarted: Fleet, option: str, cause: str) -> None:
    assert cause in refusal(unstarted, unstarted.launcher, option.format(unstarted.scratch))


def test_up_refuses_a_folder_that_services_cannot_reach(unstarted: Fleet) -> None:
    unstarted.scratch.chmod(0o700)
    assert f"cannot pass through {unstarted.scratch}" in refusal(unstarted, unstarted.launcher)


def test_up_leaves_somebody_elses_folder_alone(unstarted: Fleet) -> None:
    (unstarted.state_dir / "secrets").mkdir(parents=True)
    assert "belongs to no fleet" in unstarted.launcher.fails(*unstarted.up_arguments())
    unstarted.state_dir.chmod(0o777)
    assert "only root" in unstarted.launcher.fails(*unstarted.up_arguments())
    assert os.listdir(unstarted.state_dir) == ["secrets"]


def test_a_newer_state_format_is_refused(tmp_path: Path) -> None:
    (tmp_path / "fleet.json").write_text('{"format": 2}')
    for command in ("up", "down", "status"):
        assert "has format 2" in Cli().fails(command, "--state-dir", tmp_path)


def test_a_failed_first_up_quotes_the_log_and_keeps_only_that(unstarted: Fleet) -> None:
    broken = unstarted.scratch / "nats-server"
    broken.write_text("#!/bin/sh\necho 'error: out of luck'; echo bye; exit 1\n")
    broken.chmod(0o755)
    cli = unstarted.launcher.with_variables(PATH=f"{unstarted.scratch}:{os.environ['PATH']}")
    assert "nats ended as it started: error: out of luck" in cli.fails(*unstarted.up_arguments())
    assert not unstarted.leftovers()
    assert os.listdir(unstarted.state_dir) == ["logs"]


@pytest.mark.full
def test_an_interrupted_first_up_leaves_nothing(unstarted: Fleet) -> None:
    arguments = unstarted.up_arguments("--pool-size=1")
    with unstarted.launcher.start(*arguments, stderr=subprocess.PIPE) as up:
        wait_until(unstarted.vmm_pids, "the template to boot")
        up.terminate()
        assert b"interrupted by SIGTERM" in up.communicate()[1]
    assert not unstarted.leftovers()
    assert os.listdir(unstarted.state_dir) == ["logs"]


@pytest.mark.parametrize("change", [HIDE_KVM, BREAK_KVM], ids=["absent", "unusable"])
def test_without_kvm_auto_emulates_unless_forbidden(unstarted: Fleet, change: str) -> None:
    cli = on_machine_where(unstarted.launcher, change)
    report = cli.json("doctor", "--images-dir", unstarted.images_dir)
    why = finding(report, "kvm")["detail"]
    assert report["ok"]
    assert ("there is no /dev/kvm" in why) == (change == HIDE_KVM)
    assert finding(report, "runtime")["detail"] == f"qemu-emulated: {why}"
    assert f"{why}, and emulation is forbidden" in refusal(unstarted, cli, "--no-emulation")
    assert why in refusal(unstarted, cli, "--runtime=firecracker")
    assert f"Runtime: qemu-emulated ({why})" in cli(*unstarted.up_arguments()).stdout


def test_status_shows_every_service_and_host(own: Fleet) -> None:
    status = own.cli.json("status")
    assert (status["state"], status["url"]) == ("running", own.url)
    assert [(host["id"], host["ready"]) for host in status["hosts"]] == [
        ("host-1", True),
        ("host-2", True),
    ]
    text = own.cli("status").stdout
    assert status["hosts"][0]["runtimeReason"] in text
    assert len(status["services"]) == 15
    assert "tool-gateway" in pids(own)
    assert all(service["name"] in text for service in status["services"])
    assert "host-2" in own.cli("host", "list").stdout
    assert finding(own.cli.json("doctor"), "certificates")["result"] == "ok"


def test_env_points_a_shell_at_the_fleet_alone(own: Fleet) -> None:
    script = own.cli("env").stdout + "env"
    lines = subprocess.check_output(["sh", "-c", script], env={"E2B_DEBUG": "true"}, text=True)
    variables = dict(
        line.split("=", 1) for line in lines.splitlines() if not line.startswith("PWD")
    )
    assert variables == own.variables
    for name in ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"):
        assert variables[name] == own.url
    assert variables["E2B_DOMAIN"].startswith("paddock.localhost:")


def test_a_second_up_starts_only_what_is_not_running(own: Fleet) -> None:
    before = pids(own)
    assert own.launcher.json("up")["state"] == "running"
    assert pids(own) == before

    victims = {"postgres", "nats", "host-worker-2"}
    for name in victims:
        own.kill(name)
    assert own.cli("status", check=False).returncode == 3
    assert {s["name"] for s in own.status()["services"] if s["state"] == "crashed"} == victims
    rivals = [own.launcher.start("up") for _ in range(2)]
    assert [rival.communicate() and rival.returncode for rival in rivals] == [0, 0]
    assert len(own.processes("nats-server")) == 1
    assert {name for name, pid in pids(own).items() if pid != before[name]} == victims
    assert own.status()["state"] == "running"


def test_the_operators_settings_are_laid_over_ours(own: Fleet) -> None:
    own.configure("api-gateway", "log: {levle: debug}")
    own.kill("api-gateway")
    assert "did you mean" in own.launcher.fails("up")
    own.configure("api-gateway", "log: {format: json}")
    own.up()
    assert json.loads(own.log("api-gateway").splitlines()[-1])


def test_a_running_fleet_keeps_its_settings(own: Fleet) -> None:
    assert "'paddock down' first" in own.launcher.fails("up", "--hosts=3")
    assert len(own.cli.json("status")["hosts"]) == 2


def test_each_service_reads_its_own_keys_alone(own: Fleet) -> None:
    files = [
        path for pattern in ("services/*/*", "secrets/*") for path in own.state_dir.glob(pattern)
    ]
    sockets = {
        f"paddock-{path.parent.name}": path for path in own.state_dir.glob("postgres/*/.s.*.5432")
    }
    assert sockets.keys() == {
        f"paddock-{name}"
        for name in ("scheduler", "store", "broker", "governor", "builder", "tools")
    }
    script = 'for file; do test -r "$file" && echo "$file"; done; true'
    for service in own.status()["services"]:
        name, user = service["name"], service["user"]
        if user == "root":
            continue
        argv = ["sh", "-c", script, "-", *map(str, (*files, *sockets.values()))]
        readable = subprocess.check_output(
            argv, user=user, group=user, extra_groups=[], cwd="/", text=True
        )
        expected = {path for path in files if path.parent.name == name}
        expected |= {path for owner, path in sockets.items() if user in (owner, "paddock-postgres")}
        assert set(map(Path, readable.splitlines())) == expected


@pytest.mark.parametrize(
    ("request_line", "allowed"),
    [
        ("PUB paddock.host.host-1.test 0\r\n", True),
        ("PUB paddock.host.host-2.test 0\r\n", False),
        ("SUB paddock.> 1", False),
    ],
)
def test_a_host_has_only_its_own_nats_subjects(
    own: Fleet, request_line: str, allowed: bool
) -> None:
    folder = own.state_dir / "services/host-worker-1"
    context = ssl.create_default_context(cafile=folder / "ca.crt")
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with socket.create_connection(("127.0.0.1", own.service("nats")["port"])) as plain:
        assert plain.makefile("rb").readline().startswith(b"INFO")
        with context.wrap_socket(plain, server_hostname="nats.paddock.internal") as secure:
            secure.sendall(f'CONNECT {{"verbose":false}}\r\n{request_line}\r\nPING\r\n'.encode())
            reply = secure.makefile("rb").readline()
    assert reply.startswith(b"PONG" if allowed else b"-ERR 'Permissions Violation")


def test_an_expiring_certificate_is_reported_and_renewed(own: Fleet) -> None:
    folder = own.state_dir / "services/api-gateway"
    authority = own.state_dir / "secrets/authority.pem"
    request = ["req", "-x509", "-days", "30", "-subj", "/CN=brief", "-key", f"{folder}/tls.key"]
    expiring = subprocess.check_output(["openssl", *request, "-CA", authority, "-CAkey", authority])
    (folder / "tls.crt").write_bytes(expiring)
    warning = finding(own.cli.json("doctor"), "certificates")
    assert "api-gateway will not last 180 more days: certificate has expired" in warning["detail"]
    own.restart("api-gateway")
    assert finding(own.cli.json("doctor"), "certificates")["result"] == "ok"


def test_a_lost_master_key_is_not_replaced(own: Fleet) -> None:
    path = own.state_dir / "services/credential-broker/master.key"
    own.kill("credential-broker")
    moved = path.rename(own.scratch / "master.key")
    assert "master.key" in own.launcher.fails("up")
    assert not path.exists()
    moved.rename(path)
    own.up()


def test_rotation_never_overfills_the_master_key_file(own: Fleet) -> None:
    used = {own.cli.json("key rotate-master", "--generate")["masterKeyId"] for _ in range(15)}
    assert len(used) == 15
    assert "is full" in own.cli.fails("key", "rotate-master", "--generate")
    assert own.cli.json("key rotate-master")["masterKeyId"] in used


def test_down_leaves_nothing_even_after_crashes_and_keeps_the_data(own: Fleet) -> None:
    tenant = own.new_tenant()
    tenant.cli("sandbox", "create", "--fail-on-host-loss")
    assert len(own.vmm_pids()) == 1
    assert any(found.startswith("mount") for found in own.leftovers())
    for name in ("host-helper-1", "host-worker-1", "host-worker-2"):
        own.kill(name)

    own.down()
    assert own.leftovers() == []
    assert own.status()["state"] == "stopped"
    assert "sudo paddock up" in own.cli.fails("sandbox", "list")
    own.down()

    variables = own.variables
    assert own.up().variables == variables
    wait_until(
        lambda: tenant.cli.json("sandbox list", "--state=failed")["sandboxes"],
        "the sandbox that was running to be marked as failed",
    )
