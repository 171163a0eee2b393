"""A fleet's services as Prometheus and a log collector see them."""

import json
import re
from typing import Any

from harness.api import Reply, curl
from harness.fleet import Fleet
from harness.waiting import wait_until

KINDS = (
    "api-gateway",
    "scheduler",
    "snapshot-store",
    "credential-broker",
    "governor",
    "template-builder",
    "tool-gateway",
    "host-worker",
    "egress-gateway",
)
SERVICES = (*KINDS[:-2], "host-worker-1", "egress-gateway-1")
SETTINGS = {"monitor.listen": "127.0.0.1:0", "log.format": "json", "log.calls": "all"}


def ask(fleet: Fleet, service: str, path: str) -> Reply:
    """On its monitoring port."""
    port = re.findall(r"serving metrics on port (\d+)", fleet.log(service))[-1]
    return curl(f"http://127.0.0.1:{port}{path}")


def metrics(fleet: Fleet, service: str) -> dict[str, float]:
    """By series, as in 'name{label="value"}'."""
    lines = ask(fleet, service, "/metrics").body.decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in samples}


def await_standby(fleet: Fleet, gateway: str) -> None:
    """Until a gateway holds as many keys and routes for an outage as there are."""
    counts = {
        "key": "api_keys WHERE root = '' AND revoke_time IS NULL"
        " AND coalesce(expire_time > now(), true)",
        "route": "sandboxes WHERE state = 'running'",
    }

    def is_whole() -> bool:
        held = metrics(fleet, gateway)
        return all(
            held.get(f'paddock_gateway_standby_answers{{kind="{kind}"}}')
            == int(fleet.sql(f"SELECT count(*) FROM {rows}"))
            for kind, rows in counts.items()
        )

    wait_until(is_whole, f"{gateway}'s standby")


class MonitoredFleet(Fleet):
    """Each service has a monitoring port, and logs every call in JSON."""

    def __init__(self, *options: str) -> None:
        super().__init__(*options)
        for kind in KINDS:
            self.tune(kind, {})

    def tune(self, kind: str, settings: dict[str, str]) -> None:
        self.configure(kind, json.dumps(SETTINGS | settings))

    def ask(self, service: str, path: str) -> Reply:
        return ask(self, service, path)

    def metrics(self, service: str) -> dict[str, float]:
        return metrics(self, service)

    def records(self, service: str, **wanted: str) -> list[Any]:
        """The whole lines of its log that have these members."""
        found = map(json.loads, self.log(service).split("\n")[:-1])
        return [record for record in found if wanted.items() <= record.items()]
