"""Generates what the package lacks in a checkout, then builds as pyproject.toml says."""

import runpy
from pathlib import Path

from setuptools import setup

runpy.run_path(str(Path(__file__).with_name("generate.py")), run_name="__main__")
setup()
