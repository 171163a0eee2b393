"""The systemd units, as `cmake --install` leaves them."""

import subprocess
from pathlib import Path

import pytest

from deployment.engine import COMPOSE, HOST_SERVICES, WITH_DATABASE, Engine
from deployment.image import install
from deployment.marks import (
    assert_has_egress_proxy,
    assert_has_issuer,
    assert_marked,
    marked_sandbox,
)
from harness import Cli, wait_until

UNITS_DIR = "usr/local/lib/systemd/system"
# The most that `systemd-analyze security` may give, where 100 is a unit with no hardening.
EXPOSURE = {"paddock-host-helper.service": 70, "paddock-egress-gateway.service": 50}
USUAL_EXPOSURE = 20
# The container in which systemd runs has the name that an Engine's clients call.
MACHINE = "api-gateway"
FLEET_SETTINGS = """
PADDOCK_SCHEDULER_ADDRESS=127.0.0.1:8718
PADDOCK_JOIN_SCHEDULER_ADDRESS=127.0.0.1:8718
PADDOCK_STORE_ADDRESS=127.0.0.1:8719
PADDOCK_BROKER_ADDRESS=127.0.0.1:8720
PADDOCK_GOVERNOR_ADDRESS=127.0.0.1:8721
PADDOCK_BUILDER_ADDRESS=127.0.0.1:8722
PADDOCK_TOOLS_ADDRESS=127.0.0.1:8728
PADDOCK_ISSUER_URL=https://paddock.test
PADDOCK_NATS_URL=tls://nats:4222
PADDOCK_STORAGE_FOLDER=/var/lib/paddock-store
"""


def add_targets(root: Path) -> None:
    """Empty ones, in place of all that an operating system would start."""
    for target in ("default", "basic", "sysinit", "network-online"):
        (root / UNITS_DIR / f"{target}.target").write_text("[Unit]\n")


@pytest.fixture(scope="module")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("root")
    install(folder)
    add_targets(folder)
    return folder


def units(root: Path) -> list[str]:
    names = sorted(path.name for path in (root / UNITS_DIR).glob("*.service"))
    services = (*WITH_DATABASE, *HOST_SERVICES, "api-gateway")
    assert names == sorted(f"paddock-{name}.service" for name in services)
    return names


def analyze(root: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["systemd-analyze", f"--root={root}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_systemd_has_no_complaint(root: Path) -> None:
    result = analyze(root, "verify", *units(root))
    assert (result.returncode, result.stderr) == (0, "")


def test_the_units_are_hardened(root: Path) -> None:
    for unit in units(root):
        limit = f"--threshold={EXPOSURE.get(unit, USUAL_EXPOSURE)}"
        result = analyze(root, "security", "--offline=true", limit, unit)
        assert result.returncode == 0, result.stdout + result.stderr


def configure(engine: Engine) -> None:
    settings = engine.volume("credentials")
    (settings / "fleet.env").write_text(FLEET_SETTINGS)
    (settings / "host.env").write_text("HOST_ADDRESS=127.0.0.1\nPADDOCK_POOL_SIZE=0\n")
    for name in WITH_DATABASE:
        (settings / f"{name}.env").write_text(f"PADDOCK_DATABASE_URL={engine.database_url(name)}\n")
    add_targets(engine.root)
    (engine.root / "etc/machine-id").touch()
    (engine.root / UNITS_DIR / "service.d").mkdir()
    # LeakSanitizer needs ptrace, which the units forbid.
    (engine.root / UNITS_DIR / "service.d/test.conf").write_text(
        "[Service]\nStandardOutput=append:/var/lib/units.log\n"
        "Environment=ASAN_OPTIONS=detect_leaks=0\n"
    )


def boot(engine: Engine) -> None:
    """A systemd that knows no unit but Paddock's, in namespaces and cgroups of its own."""
    state = {"type": "bind", "source": "/var/lib", "target": "/var/lib"}
    machine = {
        "command": ["/usr/lib/systemd/systemd"],
        "environment": {
            "container": "oci",
            "SYSTEMD_UNIT_PATH": f"/{UNITS_DIR}",
            "SYSTEMD_GENERATOR_PATH": "/nonexistent",
        },
        "restart": "always",
        "privileged": True,
        "cap_drop": ["SYS_BOOT", "SYS_MODULE", "SYS_RAWIO", "SYS_TIME"],
        "tmpfs": ["/var/tmp"],
        "volumes": [
            *engine.services[MACHINE]["volumes"],
            state | {"bind": {"propagation": "rshared"}},
        ],
    }
    engine.define(MACHINE, machine)
    engine.up(MACHINE)
    wait_until(lambda: engine.exec(MACHINE, "systemctl", "list-units").returncode == 0, "systemd")


@pytest.mark.full
@pytest.mark.tool(COMPOSE)
def test_the_units_run_a_sandbox_that_outlives_them() -> None:
    def run(*command: str) -> str:
        result = engine.exec(MACHINE, *command)
        assert result.returncode == 0, result.stderr
        return result.stdout

    host_units = [f"paddock-{name}" for name in HOST_SERVICES]
    with Engine() as engine:
        engine.up("postgres", "nats")
        configure(engine)
        boot(engine)
        engine.logs["units"] = engine.machine_folder("/var/lib") / "units.log"
        run("systemctl", "start", *(f"paddock-{name}" for name in (*WITH_DATABASE, "api-gateway")))
        client = engine.client()
        list(client.hosts.list())  # waits for the control plane
        token = Cli(engine.variables())("host", "create-token").stdout.strip()
        users = ("--worker-user=paddock-worker", "--egress-user=paddock-egress")
        run(
            "paddock",
            "host",
            "join",
            "--no-start",
            "--state-dir=/var/lib/paddock-host",
            *users,
            token,
        )
        run("systemctl", "start", *host_units)

        sandbox = marked_sandbox(client)
        assert_has_egress_proxy(sandbox)
        assert_has_issuer(client, "https://paddock.test")
        run("systemctl", "stop", *host_units)
        run("systemctl", "start", *host_units)
        assert_marked(sandbox)
        sandbox.pause()
        run("systemctl", "restart", "paddock-host-helper")
        sandbox.resume()
        assert_marked(sandbox)
        assert set(
            run("systemctl", "show", "--value", "--property=NRestarts", "paddock-*").split()
        ) == {"0"}
