from collections.abc import Iterator

import pytest

from harness.cluster import Cluster
from harness.world import World
from paddock import Client


@pytest.fixture(scope="package")
def cluster(world: World) -> Iterator[Cluster]:
    """Its first two hosts are there for every test. One that adds a host removes it again."""
    with Cluster(hosts=2, world=world) as made:
        yield made.up()


@pytest.fixture
def operator(cluster: Cluster) -> Iterator[Client]:
    with Client(cluster.fleet.url, cluster.fleet.api_key) as client:
        yield client
        for host in client.hosts.list():
            client.hosts.uncordon(host.id)
