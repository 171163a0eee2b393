"""In an outage of the scheduler, a gateway serves keys and sandboxes that it has never seen."""

import pytest

from harness.monitored import MonitoredFleet, await_standby
from paddock import Client, NotFoundError, Sandbox, UnavailableError


def run(fleet: MonitoredFleet, key: str, sandbox_id: str) -> str:
    with Client(fleet.url, key) as client:
        return Sandbox(sandbox_id, client=client).run("echo served").stdout


def test_a_new_gateway_serves_those_who_may(own: MonitoredFleet, resident: str) -> None:
    unused, stranger = own.new_key("default"), own.new_key(own.new_tenant().name)
    revoked = own.cli.json("key create", "--role", "member")
    own.restart("api-gateway")
    await_standby(own, "api-gateway")
    own.cli("key", "revoke", revoked["key"]["id"])
    await_standby(own, "api-gateway")
    own.kill("scheduler")
    try:
        assert run(own, unused, resident) == "served\n"
        with pytest.raises(NotFoundError):
            run(own, stranger, resident)
        refused = Client(own.url, revoked["secret"], retry_for=0)
        with refused, pytest.raises(UnavailableError, match="cannot reach the scheduler"):
            Sandbox(resident, client=refused).run("true")
    finally:
        own.up()
