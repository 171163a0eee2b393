"""What /proc says of this machine's processes and mounts."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
SECCOMP_FILTER = "2"


@dataclass(frozen=True)
class Process:
    pid: int

    def read(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")

    def status(self, thread: int | None = None) -> dict[str, str]:
        lines = self.read(f"task/{thread}/status" if thread else "status").splitlines()
        return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}

    def threads(self) -> list[int]:
        return [int(name) for name in os.listdir(f"/proc/{self.pid}/task")]

    @property
    def name(self) -> str:
        """The file name of its program."""
        return Path(os.readlink(f"/proc/{self.pid}/exe").removesuffix(" (deleted)")).name

    @property
    def lives(self) -> bool:
        """A process's files stay open until its last thread is gone."""
        try:
            status = self.status()
        except OSError:
            return False
        return status["State"][0] not in "ZX" or int(status["Threads"]) > 1

    def namespace(self, kind: str) -> str:
        return os.readlink(f"/proc/{self.pid}/ns/{kind}")

    def limit(self, name: str) -> str:
        """The soft limit of a row such as "Max open files"."""
        rows = self.read("limits").splitlines()
        return next(row.removeprefix(name).split()[0] for row in rows if row.startswith(name))

    def cgroups(self) -> dict[str, Path]:
        """Its cgroup's folder by controller. The one of cgroup v2 goes by the empty name."""
        unified = (CGROUP_ROOT / "cgroup.controllers").exists()
        folders = {}
        for line in self.read("cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            for controller in controllers.split(","):
                mount = controller.removeprefix("name=") or ("" if unified else "unified")
                folders[controller] = CGROUP_ROOT / mount / path.lstrip("/")
        return folders


def all_processes() -> Iterator[Process]:
    return (Process(int(name)) for name in os.listdir("/proc") if name.isdigit())


def process_may_end() -> contextlib.suppress:
    return contextlib.suppress(FileNotFoundError, ProcessLookupError, StopIteration)


def unprivileged_uid(process: Process) -> int:
    """Its one uid, after checking that none of its threads has a privilege or can gain one."""
    uids = set()
    for thread in process.threads():
        with process_may_end():
            status = process.status(thread)
            uids |= set(status["Uid"].split())
            assert "0" not in status["Gid"].split() + status["Groups"].split()
            for capabilities in ("CapInh", "CapPrm", "CapEff", "CapAmb"):
                assert int(status[capabilities], 16) == 0
            assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", SECCOMP_FILTER)
    (uid,) = uids
    assert uid != "0"
    return int(uid)


def mounts_below(folder: Path) -> list[str]:
    lines = Process(os.getpid()).read("mountinfo").splitlines()
    points = (line.split()[4].replace("\\040", " ") for line in lines)
    return [point for point in points if Path(point).is_relative_to(folder)]
