"""The MCP project's conformance suite for servers."""

import re
import subprocess
from pathlib import Path

from harness.packages import node, packages_of

CONFORMANCE = Path(__file__).parents[1] / "conformance"
"""For the mark `packages`."""


def run_conformance(url: str) -> dict[str, bool]:
    """Whether each scenario had no failed check. The URL must be on localhost, and need no key."""
    program = packages_of(CONFORMANCE) / "node_modules/.bin/conformance"
    command = [node(), program, "server", "--suite=all", f"--url={url}"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    summary = re.findall(r"^\S+ ([a-z0-9-]+): \d+ passed, (\d+) failed", output, re.MULTILINE)
    assert summary, output
    return {scenario: failed == "0" for scenario, failed in summary}
