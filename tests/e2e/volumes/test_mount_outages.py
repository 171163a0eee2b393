"""Mounts while services die, on a fleet of their own."""

import hashlib
import random
from collections.abc import Iterator

import pytest

from harness import Fleet, wait_until
from harness.hosts import lose_host
from harness.logger import log, start_logger
from paddock import Client, Sandbox, UnavailableError

pytestmark = pytest.mark.full

# Each step fails, or shows in the result, if it is done twice or not at all.
WORKER = r"""
chdir "/data"; $n = 0;
until (-e "/dev/shm/stop") {
    $n++;
    mkdir "new" and rename "new", "old" and rmdir "old" or die $!;
    open(F, ">>", "count") and print F "$n\n" and close F or die $!;
}
print $n;
"""


@pytest.fixture(scope="module")
def own_fleet() -> Iterator[Fleet]:
    with Fleet("--hosts=2", "--pool-size=0") as fleet:
        yield fleet


@pytest.fixture
def client(own_fleet: Fleet) -> Iterator[Client]:
    client = Client(own_fleet.up().url, own_fleet.api_key, retry_for=120)
    yield client
    for info in client.sandboxes.list():
        Sandbox(info.id, client=client).delete()


def mounting(client: Client, volume: str) -> Sandbox:
    return Sandbox.create(volumes={"/data": volume}, ephemeral=True, client=client)


def test_each_change_is_made_once_through_restarts(own_fleet: Fleet, client: Client) -> None:
    volume = client.volumes.create("restarts")
    sandbox = mounting(client, volume.name)
    sandbox.files.write("/data/count", "")
    sandbox.start(["perl", "-e", WORKER], tag="worker", detach=True)

    def await_progress() -> None:
        before = volume.stat("/count").size
        wait_until(lambda: volume.stat("/count").size > before + 10, "the work to go on")

    worker = sandbox.info().host_id.replace("host-", "host-worker-")
    for service in (worker, "snapshot-store", "scheduler", worker, "snapshot-store"):
        await_progress()
        own_fleet.restart(service)
    for interruption in (sandbox.snapshot, lambda: (sandbox.pause(), sandbox.resume())):
        await_progress()
        interruption()
    await_progress()
    sandbox.files.write("/dev/shm/stop", "")
    last = int(sandbox.attach("worker").wait(check=True).stdout)
    assert volume.read_text("/count").split() == [str(n) for n in range(1, last + 1)]


def test_a_pause_fails_rather_than_lose_a_write(own_fleet: Fleet, client: Client) -> None:
    volume = client.volumes.create("outage")
    sandbox = mounting(client, volume.name)
    start_logger(sandbox, "/data/log")
    assert log(sandbox, "before") == "ok"
    own_fleet.kill("snapshot-store")
    assert log(sandbox, "during") == "ok"
    impatient = Sandbox(sandbox.id, client=Client(own_fleet.url, own_fleet.api_key, retry_for=0))
    with pytest.raises(UnavailableError, match="written to its volumes"):
        impatient.pause()
    assert sandbox.run("stat /data/log", timeout=1).status.timed_out
    assert log(sandbox, "after") == "ok"

    own_fleet.up()
    sandbox.pause()
    assert volume.read_text("/log") == "before\nduring\nafter\n"


def test_closed_files_outlive_a_host_that_dies_at_work(own_fleet: Fleet, client: Client) -> None:
    """The last of this file, because the fleet then has one host."""
    volume = client.volumes.create("survivor")
    writer = mounting(client, volume.name)
    content = random.Random(4).randbytes(8 * 2**20)
    writer.files.write("/data/blob", content)
    writer.start("cat /dev/urandom >/data/cut", detach=True)
    lost = writer.info().host_id
    lose_host(own_fleet, lost)

    wait_until(lambda: not all(host.ready for host in client.hosts.list()), "the host to be missed")
    reader = mounting(client, volume.name)
    assert reader.info().host_id != lost
    summed = reader.run("sha256sum /data/blob", check=True).stdout
    assert summed.split()[0] == hashlib.sha256(content).hexdigest()
