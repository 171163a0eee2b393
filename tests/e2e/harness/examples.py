import os
import subprocess
import sys
from pathlib import Path

from harness.cli import ROOT


def run_example(script: str, *arguments: str | Path, **variables: str) -> str:
    """The output of one in examples/, which must succeed."""
    command = [sys.executable, ROOT / "examples" / script, *arguments]
    return subprocess.check_output(command, env=os.environ | variables, text=True)
