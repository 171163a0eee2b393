"""The quickstart's demonstration."""

import subprocess

from harness import BIN_DIR, Fleet
from harness.cli import ROOT


def test_it_shows_a_denial_and_a_credential_and_leaves_nothing(fleet: Fleet) -> None:
    def state() -> tuple[object, str]:
        return fleet.cli.json("tenant list"), subprocess.getoutput("ss -Hltn src 127.0.0.1")

    before = state()
    command = [ROOT / "deploy/first-task/run.sh", BIN_DIR / "paddock"]
    output = subprocess.check_output(command, text=True)
    assert "paddock.api_token.placeholder" in output
    assert "the mock API got the real token" in output
    assert "--allow other.example.test" in output
    assert state() == before
