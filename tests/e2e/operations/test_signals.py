"""Metrics, probes and logs of a running fleet."""

import json
import re
import signal
import subprocess
import time

import pytest

from harness import wait_until
from harness.api import Api, curl
from harness.cli import ROOT
from harness.monitored import SERVICES, MonitoredFleet
from harness.tools import tool
from paddock import Client, NotFoundError, UnavailableError

METRIC = re.compile(r"\b(?:paddock|process)_[a-z_]+")


def test_every_service_is_alive_and_becomes_ready(own: MonitoredFleet) -> None:
    for service in SERVICES:
        assert own.ask(service, "/healthz").body == b"ok\n"
        wait_until(lambda name=service: own.ask(name, "/readyz").status == 200, service)
        assert own.ask(service, "/other").status == 404
        assert own.records(service, level="info"), "its log is in JSON, line for line"
    assert curl(f"{own.url}/readyz").body == b"ok\n"
    assert b"paddock_" not in curl(f"{own.url}/metrics").body


def test_metrics_follow_what_the_fleet_does(own: MonitoredFleet, resident: str) -> None:
    missed = 'paddock_calls_total{method="GetSandbox",code="not_found"}'
    before = own.metrics("api-gateway").get(missed, 0)
    assert Api(own.url, own.api_key).call("GetSandbox", sandboxId="absent").status == 404
    gateway = own.metrics("api-gateway")
    assert gateway[missed] == before + 1
    assert (
        gateway['paddock_certificate_expiry_timestamp_seconds{certificate="public"}'] > time.time()
    )
    assert own.metrics("host-worker-1")["paddock_host_sandboxes"] == 1

    expected = {
        'paddock_fleet_hosts{host_state="ready"}': 1,
        'paddock_fleet_hosts{host_state="silent"}': 0,
        'paddock_fleet_sandboxes{host_state="ready"}': 1,
        'paddock_fleet_memory_used_bytes{host_state="ready"}': 512 * 2**20,
        'paddock_sandbox_events_total{type="failed"}': 0,
        'paddock_dependency_up{dependency="nats"}': 1,
    }
    wait_until(lambda: expected.items() <= own.metrics("scheduler").items(), "the census")
    offered = own.metrics("scheduler")['paddock_fleet_memory_bytes{host_state="ready"}']
    assert offered == int(own.cli.json("host list")["hosts"][0]["totalMemoryMib"]) * 2**20


def test_the_alerts_name_real_metrics_and_the_manual_names_all(
    own: MonitoredFleet, resident: str
) -> None:
    own.cli("sandbox", "exec", resident, "--", "getent", "hosts", "denied.test", check=False)
    denied = 'paddock_egress_verdicts_total{verdict="denied"}'
    wait_until(lambda: own.metrics("egress-gateway-1").get(denied), "the denial")

    served: set[str] = set()
    for service in SERVICES:
        served |= set(METRIC.findall(own.ask(service, "/metrics").body.decode()))
    assert set(METRIC.findall((ROOT / "deploy/prometheus/alerts.yml").read_text())) <= served
    documented = set(METRIC.findall((ROOT / "docs/observability.md").read_text()))
    assert {re.sub("_(bucket|sum|count)$", "", name) for name in served} <= documented


@pytest.mark.full
@pytest.mark.tool("prometheus")
def test_prometheus_takes_the_metrics(own: MonitoredFleet, resident: str) -> None:
    for service in SERVICES:
        text = own.ask(service, "/metrics").body
        assert b"paddock_build_info" in text
        subprocess.run([tool("prometheus", "promtool"), "check", "metrics"], input=text, check=True)


def methods_logged(fleet: MonitoredFleet, service: str, request_id: str) -> set[str]:
    return {
        each["method"] for each in fleet.records(service, message="call", request_id=request_id)
    }


def test_one_request_id_is_in_the_log_of_each_service_that_worked_for_it(
    own: MonitoredFleet, resident: str
) -> None:
    api = Api(own.url, own.api_key)
    reply = api.call("CreateSnapshot", "--header", "X-Request-Id: mine.1", sandboxId=resident)
    assert (reply.status, reply.headers["x-request-id"]) == (200, ["mine.1"])
    for service, method in {
        "api-gateway": "CreateSnapshot",
        "scheduler": "CreateSnapshot",
        "host-worker-1": "TakeSnapshot",
        "snapshot-store": "WriteSnapshot",
    }.items():
        wait_until(lambda s=service, m=method: m in methods_logged(own, s, "mine.1"), service)
    (audit,) = own.records("api-gateway", message="audit", request_id="mine.1")
    assert (audit["status"], audit["sandbox"]) == ("ok", resident)


def test_the_gateway_makes_an_id_unless_it_is_given_a_plain_one(own: MonitoredFleet) -> None:
    ids = set()
    for given in ("X-Other: a", 'X-Request-Id: a","level":"b', f"X-Request-Id: {'a' * 65}"):
        reply = curl(f"{own.url}/v2/sandboxes", "-H", f"X-API-Key: {own.api_key}", "-H", given)
        (made,) = reply.headers["x-request-id"]
        assert re.fullmatch("[a-z0-9]{20}", made)
        wait_until(
            lambda i=made: "ListSandboxes" in methods_logged(own, "scheduler", i), "the line"
        )
        ids.add(made)
    assert len(ids) == 3


def test_the_errors_of_the_cli_and_the_sdk_lead_to_their_lines(own: MonitoredFleet) -> None:
    shown = json.loads(own.cli.fails("sandbox", "show", "--json", "absent"))["error"]["requestId"]
    with Client(own.url, own.api_key) as client, pytest.raises(NotFoundError) as raised:
        client.volumes.get("absent")
    wait_until(lambda: "GetSandbox" in methods_logged(own, "api-gateway", shown), "the CLI's line")
    wait_until(lambda: methods_logged(own, "api-gateway", raised.value.request_id), "the SDK's")


@pytest.mark.full
def test_a_fault_of_the_fleet_names_its_request(own: MonitoredFleet) -> None:
    own.kill("credential-broker")
    try:
        messages = [own.cli.fails("secret", "list")]
        with (
            Client(own.url, own.api_key, retry_for=0) as client,
            pytest.raises(UnavailableError) as raised,
        ):
            list(client.secrets.list())
    finally:
        own.up()
    for message in (*messages, str(raised.value)):
        (shown,) = re.findall(r"\(request (\w+)\)$", message)
        assert own.records("api-gateway", request_id=shown, status="unavailable")


@pytest.mark.full
def test_readiness_follows_postgres_and_the_gateway_stays_ready(own: MonitoredFleet) -> None:
    stateful = SERVICES[1:-2]
    own.kill("postgres", signal.SIGINT)
    try:
        for service in stateful:
            wait_until(lambda name=service: own.ask(name, "/readyz").status == 503, service)
            assert own.ask(service, "/readyz").body == b"cannot reach postgres\n"
            assert own.ask(service, "/healthz").status == 200
            assert own.metrics(service)['paddock_dependency_up{dependency="postgres"}'] == 0
        assert own.ask("api-gateway", "/readyz").status == 200
    finally:
        own.up()
    for service in stateful:
        wait_until(lambda name=service: own.ask(name, "/readyz").status == 200, service)
