"""Other people's programs from npm and PyPI, installed apart from the tests' own packages.

A folder of the tests names them, in a package-lock.json or a requirements.txt.
"""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.cli import ROOT
from harness.tools import fetch_tool, tool

PACKAGES_DIR = ROOT / "build/packages"
NODE = "nodejs=22.22.3"


def node() -> Path:
    return tool(NODE, "node")


def fetch_packages(folder: Path) -> None:
    """Only before the tests leave the machine's network: see the mark `packages`."""
    lock, install = folder / "package-lock.json", install_from_npm
    if lock.exists():
        if not fetch_tool(NODE):
            return
    else:
        lock, install = folder / "requirements.txt", install_from_pypi
    target = PACKAGES_DIR / folder.name
    done = target / "installed"
    if done.exists() and filecmp.cmp(lock, done, shallow=False):
        return
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    install(lock, target)
    shutil.copy(lock, done)


def install_from_npm(lock: Path, target: Path) -> None:
    for file in (lock, lock.with_name("package.json")):
        shutil.copy(file, target)
    command = [tool(NODE, "npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
    path = f"{node().parent}:{os.environ['PATH']}"
    subprocess.run(command, cwd=target, env=os.environ | {"PATH": path}, check=True)


def install_from_pypi(lock: Path, target: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", target], check=True)
    subprocess.run([target / "bin/pip", "install", "--quiet", f"--requirement={lock}"], check=True)


def packages_of(folder: Path) -> Path:
    """A folder with node_modules, or a virtual environment."""
    target = PACKAGES_DIR / folder.name
    assert (target / "installed").exists(), f"mark the test with packages({folder})"
    return target
