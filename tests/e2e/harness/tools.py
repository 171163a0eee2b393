"""Programs that only some tests need. Most come from conda-forge, where they can."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.cli import ROOT

TOOLS_DIR = ROOT / "build/tools"
# These are unpacked and not installed, because that would start a server on this machine.
FROM_DEBIAN = {"prometheus", "runsc"}


def unpack_from_debian(package: str) -> None:
    TOOLS_DIR.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TOOLS_DIR) as scratch:
        download = ["apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", package]
        subprocess.run(download, cwd=scratch, check=True)
        (deb,) = Path(scratch).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", deb, scratch], check=True)
        Path(scratch, "usr").rename(TOOLS_DIR / package)


def fetch_tool(package: str) -> bool:
    """Whether it is there now. Only before the tests leave the network: see the mark `tool`."""
    if package in FROM_DEBIAN and not (TOOLS_DIR / package).exists():
        unpack_from_debian(package)
    if not (TOOLS_DIR / package / "bin").exists() and shutil.which("micromamba"):
        create = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge"]
        subprocess.run([*create, f"--prefix={TOOLS_DIR / package}", package], check=True)
    return (TOOLS_DIR / package / "bin").exists()


def tool(package: str, program: str) -> Path:
    path = TOOLS_DIR / package / "bin" / program
    if not path.exists():
        assert not shutil.which("micromamba"), f'mark the test with tool("{package}")'
        pytest.skip(f"{package} comes from conda-forge, and there is no micromamba here")
    return path
