"""The manual's client in JavaScript, generated as its page says."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import Fleet
from harness.cli import ROOT
from harness.packages import node, packages_of

PACKAGES = Path(__file__).with_name("stubs")


@pytest.mark.full
@pytest.mark.packages(PACKAGES)
def test_a_generated_client_calls_the_fleet(fleet: Fleet, tmp_path: Path) -> None:
    page = (ROOT / "docs/stubs.md").read_text()
    found = re.search(r"```sh\nnpm install (.*?)\n(.*?)```\s*```js\n(.*?)```", page, re.S)
    assert found
    names, commands, program = found.groups()
    variables = {"PROTOS": str(ROOT / "proto"), "PATH": f"{node().parent}:{os.environ['PATH']}"}
    (tmp_path / "node_modules").symlink_to(packages_of(PACKAGES) / "node_modules")
    assert all((tmp_path / "node_modules" / name).is_dir() for name in names.split())
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "main.js").write_text(program)
    script = ["sh", "-ec", f"{commands}node main.js"]
    assert subprocess.check_output(script, cwd=tmp_path, env=os.environ | variables) == b"default\n"
