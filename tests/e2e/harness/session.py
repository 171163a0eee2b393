"""A plugin for pytest: the option --full, no network, and the mocks."""

import os
import signal
from collections.abc import Iterator

import pytest

from harness.debs import fetch_debs
from harness.isolation import leave_network
from harness.packages import fetch_packages
from harness.tools import fetch_tool
from harness.world import World


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the long tests")


def pytest_configure() -> None:
    # No test may reach the developer's own fleet or E2B's cloud, with or without `fleet`.
    for name in list(os.environ):
        if name.startswith("E2B_") or name in ("PADDOCK_URL", "PADDOCK_API_KEY", "PADDOCK_CA_FILE"):
            del os.environ[name]
    os.environ["E2B_DOMAIN"] = "paddock.invalid"
    # A shell's background job ignores SIGINT, and so would the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("--full"):
        return
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.skip(reason="a long test, which --full runs"))


def pytest_collection_finish(session: pytest.Session) -> None:
    if session.config.getoption("--collect-only"):
        return
    running = [item for item in session.items if not item.get_closest_marker("skip")]
    for name, fetch in (("tool", fetch_tool), ("debs", fetch_debs), ("packages", fetch_packages)):
        for wanted in {mark.args[0] for item in running for mark in item.iter_markers(name)}:
            fetch(wanted)
    leave_network()


@pytest.fixture(scope="session")
def world() -> Iterator[World]:
    with World() as mocks:
        yield mocks
