"""Every command of the README: it is run here as it stands, or else by the test that is named."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import BIN_DIR, Fleet, wait_until
from harness.cli import ROOT
from harness.oci import busybox_image, symlink, with_libraries
from harness.readme import blocks, commands
from harness.registry import Registry
from harness.world import World

# These need a machine or a fleet to themselves. Each test must still hold the words beside it.
ELSEWHERE = {
    "deploy/quickstart.sh": ("fresh/test_new_user.py", "deploy/quickstart.sh"),
    "paddock down": ("fresh/test_new_user.py", "paddock down"),
    "tests/run.sh": ("fresh/test_new_user.py", "tests/run.sh"),
    "examples/governed-push/run.sh": ("e2e/egress/test_governed_push.py", "run.sh"),
    "deploy/code-interpreter.sh": ("e2e/harness/interpreter.py", "deploy/code-interpreter.sh"),
}
# What makes a block more than a few seconds' work, or one that does not end.
IMAGE, SERVER = "--image python:3.12", "http.server"


def script_of(block: str) -> str:
    here = (line for line in commands(block) if not any(words in line for words in ELSEWHERE))
    return "\n".join(here)


SCRIPTS = [script for block in blocks("sh") if (script := script_of(block))]


class Shell:
    """A reader's, in a checkout, where api.example.com is a mock that wants $API_KEY."""

    def __init__(self, fleet: Fleet, world: World, folder: Path) -> None:
        (folder / "build").mkdir()
        (folder / "build/bin").symlink_to(BIN_DIR)
        self.tenant, self.token = fleet.new_tenant("admin"), world.new_token()
        variables = {"API_KEY": self.token, "PADDOCK_API_KEY": self.tenant.api_key}
        self._options = {"cwd": folder, "env": os.environ | fleet.cli.variables | variables}

    def start(self, script: str) -> subprocess.Popen[str]:
        script = 'sudo() { "$@"; }\n' + script.replace("api.example.com", "api.a.test")
        return subprocess.Popen(
            ["bash", "-ec", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **self._options,
        )


@pytest.fixture
def shell(fleet: Fleet, world: World, tmp_path: Path) -> Iterator[Shell]:
    reader = Shell(fleet, world, tmp_path)
    yield reader
    fleet.cli("tenant", "delete", reader.tenant.name)


def test_what_is_not_run_here_is_run_elsewhere() -> None:
    shown = "".join(blocks("sh"))
    for words, (test, its_words) in ELSEWHERE.items():
        assert words in shown and its_words in (ROOT / "tests" / test).read_text()


@pytest.mark.parametrize(
    "script", [each for each in SCRIPTS if SERVER not in each], ids=lambda s: s[:40]
)
def test_a_block_for_the_shell(shell: Shell, world: World, script: str) -> None:
    with shell.start(script) as running:
        output, _ = running.communicate()
    assert running.returncode == 0
    if "6*7" in script:
        assert output == "42\n"
    if "$API_KEY" in script:
        assert any(shell.token in request.credentials for request in world.a.requests)


def push_python(registry: Registry) -> None:
    """This machine's Python, under the name of the image that the README starts from."""
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    files = {
        **with_libraries(str(python)),
        **{str(path)[1:]: path.read_bytes() for path in library.rglob("*.py") if path.is_file()},
        "usr/bin/python3": symlink(f"/tools/{python.name}"),
    }
    registry.push(
        "python:3.12", busybox_image(files, Env=["PATH=/usr/bin:/bin", "PYTHONHOME=/usr"])
    )


@pytest.mark.full
@pytest.mark.parametrize("script", [each for each in SCRIPTS if SERVER in each], ids=["server"])
def test_the_block_that_serves(shell: Shell, registry: Registry, script: str) -> None:
    def listing() -> str:
        assert running.poll() is None
        curl = ["curl", "--silent", "--fail", "--location", "--cookie", "/dev/null", url]
        trust = ["--cacert", os.environ["PADDOCK_CA_FILE"]]
        return subprocess.run([*curl, *trust], capture_output=True, text=True).stdout

    assert IMAGE in script
    push_python(registry)
    with shell.start(script) as running:
        try:
            assert running.stdout
            url = next(line.strip() for line in running.stdout if line.startswith("https://"))
            assert "Directory listing" in wait_until(listing, "the server", timeout=300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGTERM)


@pytest.mark.parametrize("program", blocks("python"), ids=lambda _: "program")
def test_a_block_of_python(fleet: Fleet, program: str) -> None:
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "42"
