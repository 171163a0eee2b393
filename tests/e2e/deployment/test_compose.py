"""docker-compose.yml's fleet, and what becomes of VMs when a host's containers are replaced."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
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
from harness import Process, wait_until
from harness.cli import ROOT
from harness.processes import unprivileged_uid
from paddock import Sandbox


@pytest.fixture(scope="module")
def engine() -> Iterator[Engine]:
    with Engine() as started:
        started.up()
        yield started


def cgroups_of(process: Process) -> set[Path]:
    """Those that it does not share with the tests."""
    return set(process.cgroups().values()) - set(Process(os.getpid()).cgroups().values())


@pytest.mark.tool(COMPOSE)
def test_vms_outlive_the_cgroups_and_namespaces_of_a_hosts_containers(engine: Engine) -> None:
    client = engine.client()
    sandbox = marked_sandbox(client, ephemeral=True, on_timeout="delete")
    assert_has_issuer(client, "http://127.0.0.1:8717")
    cgroups = set().union(*(cgroups_of(engine.process(name)) for name in HOST_SERVICES))
    assert cgroups
    for name in HOST_SERVICES:
        engine.remove(name)
    assert not [folder for folder in cgroups if folder.exists()]

    engine.up()
    assert_marked(sandbox)
    assert_has_egress_proxy(sandbox)
    assert "replacing the pager of an earlier helper" in engine.log("host-helper")
    with marked_sandbox(client, ephemeral=True, on_timeout="delete") as later:
        assert_marked(later)
    sandbox.delete()


@pytest.mark.tool(COMPOSE)
def test_a_service_has_no_privilege_and_only_its_own_keys(engine: Engine) -> None:
    names = [name for name, service in engine.services.items() if "user" in service]
    services = [name for name in names if name not in ("postgres", "nats")]
    assert set(services) == {*WITH_DATABASE, "api-gateway", "host-worker"}
    assert len({unprivileged_uid(engine.process(name)) for name in services}) == len(services)
    for name in set(names) - {"host-worker"}:
        found = engine.exec(name, "find", "/etc/paddock", "-type", "f", "-readable").stdout.split()
        assert {os.path.dirname(path) for path in found} == {f"/etc/paddock/services/{name}"}

    psql = ("/usr/lib/postgresql/15/bin/psql", "--command=SELECT 1")
    assert engine.exec("governor", *psql, "postgresql:///governor?user=governor").returncode == 0
    for user, refusal in (("governor", "no pg_hba.conf"), ("scheduler", "authentication failed")):
        assert (
            refusal in engine.exec("governor", *psql, f"postgresql:///scheduler?user={user}").stderr
        )


@pytest.mark.full
@pytest.mark.tool(COMPOSE)
def test_a_paused_sandbox_outlasts_every_container(engine: Engine) -> None:
    # A worker in its own pid namespace can still tell that a VM is idle.
    sandbox = marked_sandbox(engine.client(), idle_timeout=10, wake_on_access=True)
    wait_until(lambda: sandbox.info().state == "paused", "the idle sandbox to pause", timeout=400)
    for name, service in engine.services.items():
        if "restart" in service:
            engine.remove(name)
    engine.up()
    assert_marked(sandbox)


@pytest.mark.full
@pytest.mark.tool(COMPOSE)
def test_a_backup_restores_into_new_volumes_and_another_host_resumes_its_sandbox(
    engine: Engine,
) -> None:
    sandbox = marked_sandbox(engine.client())
    sandbox.pause()
    engine.run("backup", "create", "monday")
    with pytest.raises(AssertionError, match="has tables"):
        engine.run("backup", "restore", "monday")

    with Engine() as restored:
        backups = (each.machine_folder("/var/backups/paddock") for each in (engine, restored))
        shutil.copytree(*backups, dirs_exist_ok=True)
        restored.up("postgres")
        restored.run("backup", "restore", "monday")
        restored.remove("postgres")
        restored.up()
        client = restored.client()
        wait_until(lambda: sum(host.ready for host in client.hosts.list()) == 1, "the new host")
        assert len(list(client.hosts.list())) == 2
        again = Sandbox.connect(sandbox.id, resume=True, client=client)
        assert_marked(again)
        again.pause()


def test_the_images_have_every_library_that_the_programs_link_to(tmp_path: Path) -> None:
    install(tmp_path)
    programs = sorted((tmp_path / "usr/local/bin").iterdir())
    headers = subprocess.check_output(["readelf", "--dynamic", *programs], text=True)
    libraries = set(re.findall(r"Shared library: \[(.*)\]", headers))
    patterns = [f"*/x86_64-linux-gnu/{name}" for name in libraries]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    needed = {line.split(":")[0] for line in owners.splitlines()}
    listed = re.sub("#.*", "", (ROOT / "deploy/container/packages").read_text()).split()
    assert "libpq5" in needed
    assert needed - {"libc6", "libasan8", "libubsan1"} <= set(listed)
