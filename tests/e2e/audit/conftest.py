"""These tests share one tenant and its sandbox, and each looks only at records of its own."""

from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.guest import Guest
from harness.world import World


@pytest.fixture(scope="package")
def guest(fleet: Fleet, world: World) -> Iterator[Guest]:
    with Guest(fleet, world) as shared:
        yield shared
