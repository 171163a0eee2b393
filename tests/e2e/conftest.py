"""Fixtures for tests on a real fleet.

PADDOCK_BIN_DIR (default: build/asan/bin) has the programs, and PADDOCK_IMAGES_DIR (default:
build/images) the guest images. Tests and fleets run in a network namespace with no route out.
"""

import json
from collections.abc import Iterator
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cli, Fleet, Tenant  # noqa: E402
from harness.flavours import flavour  # noqa: E402
from harness.registry import BUILDER_SETTINGS, Registry  # noqa: E402
from harness.s3 import S3Server, s3_server  # noqa: E402
from harness.world import World  # noqa: E402
from paddock import Sandbox  # noqa: E402

pytest_plugins = ["harness.session"]


@pytest.fixture(scope="module")
def s3(world: World) -> Iterator[S3Server]:
    with s3_server(world) as server:
        yield server


@pytest.fixture(scope="session")
def registry() -> Iterator[Registry]:
    """The shared fleet's default registry."""
    with Registry() as server:
        yield server


@pytest.fixture(scope="session")
def fleet(world: World) -> Iterator[Fleet]:
    """One host with one warm VM, shared by all tests. The environment points every SDK at it."""
    with Fleet("--pool-size=1") as shared, pytest.MonkeyPatch.context() as patch:
        # All tests call from one address, and some send bad keys by the thousand.
        shared.configure("api-gateway", "limits.failed_authentications_per_second: 100000")
        shared.configure("egress-gateway", json.dumps(world.gateway_settings))
        shared.configure("governor", f"upstream.extra_cas: {world.certificates.ca_file}")
        shared.configure("template-builder", json.dumps(BUILDER_SETTINGS))
        trust = {"upstream.extra_cas": str(world.certificates.ca_file)}
        shared.configure("tool-gateway", json.dumps(trust))
        for name, value in shared.up().variables.items():
            patch.setenv(name, value)
        yield shared


@pytest.fixture(scope="session")
def cli(fleet: Fleet) -> Cli:
    """The CLI, as the shared fleet's operator."""
    return fleet.cli


@pytest.fixture(scope="session")
def other_tenant(fleet: Fleet) -> Tenant:
    return fleet.new_tenant()


@pytest.fixture(scope="module")
def sdk(request: pytest.FixtureRequest) -> Iterator[Any]:
    """The Python SDK's blocking form, unless the file is marked `in_both_flavours`."""
    with flavour(getattr(request, "param", "blocking")) as chosen:
        yield chosen


@pytest.fixture(scope="module")
def sandbox_id(cli: Cli, sdk: Any) -> Iterator[str]:
    """A sandbox that the tests of one file share. Each `sdk` gets a new one."""
    created = cli("sandbox", "create").stdout.strip()
    yield created
    cli("sandbox", "delete", created)


@pytest.fixture(scope="module")
def sandbox(sandbox_id: str, sdk: Any) -> Sandbox:
    """The same sandbox, through the Python SDK."""
    return sdk.Sandbox(sandbox_id)
