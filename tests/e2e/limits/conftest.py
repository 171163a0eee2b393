"""The fleet that these tests share. It has the default limits, which the usual one has not."""

import json
from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.guest import Guest
from harness.processes import process_may_end
from harness.world import World
from limits.edges import MAX_MEMORY_MIB
from limits.tenant import Visitor


@pytest.fixture(scope="package")
def shared_fleet(world: World) -> Iterator[Fleet]:
    with Fleet("--pool-size=0") as fleet:
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings))
        trust = {"upstream.extra_cas": str(world.certificates.ca_file)}
        fleet.configure("tool-gateway", json.dumps(trust))
        yield fleet.up()


@pytest.fixture
def own(shared_fleet: Fleet) -> Iterator[Fleet]:
    """No program of it may ever have had more memory than the cap."""
    yield shared_fleet
    for process in shared_fleet.processes("paddock-"):
        with process_may_end():
            peak_kib = int(process.status().get("VmHWM", "0").split()[0])
            assert peak_kib >> 10 <= MAX_MEMORY_MIB, process.name


@pytest.fixture
def visitor(own: Fleet) -> Visitor:
    """A new tenant, with nothing in it."""
    return Visitor(own, own.new_tenant("admin"))


@pytest.fixture(scope="package")
def guest(shared_fleet: Fleet, world: World) -> Iterator[Guest]:
    with Guest(shared_fleet, world) as made:
        yield made
