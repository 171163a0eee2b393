"""Tokens, certificates and their renewal, and removal."""

import os
import re
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Cli, wait_until
from harness.cluster import Cluster, Host
from paddock import Client, Sandbox, SandboxState

PORTS = {"host-worker": 8718, "egress-gateway": 8719}


def enrol(folder: Path, token: str, *options: str) -> subprocess.CompletedProcess[str]:
    """Joins with no service started."""
    arguments = ("host", "join", "--no-start", f"--state-dir={folder}", *options, "-")
    return Cli()(*arguments, stdin=token, check=False)


def credential(host: Host, service: str) -> Path:
    return host.state_dir / f"join/{service}/credential.pem"


def stored_certificate(host: Host, service: str) -> bytes:
    first, end, _ = credential(host, service).read_text().partition("-----END CERTIFICATE-----")
    return ssl.PEM_cert_to_DER_cert(first + end)


def tls_as(host: Host) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=host.state_dir / "join/ca.crt")
    context.load_cert_chain(credential(host, "host-worker"))
    context.set_alpn_protocols(["h2"])
    return context


def served_certificate(host: Host, service: str) -> bytes | None:
    name = f"{host.id}.{service}.paddock.internal"
    with (
        socket.create_connection((host.address, PORTS[service])) as plain,
        tls_as(host).wrap_socket(plain, server_hostname=name) as connection,
    ):
        return connection.getpeercert(binary_form=True)


def make_renewal_due(host: Host, service: str) -> None:
    """With the time that some archives give a file, and that gRPC cannot cope with."""
    os.utime(credential(host, service), (0, 0))


def host_ids(client: Client) -> set[str]:
    return {host.id for host in client.hosts.list()}


def test_joined_hosts_are_ready_and_hold_only_their_own_keys(
    cluster: Cluster, operator: Client
) -> None:
    host = cluster.hosts[0]
    assert host.id in host_ids(operator)
    assert "Certified until: 2" in cluster.fleet.cli("host", "show", host.id).stdout
    names = [service["name"] for service in host.status()["services"]]
    assert names == ["host-helper-1", "egress-gateway-1", "host-worker-1"]
    assert "PADDOCK_URL" in host.cli.fails("env")

    folders = [host.state_dir / name for name in ("join", "services", "secrets")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    with_keys = {path for path in files if "PRIVATE KEY" in path.read_text()}
    assert with_keys == {credential(host, service) for service in PORTS}
    assert {path.stat().st_mode & 0o777 for path in with_keys} == {0o600}
    # Again, as a start-up script would, with no token.
    assert host.launcher("host", "join").stdout == f"{host.id}\n"


@pytest.mark.concurrent
def test_a_token_admits_as_many_as_it_says_however_many_race(
    cluster: Cluster, tmp_path: Path
) -> None:
    token = cluster.fleet.cli("host", "create-token", "--uses=2").stdout
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda n: enrol(tmp_path / str(n), token), range(4)))
    admitted = [result.stdout.strip() for result in results if result.returncode == 0]
    assert len(set(admitted)) == 2
    assert sum("used up" in result.stderr for result in results) == 2
    for host_id in admitted:
        cluster.fleet.cli("host", "remove", host_id)


def test_a_refused_join_names_the_cause_and_does_not_spend_the_token(
    cluster: Cluster, tmp_path: Path
) -> None:
    cli = cluster.fleet.cli
    made = cli.json("host create-token")
    token = made["secret"]
    assert "has or has had a host node-1" in enrol(tmp_path, token, "--name=node-1").stderr
    assert "kept for" in enrol(tmp_path, token, "--name=host-3").stderr
    assert "no name for a host" in enrol(tmp_path, token, "--name=a.b").stderr
    assert "copied whole" in enrol(tmp_path, token[:-9]).stderr
    assert "a fleet of its own" in enrol(cluster.fleet.state_dir, token).stderr
    assert made["token"] in cli.json("host list-tokens")["tokens"]

    cli("host", "revoke-token", made["token"]["id"])
    assert "revoked" in enrol(tmp_path, token).stderr
    assert (
        "has expired"
        in enrol(tmp_path, cli("host", "create-token", "--lifetime=1ms").stdout).stderr
    )
    assert not list(tmp_path.iterdir())
    assert "365 days" in cli.fails("host", "create-token", "--lifetime=366d")


def test_a_heartbeat_in_another_hosts_name_is_dropped(cluster: Cluster, operator: Client) -> None:
    """As when one machine's settings are copied to another."""
    donor, copier = cluster.hosts[0], cluster.add_host()
    token = cluster.fleet.cli.json("host create-token")["secret"]
    copier.launcher(*copier.join_arguments(token, "--no-start"))
    theirs = (donor.state_dir / "join/host-worker.yaml").read_text()
    copier.configure("host-worker", re.findall(r"nats\.pass: .*", theirs)[0])
    copier.up()
    refusal = f"its pass is not that of host {copier.id}"
    wait_until(lambda: refusal in cluster.fleet.log("scheduler"), "the scheduler's refusal")
    assert copier.id not in host_ids(operator)
    copier.down()


def test_the_shared_login_of_nats_reads_nothing_and_sends_only_heartbeats(cluster: Cluster) -> None:
    host, other = cluster.hosts[:2]
    settings = (host.state_dir / "join/host-worker.yaml").read_text()
    ((address, port),) = re.findall(r"tls://([\d.]+):(\d+)", settings)

    def answer(command: str) -> bytes:
        with socket.create_connection((address, int(port))) as plain:
            assert plain.makefile("rb").readline().startswith(b"INFO")
            with tls_as(host).wrap_socket(plain, server_hostname="nats.paddock.internal") as secure:
                secure.sendall(f'CONNECT {{"verbose":false}}\r\n{command}\r\nPING\r\n'.encode())
                return secure.makefile("rb").readline()

    assert answer(f"PUB paddock.host.{host.id}.joined 0\r\n").startswith(b"PONG")
    for command in (
        f"SUB paddock.host.{other.id}.joined 1",
        "SUB paddock.host.*.joined queue 1",
        "SUB > 1",
        f"PUB paddock.host.{other.id}.heartbeat 0\r\n",
        "PUB $JS.API.STREAM.LIST 0\r\n",
    ):
        assert answer(command).startswith(b"-ERR 'Permissions Violation"), command


def test_a_service_renews_its_certificate_and_serves_the_new_one(cluster: Cluster) -> None:
    host = cluster.hosts[1]
    old = {service: served_certificate(host, service) for service in PORTS}
    for service in PORTS:
        make_renewal_due(host, service)

    def is_renewed(service: str) -> bool:
        return (
            old[service] != served_certificate(host, service) == stored_certificate(host, service)
        )

    wait_until(lambda: all(map(is_renewed, PORTS)), "both to serve new certificates")


def test_a_removed_host_can_neither_renew_nor_come_back(
    cluster: Cluster, operator: Client, tmp_path: Path
) -> None:
    host = cluster.add_host().join()
    operator.hosts.remove(host.id)
    make_renewal_due(host, "host-worker")
    wait_until(lambda: "has been removed" in host.log("host-worker-1"), "a refused renewal")
    assert host.id not in host_ids(operator)
    token = cluster.fleet.cli("host", "create-token").stdout
    assert "has had a host" in enrol(tmp_path, token, f"--name={host.id}").stderr
    assert "was not found" in cluster.fleet.cli.fails("host", "remove", host.id)
    host.down()


def test_a_host_with_a_certificate_of_its_own_must_be_stopped_first(cli: Cli) -> None:
    assert "stop its worker first" in cli.fails("host", "remove", "host-1")


@pytest.mark.full
def test_forcing_a_removal_ends_the_hosts_vms(cluster: Cluster, operator: Client) -> None:
    for other in operator.hosts.list():
        operator.hosts.cordon(other.id)
    host = cluster.add_host().join()
    with Sandbox.create(ephemeral=True, client=operator) as sandbox:
        assert "still has 1 sandbox; drain it" in cluster.fleet.cli.fails("host", "remove", host.id)
        operator.hosts.remove(host.id, force=True)
        assert sandbox.info().state == SandboxState.FAILED
        # That it stops them shows that its heartbeats still arrive.
        wait_until(lambda: not host.vmm_pids(), "its VM to end")
        assert host.id not in host_ids(operator)
    host.down()


@pytest.mark.full
def test_a_host_outlives_its_first_certificates_and_every_connection() -> None:
    with Cluster(hosts=1) as cluster:
        fleet, host = cluster.fleet, cluster.hosts[0]
        fleet.configure("scheduler", "join.certificate_lifetime: 90s")
        cluster.up()
        end_of_first = time.time() + 91
        wait_until(lambda: time.time() > end_of_first, "the first certificates to run out")
        for name in ("nats", "scheduler", "api-gateway", "snapshot-store", "credential-broker"):
            fleet.kill(name)
        fleet.up()
        since = time.time()
        with Client(fleet.url, fleet.api_key) as client:
            wait_until(
                lambda: next(client.hosts.list()).heartbeat_time.timestamp() > since, "a heartbeat"
            )
            with Sandbox.create(client=client) as sandbox:
                sandbox.set_policy(allow="a.test")
                sandbox.snapshot()
                assert sandbox.run("echo here").stdout == "here\n"
        assert host.log("host-worker-1").count("renewed the certificate") >= 2
