"""Images that were never meant to boot, and the kernel's features in one that has no modprobe."""

from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.oci import (
    BUSYBOX,
    Entry,
    Files,
    Image,
    Layer,
    busybox_image,
    folder,
    symlink,
    with_libraries,
)
from harness.output import output_of
from harness.registry import Registry
from harness.world import World
from paddock import CommandNotFoundError, Sandbox


@pytest.fixture(scope="module")
def busybox(fleet: Fleet, registry: Registry, world: World) -> Iterator[Sandbox]:
    """Its modprobe is gone, so that it cannot be what loads modules."""
    files = {
        **with_libraries("/usr/sbin/nft", "/bin/ip"),
        "bin/.wh.modprobe": "",
        "run/server": folder(owner=1001),
        "run/server/old.pid": "1",
    }
    image = busybox_image(files, User="1001", Env=["HOME=/run/server", "PATH=/bin"])
    name = registry.push("features:1", image)
    with Sandbox.create(image=name, allow=world.a.name, ephemeral=True) as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo $(id -u) $(id -g) $HOME", "1001 0 /run/server"),
        ("touch /run/server/new /tmp/new && ls /run/server", "new"),
        ("exec 3<>/dev/fuse 4<>/dev/net/tun && grep -ow tun /proc/misc", "tun"),
        ("unshare -rn id -u", "0"),
    ],
    ids=lambda value: value[:24],
)
def test_a_user_without_an_account_works(busybox: Sandbox, script: str, expected: str) -> None:
    assert output_of(busybox, script) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "mkdir -p /o/up /o/work /o/root && "
            "mount -t overlay -o lowerdir=/bin,upperdir=/o/up,workdir=/o/work none /o/root && "
            "mkdir /o/root/old && "
            "unshare -m sh -c 'cd /o/root && pivot_root . old && /busybox ls -d /old/o'",
            "/old/o",
        ),
        (
            "mkdir /f && exec 3<>/dev/fuse && "
            "mount -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 none /f && "
            "grep -c ' /f fuse' /proc/mounts && umount -l /f",
            "1",
        ),
        (
            "mkdir /sys/fs/cgroup/engine && cd /sys/fs/cgroup && "
            "echo +cpuset +io >cgroup.subtree_control && cat engine/cgroup.controllers && "
            "test $(cat memory.max) -lt 536870912",
            "cpuset cpu io memory pids",
        ),
        ("/tools/ip tuntap add tun7 mode tun && ls /sys/class/net | grep tun", "tun7"),
        (
            "/run/paddock/modprobe br_netfilter && ls -d /proc/sys/net/bridge",
            "/proc/sys/net/bridge",
        ),
    ],
    ids=["overlay and pivot_root", "fuse", "cgroups", "tun", "a module by name"],
)
def test_a_kernel_feature_works(busybox: Sandbox, script: str, expected: str) -> None:
    assert output_of(busybox, script, "root") == expected


BRIDGED_NAMESPACE = """set -e
ip=/tools/ip
$ip netns add inner
$ip link add bridge0 up type bridge
$ip link add outer0 up master bridge0 type veth peer name inner0 netns inner
$ip address add 172.17.0.1/16 dev bridge0
$ip -n inner address add 172.17.0.2/16 dev inner0
$ip -n inner link set inner0 up
$ip -n inner route add default via 172.17.0.1
echo 1 >/proc/sys/net/ipv4/ip_forward
/tools/nft 'add table nat; add chain nat out { type nat hook postrouting priority 100; }
            add rule nat out ip saddr 172.17.0.0/16 masquerade'
"""


def test_a_bridged_namespace_reaches_what_is_allowed(busybox: Sandbox, world: World) -> None:
    output_of(busybox, BRIDGED_NAMESPACE, "root")
    fetch = "/tools/ip netns exec inner wget -qO- http://{}/"
    assert output_of(busybox, fetch.format(world.a.name), "root") == world.a.name
    world.forget()
    assert busybox.run(fetch.format(world.b.name), user="root").exit_code != 0
    assert world.b.untouched


def test_an_image_with_one_program_and_strange_links_runs(fleet: Fleet, registry: Registry) -> None:
    files: Files = {
        "app/busybox": Entry(BUSYBOX.read_bytes(), 0o755),
        "etc": symlink("../usr/share/etc"),
        "lib": symlink("lib"),
        "dev": symlink("/nowhere"),
        "proc": "a file",
        "sys": symlink("/"),
        "run": symlink("/var/run"),
        "var/run": symlink("/run"),
        "tmp": symlink("/var/tmp"),
    }
    name = registry.push("strange:1", Image(Layer(files), User="7:8"))
    with Sandbox.create(image=name, ephemeral=True) as sandbox:

        def run(*arguments: str, user: str = "") -> str:
            return sandbox.run(["/app/busybox", *arguments], user=user, check=True).stdout

        assert run("id").split()[:2] == ["uid=7", "gid=8"]
        assert run("cat", "/proc.image") == "a file"
        assert run("hostname", "-i") == "127.0.1.1\n"
        assert "nameserver" in run("cat", "/usr/share/etc/resolv.conf")
        assert "BEGIN CERTIFICATE" in run("cat", "/etc/paddock/ca-bundle.crt")
        assert sandbox.files.write("/tmp/note", "kept").size == 4
        run("ip", "link", "add", "bridge0", "type", "bridge", user="root")
        with pytest.raises(CommandNotFoundError, match="/bin/sh"):
            sandbox.run("true")
