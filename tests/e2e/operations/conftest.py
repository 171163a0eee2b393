from collections.abc import Iterator

import pytest

from harness.monitored import MonitoredFleet


@pytest.fixture(scope="package")
def own() -> Iterator[MonitoredFleet]:
    """Not the shared fleet: these tests stop its services, and back all of it up."""
    with MonitoredFleet("--pool-size=0") as fleet:
        fleet.up()
        yield fleet


@pytest.fixture(scope="package")
def resident(own: MonitoredFleet) -> str:
    """A sandbox that runs whenever a test starts."""
    return own.cli("sandbox", "create", "--ephemeral").stdout.strip()
