"""The README's commands, and the package."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.readme import blocks, commands
from root import CHECKOUT, Root, clone

QUICKSTART, TESTS = "sudo deploy/quickstart.sh", "sudo tests/run.sh"
APT = "sudo DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet --no-install-recommends"
ASYNC_PROGRAM = """
import asyncio, paddock.aio

async def main():
    async with await paddock.aio.Sandbox.create() as sandbox:
        print((await sandbox.run("expr 6 '*' 7")).stdout)

asyncio.run(main())
"""


@pytest.fixture
def root(release: str, tmp_path: Path) -> Iterator[Root]:
    """With a checkout in ~/paddock."""
    made = Root(release)
    try:
        made.renew()
        made.take(clone(tmp_path / "paddock"))
        yield made
    finally:
        made.remove()


def with_fleet(paddock: str, *lines: str) -> str:
    return "\n".join([f"trap 'sudo {paddock} down' EXIT", *lines])


def follow_the_readme(root: Root) -> None:
    """Its first block, but for the tests. Only the quickstart's first half needs the network."""
    lines = [line for line in commands(blocks("sh")[0]) if line != TESTS]
    assert lines[0] == QUICKSTART and lines[-1].endswith("paddock down")
    root.run(f"cd paddock; {QUICKSTART} --no-start", online=True, timed_as="quickstart: building")
    script = with_fleet("build/bin/paddock", "cd paddock", *lines)
    output = root.run(script, timed_as="quickstart: starting, and the README's first block")
    assert "the mock API got the real token" in output
    assert "42" in output.partition("To stop it")[2].split()


def swap_for_package(root: Root, kept: Path) -> None:
    """Leaves a new Debian that has had only the package, and the SDK in two environments."""
    pack = "sudo paddock/deploy/package.sh --images /var/lib/paddock/images"  # the quickstart's
    package = root.run(pack, online=True, timed_as="package.sh")
    shutil.move(root.folder / package.strip().lstrip("/"), kept / "paddock.deb")
    root.renew()
    root.take(kept / "paddock.deb")
    root.take(clone(kept / "paddock"))
    install = f"{APT} install ./paddock.deb nats-server postgresql qemu-system-x86 systemd"
    root.run(f"{APT} update; {install}", online=True, timed_as="installing the package")
    script = f"""
        {APT} install git python3-venv
        python3 -m venv from-git
        from-git/bin/pip install "git+file://$PWD/paddock#subdirectory=sdk/python"
        from-git/bin/pip wheel --no-deps --wheel-dir dist paddock/sdk/python
        rm -rf paddock
        python3 -m venv from-wheel
        from-wheel/bin/pip install dist/paddock-*.whl
    """
    root.run(script, online=True)


def use_the_package(root: Root) -> None:
    programs = [shlex.quote(program) for program in (blocks("python")[0], ASYNC_PROGRAM)]
    script = with_fleet(
        "paddock",
        "sudo paddock up >&2",
        'eval "$(sudo paddock env)"',
        "paddock run -- python3 -c 'print(6*7)'",
        *(f"from-{way}/bin/python -c {each}" for way in ("git", "wheel") for each in programs),
    )
    assert root.run(script, timed_as="the package: up, run and the SDK").split()[:5] == ["42"] * 5


def check_the_package(root: Root) -> None:
    assert root.run("sudo dpkg --verify paddock") == ""
    assert (root.folder / "usr/share/man/man1/paddock.1.gz").exists()
    root.run("cd /usr/lib/systemd/system; sudo systemd-analyze verify paddock-*.service")
    assert root.run("id -u paddock-gateway") == "28717\n"
    enabled = [path.name for path in root.folder.glob("etc/systemd/system/*.wants/*")]
    assert not [name for name in enabled if name.startswith(("paddock", "nats"))]


def remove_the_package(root: Root) -> None:
    """That stops its fleet, and keeps the data."""
    script = f"sudo paddock up --pool-size=0 >&2; {APT} purge paddock >&2; cat /proc/[0-9]*/comm"
    running = root.run(script)
    assert "root.sh" in running and not re.search("paddock|postgres|nats", running)
    assert not list(root.folder.glob("usr/*/paddock*"))
    assert (root.folder / "var/lib/paddock/services/credential-broker/master.key").exists()


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_the_quickstart_and_then_the_package(root: Root, tmp_path: Path) -> None:
    follow_the_readme(root)
    swap_for_package(root, tmp_path)
    check_the_package(root)
    use_the_package(root)
    remove_the_package(root)


@pytest.mark.full
@pytest.mark.parametrize("release", ["bookworm"])
def test_the_tests(root: Root) -> None:
    """They fetch what they need, and then leave the network by themselves."""
    assert TESTS in commands(blocks("sh")[0])
    output = root.run(f"cd paddock; {TESTS}", online=True, timed_as="tests/run.sh")
    assert re.fullmatch(r"\d{3,} passed, 0 failed, \d+ skipped", output.splitlines()[-1])


def test_another_distribution_gets_debians_guests(tmp_path: Path) -> None:
    """This machine claims to be Ubuntu, and its own apt knows no packages."""
    (tmp_path / "os-release").write_text("ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\n")
    script = """
        mount --bind "$1/os-release" /etc/os-release
        mount -t tmpfs none /var/lib/apt/lists
        mount -t tmpfs none /etc/apt/trusted.gpg.d
        "$2/deploy/images/build.sh" --out "$1/images" kernel base
    """
    command = ["unshare", "--mount", "sh", "-ec", script, "sh", tmp_path, CHECKOUT]
    subprocess.run(command, check=True)
    assert "-cloud-amd64" in (tmp_path / "images/kernel-release").read_text()
    read = ["debugfs", "-R", "cat /etc/debian_version", tmp_path / "images/templates/base/disk.raw"]
    assert subprocess.check_output(read, text=True).startswith("12.")
    shutil.rmtree(tmp_path / "images")
