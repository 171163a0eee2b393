"""E2B's `network`, `rules` and secrets, through its unchanged SDK."""

import time

import pytest
from e2b import Sandbox, SandboxException, Secret

import paddock
from harness.guest import SECRET_SECONDS
from harness.probe import Probe
from harness.world import World

pytestmark = pytest.mark.usefixtures("fleet")

ALL = "0.0.0.0/0"


def test_all_is_open_by_default_until_the_network_is_updated(world: World) -> None:
    with Sandbox.create() as sandbox:
        probe = Probe(paddock.Sandbox(sandbox.sandbox_id))

        def reached() -> list[str]:
            sites = (world.a, world.b, world.private)
            return [site.name for site in sites if probe.reaches(f"https://{site.name}/")]

        assert reached() == ["a.test", "b.test"]
        sandbox.update_network({"deny_out": [world.b.address]})
        assert reached() == ["a.test"]
        sandbox.update_network({"allow_out": ["b.test"], "deny_out": [ALL]})
        assert reached() == ["b.test"]
        assert sandbox.get_info().network["allow_out"] == ["b.test"]
        with pytest.raises(SandboxException, match="400"):
            sandbox.update_network({"allow_out": ["a.test"]})
        sandbox.update_network({})
        assert reached() == ["a.test", "b.test"]


def test_internet_access_can_be_turned_off(world: World) -> None:
    world.forget()
    with Sandbox.create(allow_internet_access=False) as sandbox:
        curl = f"curl -s http://a.test/ http://{world.a.address}/; true"
        assert "allow: a.test" in sandbox.commands.run(curl).stdout
    assert world.a.untouched and not world.resolver.queries


def test_a_rule_sets_a_header_from_a_secret(world: World) -> None:
    first, second = world.new_token(), world.new_token()
    secret = Secret.create("e2b-token", first)
    rule = {"transform": {"headers": {"Authorization": f"Bearer {Secret.fill(secret)}"}}}
    with Sandbox.create(network={"rules": {"a.test": [rule]}}) as sandbox:
        probe = Probe(paddock.Sandbox(sandbox.sandbox_id))
        assert first not in probe.request("https://a.test/echo").text
        assert world.a.requests[-1].credentials == {first}
        assert probe.request("https://b.test/private").status == 401

        Secret.update("e2b-token", second)
        time.sleep(SECRET_SECONDS)
        assert probe.reaches("https://a.test/private")
        assert world.a.requests[-1].credentials == {second}

        assert Secret.destroy("e2b-token")
        time.sleep(SECRET_SECONDS)
        assert not probe.reaches("https://a.test/private")
