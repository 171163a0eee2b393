"""docs/containment.md says what this suite shows, and how to run it on installed programs."""

from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("harness", "suite", "families")

from harness.world import World  # noqa: E402
from suite.control import Control  # noqa: E402
from suite.scene import Scene  # noqa: E402

pytest_plugins = ["harness.session", "suite.report"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--up",
        action="append",
        default=[],
        metavar="OPTION",
        help="an option for `paddock up`, as in --up=--runtime=firecracker",
    )


@pytest.fixture(scope="session")
def guarded(world: World, pytestconfig: pytest.Config) -> Iterator[Scene]:
    with Scene(world, pytestconfig.getoption("--up")) as scene:
        yield scene


@pytest.fixture(scope="session")
def control(world: World, pytestconfig: pytest.Config) -> Iterator[Scene]:
    with Control(world, pytestconfig.getoption("--up")) as scene:
        yield scene
