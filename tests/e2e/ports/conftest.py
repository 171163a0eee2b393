from collections.abc import Iterator

import httpx
import pytest

from harness import Fleet
from harness.ports import visit
from paddock import PortSettings, Sandbox

from . import servers_in_guest
from .serving import start_servers

VARIABLES = {"PLAIN": "one", "ODD": "a \"b\" 'c' \\d #e %h $f\nsecond line é ", "EMPTY": ""}


@pytest.fixture(scope="package")
def served(fleet: Fleet) -> Iterator[Sandbox]:
    """The one sandbox of these tests, which runs servers_in_guest.py."""
    with Sandbox.create(env=VARIABLES, wake_on_access=True, ephemeral=True) as sandbox:
        start_servers(sandbox)
        yield sandbox


@pytest.fixture
def adjustable(served: Sandbox) -> Iterator[Sandbox]:
    """The same, for a test that changes its port settings."""
    yield served
    served.set_ports(PortSettings())


@pytest.fixture
def web(served: Sandbox) -> Iterator[httpx.Client]:
    with visit(served.ports.url(servers_in_guest.WEB)) as client:
        yield client
