"""A plugin for pytest, which ends the run with the count by family."""

import re
from collections import Counter, defaultdict

import pytest

from families import FAMILIES

COLUMNS = ("checks", "held", "FAILED", "not run", "controls", "reached", "FAILED", "not run")
CASE = re.compile(r"::test_(guard|control)\[(\w+)-")


def count_outcomes(reporter: pytest.TerminalReporter) -> dict[tuple[str, str], Counter[str]]:
    outcomes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for outcome in ("passed", "failed"):
        for report in reporter.stats.get(outcome, []):
            if case := CASE.search(report.nodeid):
                outcomes[case[1], case[2]][outcome] += 1
    return outcomes


def cells(total: int, outcomes: Counter[str]) -> list[int]:
    return [total, outcomes["passed"], outcomes["failed"], total - outcomes.total()]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    outcomes = count_outcomes(terminalreporter)
    if not outcomes:
        return
    rows = {
        family.name: cells(len(family.checks), outcomes["guard", family.name])
        + cells(
            sum(not each.no_control for each in family.checks), outcomes["control", family.name]
        )
        for family in FAMILIES
    }
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    terminalreporter.section("containment")
    for name, row in {"family": COLUMNS, **rows}.items():
        terminalreporter.line(f"{name:12}" + "".join(f"{cell:>9}" for cell in row))
