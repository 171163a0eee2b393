"""Whatever is killed, what was done has a record."""

import os
import random
import secrets
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Fleet, wait_until
from harness.api import Api
from harness.audit import recorded, verified_export
from harness.guest import Guest
from harness.processes import process_may_end
from harness.world import World

GATEWAY = "egress-gateway-1"
PROXY = "paddock-egress-proxy"


@pytest.fixture(autouse=True)
def whole_again(fleet: Fleet) -> Iterator[None]:
    yield
    fleet.up()


def kill_proxies(fleet: Fleet) -> None:
    for proxy in fleet.processes(PROXY):
        with process_may_end():
            os.kill(proxy.pid, signal.SIGKILL)


def test_calls_and_traffic_outlast_their_gateways_while_the_governor_is_down(
    guest: Guest, world: World, fleet: Fleet, tmp_path: Path
) -> None:
    word, client = secrets.token_hex(8), guest.client
    guest.reset()
    guest.allow("a.test", "a.test:5432")
    fleet.kill("governor")
    guest.sandbox.run(["true", word])
    assert guest.connect("a.test", 5432).echoes()
    guest.sandbox.start(["curl", "--silent", "--no-buffer", "http://a.test/events"], detach=True)
    wait_until(lambda: world.a.requests, "the request that does not end")
    assert guest.reaches(f"http://a.test/{word}")
    assert guest.reaches("http://a.test/"), "by now the proxy is done with the request before"
    fleet.kill(GATEWAY)
    fleet.kill("api-gateway")
    fleet.up()

    recorded(client, {"path": f"/{word}", "status": 200, "count": 1}, outcome="allowed")
    for having in ({"path": "/events", "method": "GET"}, {"port": 5432}):
        recorded(client, {"host": "a.test", **having}, kinds="egress")
    recorded(client, {"argv": ("true", word)}, outcome="ok")
    assert sum(word in each.argv for each in client.audit.list(outcome="ok")) == 1
    verified_export(guest.tenant.cli, tmp_path / "log")


def test_traffic_that_a_proxy_dies_with_is_unknown(
    guest: Guest, world: World, fleet: Fleet
) -> None:
    guest.reset()
    guest.allow(world.b.address)
    wait_until(lambda: guest.reaches(f"http://{world.b.address}/"), "traffic")
    assert guest.connect(world.b.address, 7000).echoes()
    assert guest.connect(world.b.address, 7000, udp=True).echoes()
    kill_proxies(fleet)
    for protocol in ("tcp", "udp"):
        recorded(guest.client, {"host": world.b.address}, action=protocol, outcome="unknown")


@pytest.mark.full
def test_a_call_that_its_gateway_dies_with_is_recorded_as_begun(guest: Guest, fleet: Fleet) -> None:
    name, broker = f"LOST_{secrets.token_hex(4)}", fleet.pid("credential-broker")
    spool = fleet.state_dir / "audit-spool"
    fleet.kill("governor")
    os.kill(broker, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            pool.submit(Api(fleet.url, guest.tenant.api_key).call, "DeleteSecret", secret=name)
            gateway = next(each.pid for each in fleet.processes("paddock-api-gateway"))
            wait_until(
                lambda: any(name.encode() in f.read_bytes() for f in spool.glob("*/*")), name
            )
            os.kill(gateway, signal.SIGKILL)
    finally:
        os.kill(broker, signal.SIGCONT)
    fleet.up()
    recorded(guest.client, {"secret": name}, action="DeleteSecret", outcome="begun")


@pytest.mark.full
def test_every_request_that_a_mock_received_has_a_record(
    guest: Guest, world: World, fleet: Fleet, tmp_path: Path
) -> None:
    guest.reset()
    guest.allow("a.test")
    run, done = secrets.token_hex(4), threading.Event()

    def keep_requesting() -> None:
        while not done.is_set():
            guest.reaches(f"http://a.test/{run}/{secrets.token_hex(8)}", method="POST", body="x")

    def await_traffic() -> None:
        enough = len(world.a.requests) + 5
        wait_until(lambda: requesting.done() or len(world.a.requests) >= enough, "requests", 120)

    with ThreadPoolExecutor() as pool:
        requesting = pool.submit(keep_requesting)
        try:
            for victim in random.Random(9).sample([PROXY, GATEWAY, "governor"] * 4, 12):
                await_traffic()
                if victim == PROXY:
                    kill_proxies(fleet)
                else:
                    fleet.restart(victim)
        finally:
            done.set()
        requesting.result()

    def paths() -> Counter[str]:
        records = guest.sandbox.audit_log(kinds="egress")
        return Counter(e.egress.path for e in records if e.egress and e.outcome != "denied")

    received = {each.path for each in world.a.requests}
    wait_until(lambda: received <= paths().keys(), "a record of every request", timeout=120)
    logged = paths()
    print(f"{len(received)} requests, {sum(logged[each] > 1 for each in received)} logged twice")
    verified_export(guest.tenant.cli, tmp_path / "log")
