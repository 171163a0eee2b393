"""A stand-in for the Dockerfile's images, which would need a Docker engine and a registry.

The Dockerfile's own commands put Paddock into it. This machine's /usr takes the place of Debian's
packages.
"""

import os
import shutil
import subprocess
from pathlib import Path

from harness.cli import BIN_DIR, ROOT
from harness.fleet import share_images

# What a container has to mount from this machine.
BORROWED = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib64", "share")),
    *("/etc/alternatives", "/etc/ssl/certs"),
)


def install(root: Path, prefix: str = "/usr/local") -> None:
    command = ["cmake", "--install", str(BIN_DIR.parent), "--prefix", prefix]
    subprocess.check_output(command, env=os.environ | {"DESTDIR": str(root)})


def make_image(root: Path) -> None:
    install(root)
    shared = root / "usr/local/share/paddock"
    share_images(shared / "images")
    shutil.copytree(ROOT / "deploy/container", shared / "container")
    for folder in (*BORROWED, "/var/lib", "/var/tmp", "/tmp"):
        (root / folder.lstrip("/")).mkdir(parents=True)
    for folder in ("var/tmp", "tmp"):
        (root / folder).chmod(0o1777)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy("/etc/ld.so.cache", root / "etc")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run([shared / "container/furnish.sh", root], check=True, capture_output=True)


def uid_of(root: Path, user: str) -> int:
    if user.isdigit():
        return int(user)
    entries = (line.split(":") for line in (root / "etc/passwd").read_text().splitlines())
    return next(int(entry[2]) for entry in entries if entry[0] == user)
