"""Search in a large catalogue. Its cost is CPU time, which a busy machine hardly changes."""

import random
import time
from itertools import accumulate

import pytest

from harness import Fleet
from harness.processes import Process, process_may_end
from harness.world.mcp import McpServer, tool
from paddock import ToolRule
from tools.agent import Agent

TOOLS_OF_A_SERVER = 420
SEARCHES = 300
WORDS = [f"w{rank}x" for rank in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(chance: random.Random, count: int) -> list[str]:
    return chance.choices(WORDS, cum_weights=ZIPF, k=count)


def add_servers(agent: Agent, numbers: range) -> None:
    for number in numbers:
        chance = random.Random(number)
        kinds = chance.choices(["get", "erase"], k=TOOLS_OF_A_SERVER)
        names = [f"{kind}_{'_'.join(words(chance, 2))}_{i}" for i, kind in enumerate(kinds)]
        agent.add(f"s{number}", McpServer([tool(n, " ".join(words(chance, 25))) for n in names]))


def cpu_seconds(fleet: Fleet) -> dict[int, float]:
    """Of the tool-gateway, and of its connections in Postgres, by pid."""
    theirs = "datname = 'tools' AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    backends = fleet.sql(f"SELECT pid FROM pg_stat_activity WHERE {theirs}", "tools").split()
    assert backends
    seconds = {}
    for pid in [fleet.pid("tool-gateway"), *map(int, backends)]:
        with process_may_end():
            ticks = Process(pid).read("stat").rpartition(")")[2].split()[11:13]
            seconds[pid] = sum(map(int, ticks)) / 100
    return seconds


def cost_of_a_search(agent: Agent, fleet: Fleet, tools: int) -> float:
    chance = random.Random(0)
    queries = [" ".join(["erase", *words(chance, chance.randint(1, 4))]) for _ in range(SEARCHES)]
    start = time.monotonic()
    agent.found("get")
    first = time.monotonic() - start
    before = cpu_seconds(fleet)
    found = [name for query in queries for name in agent.found(query)]
    cost = sum(now - before.get(pid, 0) for pid, now in cpu_seconds(fleet).items()) / SEARCHES
    print(f"{tools} tools: {cost * 1000:.2f} ms of CPU a search; the first took {first:.2f} s")
    assert len(found) > SEARCHES * 5
    assert not [name for name in found if "__erase_" in name or name.startswith("s1")]
    return cost


@pytest.mark.full
def test_ten_times_the_tools_cost_at_most_three_times_as_much(agent: Agent, fleet: Fleet) -> None:
    agent.allow(ToolRule(["*/erase_*", "s1*"], "deny"), "*")
    add_servers(agent, range(10))
    small = cost_of_a_search(agent, fleet, 4_200)
    add_servers(agent, range(10, 100))
    assert sum(server.accepted_tool_count for server in agent.tools.list_servers()) == 42_000
    assert cost_of_a_search(agent, fleet, 42_000) <= 3 * small
