"""Debian's packages for a sandbox to install, from wherever this machine's apt gets them."""

import shutil
import subprocess
from pathlib import Path

from harness.cli import ROOT
from harness.fleet import IMAGES_DIR

DEBS_DIR = ROOT / "build/debs"


def fetch_debs(package: str) -> None:
    """It and all that the base template lacks for it. See the mark `debs`."""
    done, partial = DEBS_DIR / package, DEBS_DIR / f".{package}"
    disk = IMAGES_DIR / "templates/base/disk.raw"
    read_status = ["debugfs", "-R", "cat /var/lib/dpkg/status", str(disk)]
    status = subprocess.run(read_status, capture_output=True, check=True).stdout
    if (done / "status").exists() and (done / "status").read_bytes() == status:
        return
    shutil.rmtree(partial, ignore_errors=True)
    (partial / "partial").mkdir(parents=True)
    (partial / "status").write_bytes(status)
    settings = [
        f"Dir::State::status={partial}/status",
        f"Dir::Cache::archives={partial}",
        "Dir::Cache::pkgcache=",
        "Dir::Cache::srcpkgcache=",
        "APT::Sandbox::User=root",
    ]
    install = ["apt-get", "install", "--download-only", "--no-install-recommends", "-qq"]
    subprocess.run([*install, *(f"-o{each}" for each in settings), package], check=True)
    for deb in partial.glob("*.deb"):
        decompress(deb)
    shutil.rmtree(done, ignore_errors=True)
    partial.rename(done)


def decompress(deb: Path) -> None:
    """That would be most of an emulated guest's work."""
    tree = deb.with_suffix(".tree")
    subprocess.run(["dpkg-deb", "--raw-extract", deb, tree], check=True)
    subprocess.check_output(["dpkg-deb", "--build", "-Znone", tree, deb])
    shutil.rmtree(tree)


def debs_for(package: str) -> list[Path]:
    debs = sorted((DEBS_DIR / package).glob("*.deb"))
    assert debs, f'mark the test with debs("{package}")'
    return debs
