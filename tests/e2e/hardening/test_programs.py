"""What the compiler and the linker have done to harden each program."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import BIN_DIR
from harness.cli import ROOT

RELEASE_DIR = ROOT / "build/release/bin"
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


def test_a_program_without_hardening_fails_every_check(tmp_path: Path) -> None:
    command = ["cc", "-xc", "-", *SOFT_FLAGS.split(), "-o", str(tmp_path / "soft")]
    subprocess.run(command, input=SOFT_SOURCE, text=True, check=True)
    assert lacking(tmp_path / "soft") == set(MARKS)
