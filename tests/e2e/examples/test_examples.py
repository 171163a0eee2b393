"""The programs in examples/. The data analysis is among the interpreter's tests."""

import re
import secrets

import pytest

from harness import Fleet
from harness.examples import run_example
from harness.world import World
from paddock import Client


def test_the_coding_agents_demo(fleet: Fleet) -> None:
    output = run_example("coding-agent/demo.py")
    told = re.fullmatch(r"(.*)The git host took the token (\w+), and now has:\n(.*)", output, re.S)
    assert told and told[3] == "print(6 * 7)\n"
    assert ".placeholder" in told[1] and told[2] not in told[1]
    assert "--allow elsewhere.example.test" in told[1]


@pytest.mark.full
def test_the_coding_agent_on_https(fleet: Fleet, world: World) -> None:
    tenant, token, branch = fleet.new_tenant("admin"), world.new_token(), secrets.token_hex(4)
    arguments = ("https://a.test/git/answer.git", "env >variables", f"--branch={branch}")
    run_example(
        "coding-agent/agent.py", *arguments, GIT_TOKEN=token, PADDOCK_API_KEY=tenant.api_key
    )
    variables = world.git.git("show", f"{branch}:variables").decode()
    assert "GIT_TOKEN=" in variables and token not in variables
    with Client(api_key=tenant.api_key) as client:
        assert not list(client.secrets.list()) and not list(client.sandboxes.list())
    fleet.cli("tenant", "delete", tenant.name)


@pytest.mark.full
def test_best_of_n(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    assert run_example("best-of-n/best_of_n.py", PADDOCK_API_KEY=tenant.api_key).splitlines() == [
        "hasty: 2 of 4",
        "reckless: 0 of 4",
        "careful: 4 of 4",
        "The best one says: creme-brulee-please",
    ]
    assert tenant.cli.json("sandbox list") == {"sandboxes": []}
    fleet.cli("tenant", "delete", tenant.name)
