"""Upgrades of a running fleet: of its services under load, and of its VMM."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from deployment.marks import assert_has_egress_proxy, assert_marked, marked_sandbox
from harness import BIN_DIR, IMAGES_DIR, Fleet, Process, wait_until
from harness.audit import recorded, verified_export
from harness.cli import ROOT
from paddock import Client, MemoryNotLoadableError, Sandbox

pytestmark = pytest.mark.full

# The oldest commit whose fleets can be upgraded in place.
EARLIER_COMMIT = "49f3ed8"


def earlier_checkout() -> Path:
    """With its programs in build/bin. PADDOCK_EARLIER_CHECKOUT may name one that is built."""
    if given := os.environ.get("PADDOCK_EARLIER_CHECKOUT"):
        return Path(given)
    archive = subprocess.run(["git", "-C", ROOT, "archive", EARLIER_COMMIT], capture_output=True)
    if archive.returncode != 0:
        pytest.skip(f"this checkout has no commit {EARLIER_COMMIT} to upgrade from")
    checkout = ROOT / "build/earlier" / EARLIER_COMMIT
    checkout.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=checkout, check=True)
    subprocess.run(["cmake", "-S", ".", "-B", "build", "-G", "Ninja"], cwd=checkout, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=checkout, check=True)
    return checkout


def install_agent(fleet: Fleet, checkout: Path, programs: Path) -> None:
    shutil.copytree(IMAGES_DIR / ".stamps", fleet.images_dir / ".stamps", dirs_exist_ok=True)
    options = ["--out", fleet.images_dir, "--agent", programs / "paddock-guest-agent"]
    subprocess.run([checkout / "deploy/images/build.sh", *options, "initramfs"], check=True)


@pytest.fixture
def earlier_fleet() -> Iterator[Fleet]:
    checkout = earlier_checkout()
    programs = checkout / "build/bin"
    with Fleet("--hosts=2", "--pool-size=0") as fleet:
        install_agent(fleet, checkout, programs)
        earlier = replace(fleet.launcher, programs=programs)
        earlier(*fleet.up_arguments())
        fleet.variables = earlier.json("env")
        yield fleet


@contextmanager
def load(*jobs: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Repeats each job on a thread. What it yields waits until every one has finished again."""
    rounds = [0] * len(jobs)
    stop = threading.Event()

    def repeat(index: int) -> None:
        while not stop.is_set():
            jobs[index]()
            rounds[index] += 1

    def has_gone_on(index: int, since: int) -> bool:
        return bool(running[index].done() and running[index].result()) or rounds[index] > since

    def await_progress() -> None:
        for index, since in enumerate(list(rounds)):
            wait_until(lambda: has_gone_on(index, since), jobs[index].__name__, 400)  # noqa: B023

    with ThreadPoolExecutor(len(jobs)) as threads:
        running: list[Future[None]] = [threads.submit(repeat, index) for index in range(len(jobs))]
        try:
            yield await_progress
        finally:
            stop.set()
    for job in running:
        job.result()
    print("rounds:", dict(zip((job.__name__ for job in jobs), rounds, strict=True)))


def folder_of_program(process: Process) -> Path:
    return Path(os.readlink(f"/proc/{process.pid}/exe")).parent


@pytest.mark.timeout(1800)
def test_every_service_is_upgraded_in_turn_under_load(earlier_fleet: Fleet) -> None:
    fleet = earlier_fleet
    client = Client(fleet.url, fleet.api_key, retry_for=300)
    residents = [marked_sandbox(client), marked_sandbox(client)]
    sleeper, napper = marked_sandbox(client), marked_sandbox(client)
    sleeper.pause()
    vmms = [fleet.vmm_of(sandbox.id) for sandbox in residents]

    def run_commands() -> None:
        for sandbox in residents:
            assert_marked(sandbox)

    def pause_and_resume() -> None:
        napper.pause()
        napper.resume()
        assert_marked(napper)

    def create_and_delete() -> None:
        Sandbox.create(client=client).delete()

    install_agent(fleet, ROOT, BIN_DIR)
    with load(run_commands, pause_and_resume, create_and_delete) as await_progress:
        for service in fleet.status()["services"]:
            await_progress()
            fleet.launcher("restart", service["name"])
        await_progress()

    ours = [each for each in fleet.processes("paddock-") if each.name != "paddock-egress-proxy"]
    assert {folder_of_program(process) for process in ours} == {BIN_DIR}
    assert [fleet.vmm_of(sandbox.id) for sandbox in residents] == vmms
    sleeper.resume()
    everyone = [*residents, sleeper, napper]
    assert {(info.id, info.state) for info in client.sandboxes.list()} == {
        (sandbox.id, "running") for sandbox in everyone
    }
    for sandbox in everyone:
        sandbox.pause()
        sandbox.resume()
        assert_marked(sandbox)


@pytest.mark.timeout(1800)
def test_a_fleet_without_an_audit_log_gets_one_with_its_earlier_egress(
    earlier_fleet: Fleet, tmp_path: Path
) -> None:
    fleet = earlier_fleet
    client = Client(fleet.url, fleet.api_key, retry_for=300)
    resident = marked_sandbox(client)
    assert_has_egress_proxy(resident)
    earlier = next(resident.egress_log())
    assert not (fleet.state_dir / "secrets/audit.key").exists()

    install_agent(fleet, ROOT, BIN_DIR)
    fleet.launcher("restart")
    recorded(client, {"egress": earlier}, sandbox_id=resident.id)
    assert_marked(resident)
    recorded(client, action="StartProcess", sandbox_id=resident.id)
    resident.run("getent hosts later.test || true")
    later = recorded(client, {"host": "later.test"}, sandbox_id=resident.id)
    assert later.chain.links[-1].id == resident.id
    verified_export(fleet.cli, tmp_path / "log")


def install_qemu(prefix: Path, series: bytes | None) -> None:
    """The machine's QEMU, in a file of its own. With `series` it claims to be of that one."""
    original = Path(shutil.which("qemu-system-x86_64") or "qemu-system-x86_64").resolve()
    version = re.search(rb"(\d+)(\.\d+\.\d+)", subprocess.check_output([original, "--version"]))
    assert version
    claimed = (series or version[1]).rjust(len(version[1]), b"0") + version[2]
    shutil.rmtree(prefix, ignore_errors=True)
    (prefix / "bin").mkdir(parents=True)
    program = prefix / "bin" / original.name
    program.write_bytes(original.read_bytes().replace(version[0], claimed))
    program.chmod(0o755)
    for name in ("lib", "share"):
        (prefix / name).symlink_to(original.parents[1] / name)


def test_memory_is_loaded_by_the_vmm_that_saved_it() -> None:
    def program_of(sandbox: Sandbox) -> bytes:
        return Path(f"/proc/{fleet.vmm_of(sandbox.id).pid}/exe").read_bytes()

    with Fleet("--pool-size=0", "--runtime=qemu") as fleet:
        prefix = fleet.scratch / "qemu"
        fleet.launcher = fleet.launcher.with_variables(PATH=f"{prefix}/bin:{os.environ['PATH']}")
        install_qemu(prefix, None)
        client = Client(fleet.up().url, fleet.api_key, retry_for=120)
        paused, running = marked_sandbox(client), marked_sandbox(client)
        earlier = program_of(paused)
        paused.pause()

        install_qemu(prefix, b"9")
        fleet.launcher("restart", "host-helper")
        assert (
            program_of(marked_sandbox(client)) == (prefix / "bin/qemu-system-x86_64").read_bytes()
        )
        running.pause()
        for sandbox in (paused, running):
            sandbox.resume()
            assert_marked(sandbox)
            assert (
                program_of(sandbox) == earlier != (prefix / "bin/qemu-system-x86_64").read_bytes()
            )

        paused.pause()
        fleet.configure("host-helper", "runtime.kept_vmms: 0")
        fleet.launcher("restart", "host-helper")
        with pytest.raises(MemoryNotLoadableError):
            paused.resume()
        assert_marked(running)
