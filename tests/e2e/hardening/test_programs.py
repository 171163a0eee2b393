"""What the compiler and the linker have done to harden each program."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import BIN_DIR
from harness.cli import RELEASE_DIR

SOFT_SOURCE = "int main(int n, char **v) { char b[9]; return *__builtin_strcpy(b, v[n - 1]); }"
SOFT_FLAGS = (
    "-O0 -no-pie -fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,norelro,-z,lazy,-z,execstack"
)


def lines_with(word: str, description: str) -> list[str]:
    return [line for line in description.splitlines() if word in line]


def is_fortified(description: str) -> bool:
    return any("__stack_chk" not in line for line in lines_with("_chk", description))


# A static program has the C library's own use of the last two, whatever our code has.
MARKS: dict[str, Callable[[str], bool]] = {
    "PIE": lambda description: "DYN (Position-Independent" in description,
    "full RELRO": lambda description: "GNU_RELRO" in description and "BIND_NOW" in description,
    "a stack that cannot run": lambda description: (
        " RW " in lines_with("GNU_STACK", description)[0]
    ),
    "stack protection": lambda description: "__stack_chk_fail" in description,
    "fortify": is_fortified,
}


def lacking(program: Path) -> set[str]:
    command = [
        "readelf",
        "--wide",
        "--file-header",
        "--segments",
        "--dynamic",
        "--symbols",
        program,
    ]
    description = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name for name, is_there in MARKS.items() if not is_there(description)}


def faults_in(folder: Path, excused: set[str]) -> dict[str, set[str]]:
    programs = sorted(folder.glob("paddock*"))
    assert programs
    return {program.name: lacks for program in programs if (lacks := lacking(program) - excused)}


def test_every_program_is_hardened() -> None:
    """Sanitizers take the place of fortify."""
    assert faults_in(BIN_DIR, excused={"fortify"}) == {}


@pytest.mark.skipif(not RELEASE_DIR.is_dir(), reason="tests/run.sh makes the release build")
def test_a_release_build_is_fortified_too() -> None:
    assert faults_in(RELEASE_DIR, excused=set()) == {}


@pytest.mark.skipif(not RELEASE_DIR.is_dir(), reason="tests/run.sh makes the release build")
def test_a_release_build_probes_its_stacks() -> None:
    """That leaves no mark in a program, so the compiler's orders are read."""
    orders = json.loads((RELEASE_DIR.parent / "compile_commands.json").read_text())
    assert orders
    assert [
        each["file"] for each in orders if "-fstack-clash-protection" not in each["command"]
    ] == []


def test_a_program_without_hardening_fails_every_check(tmp_path: Path) -> None:
    command = ["cc", "-xc", "-", *SOFT_FLAGS.split(), "-o", str(tmp_path / "soft")]
    subprocess.run(command, input=SOFT_SOURCE, text=True, check=True)
    assert lacking(tmp_path / "soft") == set(MARKS)


def test_the_cli_leaves_no_core_dump() -> None:
    """Linux then gives its entries in /proc to root. Root runs it with another group, to tell."""
    group = 65534 if os.geteuid() == 0 else None
    # It stops at a pipe that is too small for its output.
    with subprocess.Popen(
        [BIN_DIR / "paddock", "manual"], stdout=subprocess.PIPE, pipesize=4096, group=group
    ) as cli:
        assert cli.stdout and os.read(cli.stdout.fileno(), 1)
        assert Path(f"/proc/{cli.pid}/mem").stat().st_gid == 0
        assert cli.poll() is None
        cli.stdout.read()
