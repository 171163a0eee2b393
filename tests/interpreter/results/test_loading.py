"""A template that is built on ours may have removed or broken a data package."""

import subprocess
import sys
from pathlib import Path

from served import SERVICE

PROGRAM = """
import sys
from importlib.machinery import PathFinder

ABSENT = "numpy pandas matplotlib PIL openpyxl scipy sklearn plotly requests nbformat".split()
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in ABSENT else find(name, *rest)

import paddock_results
from IPython.core.interactiveshell import InteractiveShell

paddock_results.preload()
shell = InteractiveShell.instance()
paddock_results.load_ipython_extension(shell)
print(shell.display_formatter.format([1])[0]["application/json"])
"""


def test_results_work_without_them(tmp_path: Path) -> None:
    (tmp_path / "seaborn.py").write_text("raise RuntimeError('half upgraded')")
    env = {"PYTHONPATH": f"{tmp_path}:{SERVICE}", "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True)
    assert done.stderr == "could not preload seaborn: RuntimeError('half upgraded')\n"
    assert done.stdout == "[1]\n"
