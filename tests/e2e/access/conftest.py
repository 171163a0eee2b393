from collections.abc import Iterator

import httpx
import pytest

from access.belongings import Belongings
from access.calls import Caller
from harness import Fleet, Tenant
from harness.envd import http_client
from harness.world import World


@pytest.fixture(scope="package")
def made(fleet: Fleet, world: World) -> Iterator[Belongings]:
    belongings = Belongings(fleet, world)
    yield belongings
    fleet.cli("tenant", "delete", belongings.tenant.id)


@pytest.fixture
def theirs(made: Belongings) -> Iterator[Belongings]:
    """Whatever a test is told, it must leave these as they were."""
    before = made.state()
    yield made
    assert made.state() == before


@pytest.fixture(params=["grpc", "connect"])
def call(fleet: Fleet, request: pytest.FixtureRequest) -> Iterator[Caller]:
    caller = Caller(fleet.url, request.param)
    yield caller
    caller.close()


@pytest.fixture(scope="package")
def http(fleet: Fleet) -> Iterator[httpx.Client]:
    with http_client() as client:
        yield client


@pytest.fixture(scope="package")
def reader(fleet: Fleet, made: Belongings) -> str:
    """A read-only key of the same tenant and owner."""
    return fleet.new_key(made.tenant.id, "read-only", "ada")


@pytest.fixture(scope="package")
def stranger(fleet: Fleet) -> Iterator[Tenant]:
    """Another tenant's admin, with an owner of the same name."""
    with fleet.temporary_tenant("admin", "ada") as tenant:
        yield tenant


@pytest.fixture(scope="package")
def neighbours(fleet: Fleet, made: Belongings) -> list[tuple[str, str]]:
    """Roles and keys of the same tenant, with another owner or none."""
    holders = (("member", "bob"), ("member", ""), ("approver", "bob"))
    return [(role, fleet.new_key(made.tenant.id, role, owner)) for role, owner in holders]
