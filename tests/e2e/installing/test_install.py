"""What `cmake --install` leaves: the layout, the manual page and the completions."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pexpect
import pytest

from deployment.image import install
from harness import Cli

BASH = """
source "$1/share/bash-completion/completions/paddock"
COMP_LINE=$2 COMP_POINT=${#2}
compopt() { compgen -f -- "$typed"; }
typed=${2##*[ =]}
_paddock paddock "$typed"
printf '%s\\n' "${COMPREPLY[@]}"
"""
# A line as far as it is typed, and what its last word becomes.
COMPLETIONS = [
    ("paddock sand", "sandbox"),
    ("paddock help sandbox rollb", "rollback"),
    ("paddock up --hosts 2 --no-e", "--no-emulation"),
    ("paddock up --runtime fi", "firecracker"),
    ("paddock up --runtime=q", "qemu"),
    ("paddock run -e A=b --templ", "--template"),
    ("paddock policy check only-", "only-file"),
]


@pytest.fixture(scope="module")
def prefix() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="paddock-prefix-", dir="/var/tmp") as folder:
        install(Path("/"), folder)
        yield Path(folder)


@pytest.fixture
def typing(prefix: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "only-file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")


def test_the_units_and_settings_name_what_is_installed(prefix: Path) -> None:
    files = [*prefix.glob("lib/systemd/system/*.service"), *prefix.glob("share/paddock/config/*")]
    text = "".join(path.read_text() for path in files)
    named = set(re.findall(rf"{prefix}/(?:bin|share/paddock/config)/[\w.-]+", text))
    assert len(named) > 18 and all(map(os.path.exists, named))
    assert "/usr/local" not in text


def test_a_fleet_takes_the_installed_images_unless_it_has_its_own(
    prefix: Path, tmp_path: Path
) -> None:
    def findings() -> dict[str, dict[str, str]]:
        doctor = Cli(programs=prefix / "bin").json("doctor", "--state-dir", tmp_path, check=False)
        return {each["check"]: each for each in doctor["findings"]}

    assert findings()["services"]["detail"] == f"{prefix}/bin"
    (prefix / "share/paddock/images").mkdir()
    assert f" {prefix}/share/paddock/images " in findings()["images"]["detail"]
    (tmp_path / "images").mkdir()
    assert f" {tmp_path}/images " in findings()["images"]["detail"]
    shutil.rmtree(prefix / "share/paddock/images")


def test_the_manual_page_has_all_that_help_has(prefix: Path) -> None:
    page = prefix / "share/man/man1/paddock.1"
    lint = subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], capture_output=True, text=True)
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    shown = subprocess.check_output(["mandoc", "-Tascii", "-Owidth=1000", page], text=True)
    words = " ".join(re.sub(".\b", "", shown).split())
    assert len(Cli().commands()) > 100
    for command in Cli().commands():
        assert f" paddock {command} " in words
    for command in ("up", "run", "bench", "completion"):
        for line in Cli()(command, "--help").stdout.splitlines():
            assert line.startswith(("Usage:", "Options:", "Example:")) or (
                " ".join(line.split()) in words
            )


def test_every_command_is_offered() -> None:
    def offers(*words: str) -> list[str]:
        return [line.split("\t")[0] for line in Cli()("--complete", *words).stdout.splitlines()]

    assert offers("") == list(dict.fromkeys(command.split()[0] for command in Cli().commands()))
    assert offers("key", "") == [each[4:] for each in Cli().commands() if each.startswith("key ")]


@pytest.mark.parametrize(
    "words",
    [
        ("run", "ls", "--"),
        ("run", "--", "--t"),
        ("sandbox", "exec", "id", "ls", "-"),
        ("sandbox", "show", ""),
        ("up", "--hosts", ""),
        ("sandbox", "nonsense", ""),
        ("", ""),
        (),
    ],
)
def test_nothing_is_offered_where_nothing_is_known(words: tuple[str, ...]) -> None:
    assert Cli()("--complete", *words).stdout == ""


def in_bash(prefix: Path, line: str) -> str:
    return subprocess.check_output(["bash", "-c", BASH, "bash", prefix, line], text=True).strip()


def in_fish(prefix: Path, line: str) -> str:
    script = "set fish_complete_path $argv[1]; complete --do-complete $argv[2]"
    folder = prefix / "share/fish/vendor_completions.d"
    output = subprocess.check_output(["fish", "--no-config", "-c", script, folder, line], text=True)
    (offer,) = output.splitlines()
    return offer.split("\t")[0].rpartition("=")[2]


def in_zsh(prefix: Path, line: str) -> str:
    """It completes only on a terminal. The line is then made into one that prints its words."""
    with pexpect.spawn("zsh", ["-f"], encoding="utf-8", timeout=120) as zsh:
        zsh.sendline(f"fpath=({prefix}/share/zsh/site-functions $fpath); bindkey -e")
        zsh.sendline("autoload compinit; compinit -u -D; echo ready$((1 + 1))")
        zsh.expect("ready2")
        zsh.expect_exact("\x1b[?2004h")  # the line editor has the terminal
        zsh.sendline(f"{line}\t\x01printf '<%s>' \x05; echo ,end")
        zsh.expect(r"<paddock>.*<(?:[^<>=]*=)?([^<>]*)>,end")
        return str(zsh.match[1])


@pytest.mark.usefixtures("typing")
@pytest.mark.parametrize("shell", [in_bash, in_fish, pytest.param(in_zsh, marks=pytest.mark.full)])
def test_a_shell_completes(prefix: Path, shell: Callable[[Path, str], str]) -> None:
    assert [(line, shell(prefix, line)) for line, _ in COMPLETIONS] == COMPLETIONS


def test_an_unknown_shell_is_refused() -> None:
    assert "bash, zsh and fish" in Cli().fails("completion", "csh")
