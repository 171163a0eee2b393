"""Paddock as a new user meets it: in a minimal Debian that has nothing but sudo.

Commands that install reach this machine's mirrors. Those that run a fleet have only loopback.
"""

import pytest

from root import TIMES


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the whole suite in a new root")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("full") and not item.config.getoption("--full"):
        pytest.skip("a long test, which --full runs")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    terminalreporter.section("the commands' times")
    for line in TIMES:
        terminalreporter.write_line(line)
