"""The real template under E2B's JavaScript SDK, and under smolagents with a scripted model."""

import json
from pathlib import Path

import pytest

from harness.clients import needs_agents, needs_javascript, run_agent, run_node_tests

pytestmark = pytest.mark.usefixtures("interpreter_fleet")


@needs_javascript
def test_the_javascript_sdk(tmp_path: Path) -> None:
    run_node_tests("interpreter", tmp_path)


@needs_agents
def test_an_agent_analyses_a_table(tmp_path: Path) -> None:
    orders = {"city": ["Oslo", "Lima", "Oslo"], "price": [5, 7, 11]}
    result = run_agent("code_agent", tmp_path, json.dumps({"orders": orders}))
    assert "(3, 2)" in result["steps"][0]
    assert "KeyError" in result["steps"][1]
    assert result["answer"] == {"Lima": 7, "Oslo": 16}
