"""What /proc says of each VMM of a real fleet, and of the processes that handle a guest's bytes."""

import os
import pwd
from pathlib import Path

import pytest

from harness import Fleet, Process
from harness.processes import process_may_end, unprivileged_uid

MIB = 1 << 20


@pytest.fixture(scope="module")
def vmms(fleet: Fleet, sandbox_id: str) -> list[Process]:
    """That of a sandbox, and that of the warm pool."""
    fleet.cli("sandbox", "exec", sandbox_id, "true")
    return [fleet.vmm_of(sandbox_id), *fleet.wait_for_pool()]


def cgroup_limit(process: Process, controller: str, v1_file: str, v2_file: str) -> int:
    folders = process.cgroups()
    path = folders[controller] / v1_file if controller in folders else folders[""] / v2_file
    return int(path.read_text().split()[0])


def test_each_vmm_has_a_uid_of_its_own_and_no_privilege(vmms: list[Process]) -> None:
    uids = {unprivileged_uid(vmm) for vmm in vmms}
    assert len(uids) == len(vmms)
    assert not uids & {account.pw_uid for account in pwd.getpwall()}


@pytest.mark.parametrize("kind", ["mnt", "pid", "net", "ipc", "uts"])
def test_each_vmm_has_namespaces_of_its_own(vmms: list[Process], kind: str) -> None:
    namespaces = {process.namespace(kind) for process in (*vmms, Process(os.getpid()))}
    assert len(namespaces) == len(vmms) + 1


def test_a_vmm_sees_none_of_the_hosts_files(fleet: Fleet, vmms: list[Process]) -> None:
    for vmm in vmms:
        root = Path(f"/proc/{vmm.pid}/root")
        assert os.listdir(root)
        for path in ("etc/passwd", "bin/sh", "proc/1", "home", fleet.state_dir.relative_to("/")):
            assert not os.path.lexists(root / path)


def test_each_vmm_has_limits_that_fit_its_shape(vmms: list[Process]) -> None:
    assert len({frozenset(vmm.cgroups().values()) for vmm in vmms}) == len(vmms)
    for vmm in vmms:
        memory = cgroup_limit(vmm, "memory", "memory.limit_in_bytes", "memory.max")
        assert 512 * MIB < memory <= 1024 * MIB
        assert 100_000 <= cgroup_limit(vmm, "cpu", "cpu.cfs_quota_us", "cpu.max") <= 200_000
        assert len(vmm.threads()) <= cgroup_limit(vmm, "pids", "pids.max", "pids.max") <= 256
        assert vmm.limit("Max core file size") == "0"
        assert int(vmm.limit("Max open files")) <= 1024


@pytest.mark.parametrize(
    ("program", "user"),
    [
        ("paddock-host-worker", "paddock-worker-1"),
        ("paddock-pager", "paddock-pager-1"),
        ("paddock-api-gateway", "paddock-gateway"),
        ("paddock-scheduler", "paddock-scheduler"),
        ("paddock-governor", "paddock-governor"),
        ("paddock-template-builder", "paddock-builder"),
        ("paddock-tool-gateway", "paddock-tools"),
        ("paddock-snapshot-store", "paddock-store"),
    ],
)
def test_what_parses_outside_bytes_is_not_root(fleet: Fleet, program: str, user: str) -> None:
    (process,) = fleet.processes(program)
    assert unprivileged_uid(process) == pwd.getpwnam(user).pw_uid
    assert int(process.status()["CapBnd"], 16) == 0


def test_only_the_helper_and_the_proxies_spawner_are_root(
    fleet: Fleet, vmms: list[Process]
) -> None:
    as_root = set()
    for process in fleet.processes():
        with process_may_end():
            if "0" in process.status()["Uid"].split():
                as_root.add((process.name, process.status()["Name"]))
    assert as_root == {
        ("paddock-host-helper", "paddock-host-he"),
        ("paddock-egress-gateway", "egress-spawner"),
    }


def test_root_follows_no_link_in_the_pagers_mount(fleet: Fleet) -> None:
    (helper,) = fleet.processes("paddock-host-helper")
    mounts = (line.split() for line in helper.read("mounts").splitlines())
    (options,) = (
        options
        for _, point, kind, options, *_ in mounts
        if kind.startswith("fuse") and Path(point).parent == fleet.host_dir()
    )
    assert "nosymfollow" in options.split(",")
