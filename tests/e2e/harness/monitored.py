"""A fleet's services as Prometheus and a log collector see them."""

import json
import re
from typing import Any

from harness.api import Reply, curl
from harness.fleet import Fleet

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


class MonitoredFleet(Fleet):
    """Each service has a monitoring port, and logs every call in JSON."""

    def __init__(self, *options: str) -> None:
        super().__init__(*options)
        for kind in KINDS:
            self.tune(kind, {})

    def tune(self, kind: str, settings: dict[str, str]) -> None:
        self.configure(kind, json.dumps(SETTINGS | settings))

    def ask(self, service: str, path: str) -> Reply:
        port = re.findall(r"serving metrics on port (\d+)", self.log(service))[-1]
        return curl(f"http://127.0.0.1:{port}{path}")

    def metrics(self, service: str) -> dict[str, float]:
        """By series, as in 'name{label="value"}'."""
        lines = self.ask(service, "/metrics").body.decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in samples}

    def records(self, service: str, **wanted: str) -> list[Any]:
        """The whole lines of its log that have these members."""
        found = map(json.loads, self.log(service).split("\n")[:-1])
        return [record for record in found if wanted.items() <= record.items()]
