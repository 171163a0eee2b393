"""In an outage of the scheduler, a gateway serves keys and sandboxes that it has never seen."""

from datetime import UTC, datetime

import pytest

from harness import wait_until
from harness.monitored import MonitoredFleet, await_standby
from harness.provider import MockProvider, registered
from harness.rpc import Rpc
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


def refusal(fleet: MonitoredFleet, key: str, sandbox_id: str) -> str:
    """Its code and its reason."""
    return Rpc(fleet.url, key).refusal("ListProcesses", sandbox_id=sandbox_id).partition(":")[0]


@pytest.mark.full
def test_no_key_gains_a_right_in_an_outage(own: MonitoredFleet) -> None:
    tenant = own.new_tenant("admin")
    operator, admin = (Client(own.url, key) for key in (own.api_key, tenant.api_key))
    with registered(operator, MockProvider(), tenant) as provider:
        token, unused_token = provider.token(), provider.token()
        user, unused_user = (Client(own.url, token).sign_in().secret for _ in range(2))
        bob = Client(own.url, provider.token(sub="bob", email="bob@acme.test")).sign_in().secret
        maker, sibling, unused_agent = (
            Client(own.url, user).keys.mint("").secret for _ in range(3)
        )
        reader, member = (
            admin.keys.create("", role=each).secret for each in ("read_only", "member")
        )
        sandbox = Sandbox.create(client=Client(own.url, maker), ephemeral=True)
        own.restart("api-gateway")
        brief = [admin.keys.create("", role="admin", lifetime=10), admin.keys.mint("", lifetime=10)]
        for key in (token, user, bob, maker, sibling):
            Client(own.url, key).identity()
        refusal(own, brief[1].secret, sandbox.id)
        await_standby(own, "api-gateway")
        own.kill("scheduler")
        try:
            end = brief[1].key.expire_time
            wait_until(lambda: end and datetime.now(UTC) > end, "the brief keys to expire")
            for key in (token, user, maker):
                assert run(own, key, sandbox.id) == "served\n"
            assert refusal(own, sibling, sandbox.id) == "PERMISSION_DENIED OUT_OF_SCOPE"
            assert refusal(own, reader, sandbox.id) == "PERMISSION_DENIED"
            for key in (bob, member):
                assert refusal(own, key, sandbox.id) == "PERMISSION_DENIED NOT_OWNER"
            for key in (unused_token, unused_user, unused_agent):
                assert refusal(own, key, sandbox.id) == "UNAVAILABLE"
            for each in brief:  # the gateway has forgotten one that expired before the outage
                assert refusal(own, each.secret, sandbox.id) in ("UNAUTHENTICATED", "UNAVAILABLE")
        finally:
            own.up()
    operator.tenants.delete(tenant.id)
