"""The SDK as pip installs it, far from the source that it came from.

Its dependencies are those of the tests. tests/fresh has pip fetch them, as a user's would.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Fleet
from harness.cli import ROOT

from .mock_api import MockApi

OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
PROGRAM = """
import asyncio, sys, paddock, paddock.aio
paddock.Client(sys.argv[1], "key").identity()
asyncio.run(paddock.aio.Client(sys.argv[1], "key").identity())
print(paddock.__path__[0])
"""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True)


def pip(action: str, *arguments: str | Path) -> None:
    run(sys.executable, "-m", "pip", action, *OFFLINE, *arguments)


@pytest.fixture
def checkout(tmp_path: Path) -> Path:
    """What a clone has of the SDK and the protos: nothing that is generated."""
    copy = tmp_path / "checkout"
    for folder in ("proto", "sdk"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / ".gitignore", copy)
    author = ("-c", "user.name=T", "-c", "user.email=t@a.test", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--message=All"], ["clean", "-fdx"]):
        run("git", *author, *step, cwd=copy)
    return copy


def assert_works(site: Path, api: MockApi) -> None:
    command = [sys.executable, "-c", PROGRAM, api.url]
    found = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
    assert found.strip() == str(site / "paddock")
    assert api.called == ["GetIdentity"] * 2
    assert (site / "paddock/py.typed").exists() and (site / "paddock/v1/files_pb2.pyi").exists()


@pytest.mark.full
def test_a_wheel_from_a_source_distribution(checkout: Path, tmp_path: Path, api: MockApi) -> None:
    build = f"from setuptools.build_meta import build_sdist; build_sdist({str(tmp_path)!r})"
    run(sys.executable, "-c", build, cwd=checkout / "sdk/python")
    shutil.rmtree(checkout)
    pip("wheel", "--wheel-dir", tmp_path, *tmp_path.glob("paddock-*.tar.gz"))
    pip("install", "--target", tmp_path / "site", *tmp_path.glob("paddock-*-py3-none-any.whl"))
    assert_works(tmp_path / "site", api)


def test_from_a_git_url(checkout: Path, tmp_path: Path, api: MockApi) -> None:
    pip("install", "--target", tmp_path / "site", f"git+file://{checkout}#subdirectory=sdk/python")
    shutil.rmtree(checkout)
    assert_works(tmp_path / "site", api)


def test_the_manuals_program_for_asyncio(fleet: Fleet) -> None:
    manual = (ROOT / "sdk/python/README.md").read_text()
    (program,) = re.findall(r"```python\n(import asyncio.*?)```", manual, re.S)
    lines = run(sys.executable, "-c", program).splitlines()
    assert lines[0] == str(["36\n", "42\n"]) and "/etc" in lines
