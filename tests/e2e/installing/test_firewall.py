"""Docker drops what a machine forwards, which cuts off the VMs of most other programs."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Cli
from harness.world import World


def nft(*arguments: str | Path) -> str:
    return subprocess.check_output(["nft", *arguments], text=True)


@pytest.fixture
def dockers_rules(world: World) -> Iterator[str]:
    """In the tests' own namespace, which is the fleet's machine."""
    nft("--file", Path(__file__).with_name("docker.nft"))
    yield nft("list", "ruleset")
    nft("delete table ip docker_nat; delete table ip docker_filter")


def test_a_sandbox_gets_out_beside_dockers_rules(cli: Cli, dockers_rules: str) -> None:
    fetch = ("curl", "--silent", "--show-error", "https://a.test/")
    assert cli("run", "--allow", "a.test", "--", *fetch).stdout == "a.test"
    # No rule has been added, and the counter has seen no packet.
    assert nft("list", "ruleset") == dockers_rules
