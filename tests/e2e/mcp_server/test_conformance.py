"""The MCP project's conformance suite, on the API's /mcp."""

import pytest

from harness import Fleet
from harness.conformance import (
    CONFORMANCE,
    OF_ANY_SERVER,
    OF_ITS_TOOLS,
    UNTESTABLE,
    run_conformance,
)
from harness.world.mcp import CURRENT, PREVIOUS


@pytest.mark.full
@pytest.mark.packages(CONFORMANCE)
@pytest.mark.parametrize("revision", [PREVIOUS, CURRENT])
def test_it_passes_what_needs_no_tool_of_the_suites_own(fleet: Fleet, revision: str) -> None:
    # The suite calls the first tool that is listed, which must not make a sandbox.
    key = fleet.new_key("default", "read-only")
    report = run_conformance(f"{fleet.url}/mcp", key, revision)
    assert report.passed == OF_ANY_SERVER[revision]
    others = {name: checks for name, checks in report.failed.items() if name not in OF_ITS_TOOLS}
    assert others == UNTESTABLE[revision]
