"""E2B's published clients that run as programs of their own, and agent frameworks that use them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness.cli import ROOT
from harness.packages import node, packages_of

JAVASCRIPT = ROOT / "tests/e2e/compat/javascript"
AGENTS = ROOT / "tests/e2e/compat/agents"
needs_javascript = pytest.mark.packages(JAVASCRIPT)
needs_agents = pytest.mark.packages(AGENTS)


def client_environment(home: Path) -> dict[str, str]:
    """The fleet's variables and authority, and no login or proxy of the developer's."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("E2B_")}
    return variables | {"HOME": str(home), "NODE_EXTRA_CA_CERTS": os.environ["PADDOCK_CA_FILE"]}


def node_modules() -> Path:
    node()  # skips the test where Node cannot be had
    return packages_of(JAVASCRIPT) / "node_modules"


def run_node_tests(name: str, home: Path, **variables: str) -> None:
    """Runs NAME.test.mjs in an empty folder, and fails unless it has tests and all pass."""
    scripts = shutil.copytree(JAVASCRIPT, home / "scripts")
    (scripts / "node_modules").symlink_to(node_modules())
    command = [node(), "--import", scripts / "wildcard.mjs", "--test-reporter=tap"]
    result = subprocess.run(
        [*command, scripts / f"{name}.test.mjs"],
        cwd=home,
        env=client_environment(home) | variables,
        stdout=subprocess.PIPE,
        text=True,
    )
    print(result.stdout)
    assert result.returncode == 0
    assert re.search(r"^# pass [1-9]", result.stdout, re.MULTILINE)


def run_agent(name: str, home: Path, argument: str) -> Any:
    """The JSON that NAME.py prints."""
    command = [packages_of(AGENTS) / "bin/python", AGENTS / f"{name}.py", argument]
    return json.loads(subprocess.check_output(command, env=client_environment(home)))
