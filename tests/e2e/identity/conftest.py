import contextlib
from collections.abc import Iterator

import pytest

from harness import Fleet, Tenant
from harness.provider import AUDIENCE, MockProvider
from paddock import Client, NotFoundError, Provider, SignInRule


@pytest.fixture(scope="package")
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    """With an admin's key."""
    made = fleet.new_tenant("admin")
    yield made
    fleet.cli("tenant", "delete", made.id)


@pytest.fixture(scope="package")
def admin(fleet: Fleet, tenant: Tenant) -> Iterator[Client]:
    with Client(fleet.url, tenant.api_key) as client:
        yield client


@pytest.fixture(scope="package")
def operator(fleet: Fleet) -> Iterator[Client]:
    with Client(fleet.url, fleet.api_key) as client:
        yield client


@contextlib.contextmanager
def registered(operator: Client, mock: MockProvider, tenant: Tenant) -> Iterator[MockProvider]:
    """It admits the group `staff` as members, each their own owner."""
    rule = SignInRule({"groups": "staff"}, tenant.name, owner_claim="email")
    with mock:
        operator.providers.set(Provider(mock.name, mock.issuer, AUDIENCE, [rule]))
        try:
            yield mock
        finally:
            with contextlib.suppress(NotFoundError):
                operator.providers.delete(mock.name)


@pytest.fixture
def provider(operator: Client, tenant: Tenant) -> Iterator[MockProvider]:
    with registered(operator, MockProvider(), tenant) as mock:
        yield mock
