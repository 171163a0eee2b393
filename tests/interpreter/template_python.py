"""The template's own build of Python, with the kernel's packages but not the data packages.

It differs from the machine's in more than its version: it lacks some system calls, for one.
"""

import re
import subprocess
from pathlib import Path

from harness.cli import ROOT
from harness.tools import fetch_tool, tool

RUNTIMES = ROOT / "deploy/images/code-interpreter/runtimes"
PINS = ROOT / "services/code-interpreter/packages/requirements.txt"
(PACKAGE,) = re.findall(r"^python=\S+", RUNTIMES.read_text(), re.MULTILINE)


def fetch_template_python() -> None:
    """Only before the tests leave the machine's network."""
    if fetch_tool(PACKAGE):
        install = ["-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
        wanted = [f"--constraint={PINS}", "ipykernel", "orjson"]
        subprocess.run([template_python(), *install, *wanted], check=True)


def template_python() -> Path:
    return tool(PACKAGE, "python3")
