"""The real template code-interpreter-v1, which takes minutes to build and to start."""

import shutil
import subprocess
from pathlib import Path

from harness.cli import BIN_DIR, ROOT
from harness.fleet import IMAGES_DIR, Fleet, link_or_copy

TEMPLATE = "code-interpreter-v1"
# Apart from the other images, or every fleet would offer it.
BUILT_DIR = ROOT / "build/interpreter"


def build_interpreter() -> None:
    """Only before the tests leave the machine's network."""
    copy_part(IMAGES_DIR, BUILT_DIR, "base", "base")
    build = ROOT / "deploy/images/build.sh"
    subprocess.run([build, "--out", BUILT_DIR, "code-interpreter"], check=True)


def offer_interpreter(fleet: Fleet) -> None:
    """As an operator does it, but for finding the image built."""
    copy_part(BUILT_DIR, fleet.images_dir, "base", "base")
    copy_part(BUILT_DIR, fleet.images_dir, "code-interpreter", TEMPLATE)
    variables = fleet.cli.with_variables(PADDOCK_BIN_DIR=str(BIN_DIR)).environment()
    subprocess.run([ROOT / "deploy/code-interpreter.sh"], env=variables, check=True)


def copy_part(source: Path, target: Path, part: str, template: str) -> None:
    (target / ".stamps").mkdir(parents=True, exist_ok=True)
    shutil.copy(source / ".stamps" / part, target / ".stamps")
    original, copy = (images / "templates" / template for images in (source, target))
    record = copy / "template.json"
    if record.exists() and record.read_bytes() == (original / record.name).read_bytes():
        return
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir(parents=True)
    for name in ("disk.raw", record.name):
        link_or_copy(original / name, copy / name)
