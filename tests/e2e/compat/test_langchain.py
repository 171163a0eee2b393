"""LangChain's own integration with E2B, unchanged. Only the model is scripted."""

from pathlib import Path

import pytest
from e2b import Sandbox

from harness.clients import needs_agents, run_agent

pytestmark = [pytest.mark.full, needs_agents, pytest.mark.usefixtures("fleet")]


def test_an_agent_repairs_a_program(tmp_path: Path) -> None:
    with Sandbox.create(timeout=3600) as sandbox:
        sandbox.files.write("shop/orders.csv", "item,price\ntea,1200\ncake,34\n")
        answers = run_agent("deep_agent", tmp_path, sandbox.sandbox_id)
        assert sandbox.files.read("shop/total.txt") == "1234\n"
    found, _, failed, searched, _, ran, read = answers
    assert "orders.csv" in found
    assert "TypeError" in failed
    assert 'sum(row["price"]' in searched
    assert "exit code 0" in ran
    assert "1234" in read
