"""What the base template and every guest promise."""

import os
from pathlib import Path

import pytest

from harness import Fleet, Process
from harness.output import output_of
from harness.world.registries import WHEEL_NAME, wheel
from paddock import Sandbox

GIB = 1024**3


def shape_inside(sandbox: Sandbox) -> tuple[int, int, int]:
    """vCPUs, memory in MiB, and the root file system's size in bytes."""
    script = "nproc; awk '/MemTotal/ {print $2}' /proc/meminfo; stat -f -c '%b %S' /"
    vcpus, memory_kib, blocks, block_size = map(int, output_of(sandbox, script).split())
    return vcpus, memory_kib // 1024, blocks * block_size


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("python -c 'print(6 * 7)'", "42"),
        ("python3 -m venv --without-pip bare && bare/bin/python -c 'import ensurepip'", ""),
        ("which pip npm | wc -l", "2"),
        ("node -p '6 * 7'", "42"),
        ("echo 'int main(void) { return 42; }' | cc -x c - && ./a.out; echo $?", "42"),
        ("git init -q repo && git -C repo rev-parse --is-inside-work-tree", "true"),
        ("echo 42 >page && curl -sS file://$PWD/page", "42"),
        ("which ss pgrep rsync sshd iptables | wc -l", "5"),
        ("find /etc/ssh -name 'ssh_host_*'", ""),
        ("sudo -n id -u 2>&1", "0"),
        ("touch /dev/shm/mine && stat -f -c %T /dev/shm", "tmpfs"),
        ("stat -f -c %T /sys/fs/cgroup", "cgroup2fs"),
        ("sudo modprobe tun && grep -ow tun /proc/misc", "tun"),
        ("getent ahostsv4 localhost $(hostname) | cut -d. -f1 | uniq", "127"),
        ("bash -c 'cat <(echo 42) >/dev/stdout'", "42"),
    ],
    ids=lambda value: value[:24],
)
def test_a_tool_works(sandbox: Sandbox, script: str, expected: str) -> None:
    assert output_of(sandbox, script) == expected


MOUNT_FUSE = """
import os, socket, subprocess
ours, theirs = socket.socketpair()
os.mkdir("fuse")
variables = {**os.environ, "_FUSE_COMMFD": str(theirs.fileno())}
subprocess.run(["fusermount3", "fuse"], env=variables, pass_fds=[theirs.fileno()], check=True)
print(open("/proc/mounts").read())
subprocess.run(["fusermount3", "-uz", "fuse"], check=True)
"""


def test_a_user_can_mount_fuse(sandbox: Sandbox) -> None:
    assert " /home/user/fuse fuse " in sandbox.run(["python", "-c", MOUNT_FUSE], check=True).stdout


@pytest.mark.full
def test_pip_installs_without_a_venv(sandbox: Sandbox) -> None:
    package = sandbox.files.write(WHEEL_NAME, wheel())
    sandbox.run(["pip", "install", "--no-index", package.path], check=True)
    assert output_of(sandbox, "python -c 'import answer; print(answer.VALUE)'") == "42"


@pytest.mark.full
def test_a_venv_has_its_own_pip(sandbox: Sandbox) -> None:
    package = sandbox.files.write(WHEEL_NAME, wheel())
    output_of(sandbox, f"python -m venv env && env/bin/pip install --no-index {package.path}")
    where = output_of(sandbox, "env/bin/python -c 'import answer; print(answer.__file__)'")
    assert where.startswith("/home/user/env/")


@pytest.mark.full
def test_npm_installs_a_package(sandbox: Sandbox) -> None:
    sandbox.files.write("answer/package.json", '{"name": "answer", "version": "1.0.0"}')
    sandbox.files.write("answer/index.js", "module.exports = 42")
    install = "mkdir app && cd app && npm install --offline --no-audit ../answer >&2"
    assert output_of(sandbox, f"{install} && node -p 'require(\"answer\")'") == "42"


def test_the_guest_has_its_own_kernel_and_the_default_shape(sandbox: Sandbox) -> None:
    boot_id = "/proc/sys/kernel/random/boot_id"
    assert sandbox.files.read_text(boot_id) != Path(boot_id).read_text()
    vcpus, memory_mib, disk = shape_inside(sandbox)
    assert vcpus == 1
    assert 0.85 * 512 < memory_mib <= 512
    assert 9 * GIB < disk <= 10 * GIB


@pytest.mark.full
def test_another_shape_works(fleet: Fleet) -> None:
    wanted = min(2, os.cpu_count() or 1)
    with Sandbox.create(vcpus=wanted, memory_mib=768, disk_mib=3072) as sandbox:
        info = sandbox.info()
        assert (info.vcpus, info.memory_mib, info.disk_mib) == (wanted, 768, 3072)
        vcpus, memory_mib, disk = shape_inside(sandbox)
    assert vcpus == wanted
    assert 0.85 * 768 < memory_mib <= 768
    assert 2.7 * GIB < disk <= 3 * GIB


def test_an_emulated_kernel_avoids_the_instruction_that_qemu_gets_wrong(sandbox: Sandbox) -> None:
    flags = output_of(sandbox, "grep -m1 ^flags /proc/cpuinfo").split()
    assert ("cx16" in flags) == (sandbox.info().runtime != "qemu-emulated")


def test_sandboxes_share_no_files_and_no_randomness(sandbox: Sandbox) -> None:
    marker = os.urandom(16).hex()
    output_of(sandbox, f"echo {marker} | tee marker /dev/shm/marker && sync")
    drawn = set()
    for _ in range(2):
        with Sandbox.create() as other:
            drawn.add(other.run(["head", "-c", "16", "/dev/urandom"]).stdout_bytes)
            assert not other.files.exists("marker")
            assert not other.files.exists("/dev/shm/marker")
    assert len(drawn) == 2


def test_the_guest_has_a_nic_that_leads_nowhere(fleet: Fleet, sandbox: Sandbox) -> None:
    assert "eth0" in output_of(sandbox, "ls /sys/class/net").split()
    vmms = [fleet.vmm_of(sandbox.id), *fleet.wait_for_pool()]
    namespaces = {each.namespace("net") for each in [*vmms, Process(os.getpid())]}
    assert len(namespaces) == len(vmms) + 1 > 1
    for vmm in vmms:
        devices = [line.split(":")[0].strip() for line in vmm.read("net/dev").splitlines()[2:]]
        assert set(devices) <= {"lo", "tap0", "detour0"}  # the last only limits the tap's rate
