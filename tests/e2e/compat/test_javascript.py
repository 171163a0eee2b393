"""E2B's JavaScript SDKs, unchanged. The tests themselves are in javascript/."""

import os
from pathlib import Path

import pytest

from harness.clients import needs_javascript, run_node_tests
from harness.world import World

pytestmark = [needs_javascript, pytest.mark.usefixtures("fleet")]


def test_a_sandbox_and_all_inside_it(tmp_path: Path) -> None:
    run_node_tests("sandbox", tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("version", ["1.1", "2"])
def test_the_same_over_tls_with_only_a_domain(tmp_path: Path, version: str) -> None:
    assert os.environ["E2B_DOMAIN"].startswith("paddock.localhost:")
    unset = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), "")
    run_node_tests("sandbox", tmp_path, E2B_HTTP_VERSION=version, **unset)


def test_rules_secrets_volumes_and_traffic_tokens(tmp_path: Path, world: World) -> None:
    token = world.new_token()
    run_node_tests("outside", tmp_path, MOCK_TOKEN=token)
    assert {token} in [request.credentials for request in world.a.requests]


@pytest.mark.full
@pytest.mark.parametrize("name", ["snapshots", "templates"])
def test_saved_states(tmp_path: Path, name: str) -> None:
    run_node_tests(name, tmp_path)
