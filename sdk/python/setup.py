"""Generates paddock.v1 from the repository's protos, then builds as pyproject.toml says."""

import subprocess
import sys
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).resolve().parent
PROTO_ROOT = HERE.parent.parent / "proto"


def generate(protos: list[Path]) -> None:
    out = HERE / "src"
    options = [f"--proto_path={PROTO_ROOT}", f"--python_out={out}", f"--pyi_out={out}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], check=True)
    for stub in out.glob("paddock/v1/*.pyi"):  # protoc's stubs do not pass mypy --strict
        stub.write_text(f"# mypy: ignore-errors\n{stub.read_text()}")


if protos := sorted(PROTO_ROOT.glob("paddock/v1/*.proto")):
    generate(protos)
elif not any(HERE.glob("src/paddock/v1/*_pb2.py")):  # a source distribution comes with them
    sys.exit(f"{PROTO_ROOT} is missing: install from a whole checkout of Paddock")
setup()
