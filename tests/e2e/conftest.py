"""Fixtures for tests on a real fleet.

PADDOCK_BIN_DIR (default: build/asan/bin) has the programs, and PADDOCK_IMAGES_DIR (default:
build/images) the guest images.
"""

import os
from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cli, Fleet, Tenant  # noqa: E402
from paddock import Sandbox  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the long tests")


def pytest_configure() -> None:
    # No test may reach the developer's own fleet or E2B's cloud, with or without `fleet`.
    for name in list(os.environ):
        if name.startswith("E2B_") or name in ("PADDOCK_URL", "PADDOCK_API_KEY", "PADDOCK_CA_FILE"):
            del os.environ[name]
    os.environ["E2B_DOMAIN"] = "paddock.invalid"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("--full"):
        return
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.skip(reason="a long test, which --full runs"))


@pytest.fixture(scope="session")
def fleet() -> Iterator[Fleet]:
    """One host with one warm VM, shared by all tests. The environment points every SDK at it."""
    with Fleet("--pool-size=1") as shared, pytest.MonkeyPatch.context() as patch:
        for name, value in shared.up().variables.items():
            patch.setenv(name, value)
        yield shared


@pytest.fixture(scope="session")
def cli(fleet: Fleet) -> Cli:
    """The CLI, as the shared fleet's operator."""
    return fleet.cli


@pytest.fixture(scope="session")
def other_tenant(fleet: Fleet) -> Tenant:
    return fleet.new_tenant()


@pytest.fixture(scope="module")
def sandbox_id(cli: Cli) -> Iterator[str]:
    """A sandbox that the tests of one file share."""
    created = cli("sandbox", "create").stdout.strip()
    yield created
    cli("sandbox", "delete", created)


@pytest.fixture(scope="module")
def sandbox(sandbox_id: str) -> Sandbox:
    """The same sandbox, through the Python SDK."""
    return Sandbox(sandbox_id)
