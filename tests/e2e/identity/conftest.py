from collections.abc import Iterator

import pytest

from harness import Fleet, Tenant
from harness.provider import MockProvider, registered
from paddock import Client


@pytest.fixture(scope="package")
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    """With an admin's key."""
    with fleet.temporary_tenant("admin") as made:
        yield made


@pytest.fixture(scope="package")
def admin(fleet: Fleet, tenant: Tenant) -> Iterator[Client]:
    with Client(fleet.url, tenant.api_key) as client:
        yield client


@pytest.fixture(scope="package")
def operator(fleet: Fleet) -> Iterator[Client]:
    with Client(fleet.url, fleet.api_key) as client:
        yield client


@pytest.fixture
def provider(operator: Client, tenant: Tenant) -> Iterator[MockProvider]:
    with registered(operator, MockProvider(), tenant) as mock:
        yield mock
