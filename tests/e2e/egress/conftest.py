"""These tests share one sandbox, and each gives it the policy that it needs."""

from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.guest import Guest
from harness.world import World


@pytest.fixture(scope="package")
def shared_guest(fleet: Fleet, world: World) -> Iterator[Guest]:
    with Guest(fleet, world) as guest:
        yield guest


@pytest.fixture
def guest(shared_guest: Guest) -> Guest:
    shared_guest.reset()
    return shared_guest
