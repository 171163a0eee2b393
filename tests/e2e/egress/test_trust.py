"""How the interception CA and the resolver get into guests, and what happens to them later."""

import json

import pytest

from harness import Fleet, wait_until
from harness.guest import Guest
from paddock import Client, Sandbox

INSTALLED_AT = "stat -c %y /etc/paddock/ca.crt"


def known_authority(fleet: Fleet) -> str:
    record = json.loads((fleet.host_dir() / "worker/peers/broker.json").read_text())
    return str(record["interceptionAuthority"])


def test_the_ca_comes_with_the_base_and_a_resume_changes_nothing(
    fleet: Fleet, guest: Guest, sandbox: Sandbox
) -> None:
    assert sandbox.run("cat /etc/paddock/ca.crt").stdout == known_authority(fleet)
    installed_at = sandbox.run(INSTALLED_AT, check=True).stdout
    assert guest.sandbox.run(INSTALLED_AT).stdout == installed_at
    sandbox.run("echo search a.test >>/etc/resolv.conf", user="root", check=True)
    edited = "nameserver 169.254.0.1\nsearch a.test\n"

    sandbox.pause()
    sandbox.resume()
    assert sandbox.run(f"{INSTALLED_AT}; cat /etc/resolv.conf").stdout == installed_at + edited
    sandbox.pause(disk_only=True)
    sandbox.resume()
    assert sandbox.run("cat /etc/resolv.conf $NODE_EXTRA_CA_CERTS").stdout == (
        edited + known_authority(fleet)
    )


@pytest.mark.full
def test_creates_outlast_an_outage_and_a_new_ca_replaces_the_old() -> None:
    with Fleet("--pool-size=0") as fleet, Client(fleet.up().url, fleet.api_key) as client:
        paused = Sandbox.create(client=client)
        paused.pause()
        first = known_authority(fleet)

        fleet.configure("host-worker", "broker.address: 127.0.0.1:1")
        fleet.restart("host-worker-1")
        fleet.kill("credential-broker")
        fleet.kill("egress-gateway-1")
        with Sandbox.create(client=client) as meanwhile:
            assert meanwhile.run("cat /etc/paddock/ca.crt").stdout == first

        fleet.sql("DELETE FROM interception_authority", name="broker")
        fleet.configure("host-worker", "pool.size: 0")
        fleet.restart("host-worker-1")
        wait_until(lambda: known_authority(fleet) != first, "the new CA")
        paused.resume()
        for sandbox in (paused, Sandbox.create(client=client)):
            bundle = sandbox.run("cat $SSL_CERT_FILE").stdout
            assert known_authority(fleet) in bundle and first not in bundle
