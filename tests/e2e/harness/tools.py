"""Programs that Debian does not package, which come from conda-forge where they can."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.cli import ROOT

TOOLS_DIR = ROOT / "build/tools"


def fetch_tool(package: str) -> bool:
    """Whether it is there now. Only before the tests leave the network: see the mark `tool`."""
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
