"""These tests share one sandbox. Each begins with no servers, and a policy that allows any."""

from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.guest import Guest
from harness.world import World
from tools.agent import Agent


@pytest.fixture(scope="package")
def shared_agent(fleet: Fleet, world: World) -> Iterator[Agent]:
    with Guest(fleet, world) as guest:
        yield Agent(fleet, guest, world)


@pytest.fixture
def agent(shared_agent: Agent) -> Agent:
    shared_agent.reset()
    return shared_agent
