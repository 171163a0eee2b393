"""A fleet of a test's own: its folder, its ports and its processes."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cli import BIN_DIR, ROOT, Cli
from harness.processes import Process, all_processes, mounts_below, process_may_end
from harness.sanitizers import sanitizer_report
from harness.waiting import wait_until

IMAGES_DIR = Path(os.environ.get("PADDOCK_IMAGES_DIR", ROOT / "build/images")).resolve()
VMM_PROGRAMS = ("qemu-system", "firecracker")


@dataclass(frozen=True)
class Tenant:
    name: str
    id: str
    api_key: str
    cli: Cli


class Fleet:
    """It is down until `up`. As a context manager it ends with `close`."""

    def __init__(
        self,
        *options: str,
        name: str = "fleet",
        kept_in: Path | None = None,
        programs: Path = BIN_DIR,
    ) -> None:
        """`options` go to every `paddock up`; `name` is that of the state folder.

        The data of a fleet that is `kept_in` a folder is there for the next one.
        """
        # Short, for the sockets below it, and on a disk: snapshots are too large for a tmpfs.
        self.scratch = kept_in or Path(tempfile.mkdtemp(prefix="paddock-", dir="/var/tmp"))
        self.scratch.mkdir(exist_ok=True)
        self._is_kept = kept_in is not None
        self.scratch.chmod(0o755)
        self.state_dir = self.scratch / name
        self.images_dir = self.scratch / "images"
        self.options = options
        self.variables: dict[str, str] = {}
        # Linux ignores the limit on file locks, but hands it down through every fork, exec and
        # namespace. So it marks all that descends from this fleet, whatever became of its parent.
        self._mark = str(2**40 + secrets.randbits(32))
        self._cgroups: set[Path] = set()
        self.cli = Cli({"PADDOCK_STATE_DIR": str(self.state_dir)}, programs=programs)
        self.launcher = self.cli.under("prlimit", f"--locks={self._mark}")
        share_images(self.images_dir)

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:  # the logs are about to go
            for log in sorted(self.state_dir.glob("logs/*")):
                print(f"--- {log.name}\n{log.read_text(errors='replace')[-8000:]}")
        self.close()

    def up_arguments(self, *options: str) -> list[str]:
        return ["up", "--port=0", f"--images-dir={self.images_dir}", *self.options, *options]

    def configure(self, kind: str, settings: str) -> None:
        """Lays YAML over what `up` writes for a kind of service, from that service's next start."""
        folder = self.state_dir / "settings"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{kind}.yaml").write_text(settings)

    def up(self, *options: str) -> "Fleet":
        """Starts whatever is not running, and waits until the hosts are ready."""
        # A pool that follows demand would make each test's VMs depend on the tests before it.
        if not (self.state_dir / "settings/host-worker.yaml").exists():
            self.configure("host-worker", "pool.extra: 0")
        self.launcher(*self.up_arguments(*options))
        self.variables = self.cli.json("env")
        return self

    def down(self) -> None:
        """Stops the fleet, and fails if anything of it is left."""
        ours = set()
        for folder in Process(os.getpid()).cgroups().values():
            ours |= {folder, *folder.parents}
        for process in self.processes():
            with process_may_end():
                for folder in process.cgroups().values():
                    self._cgroups |= {folder, *folder.parents} - ours
        self.cli("down")
        assert not self.leftovers()

    def close(self) -> None:
        """Stops and removes the fleet. Fails on a sanitizer's report, and then keeps the logs."""
        self.down()
        for log in sorted(self.state_dir.glob("logs/*")):
            report = sanitizer_report(log.read_text(errors="replace"))
            assert not report, f"{log}:\n{report}"
        if not self._is_kept:
            shutil.rmtree(self.scratch)

    def leftovers(self) -> list[str]:
        """A namespace lasts only while a process or a mount holds it, so these cover them too."""
        found = [f"mount {point}" for point in mounts_below(self.scratch)]
        found += [f"cgroup {folder}" for folder in self._cgroups if folder.exists()]
        for process in self.processes():
            with process_may_end():
                found.append(f"process {process.pid} {process.name}")
        return found

    @property
    def url(self) -> str:
        return self.variables["PADDOCK_URL"]

    @property
    def api_key(self) -> str:
        """The operator's key, which belongs to the tenant `default`."""
        return self.variables["PADDOCK_API_KEY"]

    def new_tenant(self, role: str = "member", owner: str = "") -> Tenant:
        name = f"tenant-{secrets.token_hex(4)}"
        tenant = self.cli.json("tenant create", name)["tenant"]
        key = self.new_key(name, role, owner)
        variables = {"PADDOCK_URL": self.url, "PADDOCK_API_KEY": key}
        return Tenant(name, tenant["id"], key, Cli(variables, programs=self.cli.programs))

    @contextmanager
    def temporary_tenant(self, role: str = "member", owner: str = "") -> Iterator[Tenant]:
        """A new tenant, which is deleted afterwards with all that it has."""
        tenant = self.new_tenant(role, owner)
        try:
            yield tenant
        finally:
            self.cli("tenant", "delete", tenant.id)

    def new_key(self, tenant: str, role: str = "member", owner: str = "") -> str:
        options = ("--tenant", tenant, "--role", role, *(("--owner", owner) if owner else ()))
        return str(self.cli.json("key create", *options)["secret"])

    def status(self) -> Any:
        return self.cli.json("status", check=False)

    def service(self, name: str) -> Any:
        """`name` is as `paddock status` has it, such as scheduler or host-worker-1."""
        return next(service for service in self.status()["services"] if service["name"] == name)

    def pid(self, name: str) -> int:
        """0 if the service is not running."""
        return int(self.service(name)["pid"])

    def log(self, name: str) -> str:
        return (self.state_dir / f"logs/{name}.log").read_text(errors="replace")

    def database_command(self, program: str, *arguments: str, name: str) -> list[str]:
        """Has psql or pg_dump open the database `scheduler`, `store` or `broker`, as its owner."""
        command = ["runuser", f"--user=paddock-{name}", "--", program, f"--dbname={name}"]
        return [*command, f"--host={self.state_dir}/postgres/{name}", *arguments]

    def database(self, program: str, *arguments: str, name: str = "scheduler") -> str:
        command = self.database_command(program, *arguments, name=name)
        return subprocess.check_output(command, cwd="/", text=True).strip()

    def sql(self, statement: str, name: str = "scheduler") -> str:
        """A line for each row, with "|" between its columns."""
        options = ("--no-align", "--tuples-only", f"--command={statement}")
        return self.database("psql", *options, name=name)

    def host_dir(self, host: int = 1) -> Path:
        return self.state_dir / f"hosts/host-{host}"

    def kill(self, name: str, signal_number: int = signal.SIGKILL) -> None:
        """Ends one service, and waits until it is gone. `up` starts it again."""
        pid = self.pid(name)
        assert pid, f"{name} is not running"
        os.kill(pid, signal_number)
        wait_until(lambda: not Process(pid).lives, f"the end of {name}")

    def restart(self, name: str, signal_number: int = signal.SIGKILL) -> None:
        self.kill(name, signal_number)
        self.up()

    def processes(self, *programs: str) -> list[Process]:
        """The fleet's live processes, or those whose program's name starts with one of these."""
        found = []
        for process in all_processes():
            with process_may_end():
                if process.limit("Max file locks") != self._mark or not process.lives:
                    continue
                if not programs or process.name.startswith(programs):
                    found.append(process)
        return found

    def vmm_pids(self) -> set[int]:
        """Those of sandboxes and of the warm pool."""
        return {process.pid for process in self.processes(*VMM_PROGRAMS)}

    def vmms_by_sandbox(self) -> dict[str | None, list[Process]]:
        """Under None are the pool's, and those that are still starting."""
        owners = {}
        for path in self.state_dir.glob("hosts/*/worker/sandboxes/*.json"):
            with process_may_end():
                owners[json.loads(path.read_text()).get("vmId")] = path.stem
        found: dict[str | None, list[Process]] = {None: []}
        for vmm in self.processes(*VMM_PROGRAMS):
            with process_may_end():
                names = {folder.name for folder in vmm.cgroups().values()}
                owner = next((owners[name] for name in names if name in owners), None)
                found.setdefault(owner, []).append(vmm)
        return found

    def vmm_of(self, sandbox_id: str) -> Process:
        (vmm,) = self.vmms_by_sandbox()[sandbox_id]
        return vmm

    def wait_for_pool(self) -> list[Process]:
        """Returns its VMMs. A heartbeat may be older than the last create, so they are counted."""
        pooled: list[Process] = []

        def is_full() -> bool:
            pooled[:] = self.vmms_by_sandbox()[None]
            hosts = self.cli.json("host list")["hosts"]
            size = sum(host["poolSize"] for host in hosts)
            return len(pooled) == size == sum(host["pooledCount"] for host in hosts)

        wait_until(is_full, "the warm pool to fill", timeout=300)
        return pooled


def share_images(target: Path) -> None:
    """The services' users may have no way into the checkout, so they get links or a copy."""
    assert IMAGES_DIR.is_dir(), f"no guest images in {IMAGES_DIR}; tests/run.sh builds them"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for entry in IMAGES_DIR.iterdir():
        if entry.is_file():
            link_or_copy(entry, target / entry.name)
    shutil.copytree(IMAGES_DIR / "templates", target / "templates", copy_function=link_or_copy)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        subprocess.run(["cp", "--sparse=always", source, target], check=True)
