"""Each alert fires on its trouble, and none on a healthy fleet."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.cli import ROOT
from harness.tools import tool

RULES = ROOT / "deploy/prometheus/alerts.yml"
MINUTES = 200
STARTS = 'paddock_call_duration_seconds_bucket{method="StartSandbox",le="%s"}'

# A series' first value, and its step each minute.
HEALTHY = {
    "up": "1+0",
    "paddock_build_info": "1+0",
    "process_start_time_seconds": "5+0",
    "process_open_fds": "100+0",
    "process_max_fds": "1000+0",
    "paddock_dependency_up": "1+0",
    "paddock_chore_failing": "0+0",
    "paddock_certificate_expiry_timestamp_seconds": "2000000+0",
    'paddock_calls_total{code="ok"}': "0+100",
    'paddock_calls_total{code="not_found"}': "0+100",
    'paddock_calls_total{code="internal"}': "0+1",
    'paddock_fleet_hosts{host_state="ready"}': "3+0",
    'paddock_fleet_hosts{host_state="silent"}': "0+0",
    'paddock_fleet_memory_bytes{host_state="ready"}': "100+0",
    'paddock_fleet_memory_used_bytes{host_state="ready"}': "80+0",
    'paddock_sandbox_events_total{type="failed"}': "3+0",
    'paddock_sandbox_events_total{type="started"}': "0+50",
    STARTS % "10": "0+95",
    STARTS % "60": "0+100",
    STARTS % "+Inf": "0+100",
    "paddock_fleet_unsent_events": "20+0",
    "paddock_host_egress_connected": "1+0",
    'paddock_egress_log_dropped_total{cause="capacity"}': "4+0",
    'paddock_egress_log_dropped_total{cause="rate"}': "0+9",
    "paddock_spool_bytes": "90000+0",
    'paddock_spool_faults_total{fault="disk"}': "2+0",
    "paddock_audit_damage_total": "1+0",
    "paddock_host_disk_bytes": "100+0",
    "paddock_host_disk_free_bytes": "20+0",
    'paddock_storage_requests_total{operation="get",outcome="ok"}': "0+1000",
    'paddock_storage_requests_total{operation="put",outcome="ok"}': "0+10",
    'paddock_storage_requests_total{operation="put",outcome="failed"}': "2+0",
    "paddock_store_collection_failing": "0+0",
}

TROUBLES = {
    "PaddockServiceDown": ("up", "0+0"),
    "PaddockServiceRestarting": ("process_start_time_seconds", "5+60"),
    "PaddockDependencyDown": ("paddock_dependency_up", "0+0"),
    "PaddockCallsFailing": ('paddock_calls_total{code="internal"}', "0+20"),
    "PaddockChoreFailing": ("paddock_chore_failing", "1+0"),
    "PaddockCertificateExpiring": ("paddock_certificate_expiry_timestamp_seconds", "500000+0"),
    "PaddockDescriptorsLow": ("process_open_fds", "900+0"),
    "PaddockNoHostReady": ('paddock_fleet_hosts{host_state="ready"}', "0+0"),
    "PaddockHostSilent": ('paddock_fleet_hosts{host_state="silent"}', "1+0"),
    "PaddockFleetNearlyFull": ('paddock_fleet_memory_used_bytes{host_state="ready"}', "95+0"),
    "PaddockSandboxesFailing": ('paddock_sandbox_events_total{type="failed"}', "0+1"),
    "PaddockStartsSlow": (STARTS % "10", "0+50"),
    "PaddockEventsHeldUp": ("paddock_fleet_unsent_events", "0+100"),
    "PaddockEgressGatewayAway": ("paddock_host_egress_connected", "0+0"),
    "PaddockEgressLogIncomplete": ('paddock_egress_log_dropped_total{cause="capacity"}', "0+1"),
    "PaddockAuditHeldUp": ("paddock_spool_bytes", "9000000+0"),
    "PaddockAuditAtRisk": ('paddock_spool_faults_total{fault="disk"}', "0+1"),
    "PaddockAuditDamaged": ("paddock_audit_damage_total", "0+1"),
    "PaddockHostDiskLow": ("paddock_host_disk_free_bytes", "5+0"),
    "PaddockStorageFailing": (
        'paddock_storage_requests_total{operation="put",outcome="failed"}',
        "0+5",
    ),
    "PaddockCollectionFailing": ("paddock_store_collection_failing", "1+0"),
    "PaddockDataDamaged": ('paddock_calls_total{code="data_loss"}', "_x190 1+0"),
}


def as_scraped(series: str) -> str:
    name, _, labels = series.rstrip("}").partition("{")
    return f'{name}{{job="paddock",instance="a",{labels}}}'


def scenario(series: dict[str, str], firing: list[str]) -> dict[str, object]:
    return {
        "interval": "1m",
        "input_series": [
            {"series": as_scraped(name), "values": f"{values}x{MINUTES}"}
            for name, values in series.items()
        ],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": [
                    {"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing
                ],
            }
        ],
    }


@pytest.mark.full
@pytest.mark.tool("prometheus")
def test_each_alert_fires_alone_on_its_trouble(tmp_path: Path) -> None:
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(TROUBLES)
    tests = [scenario(HEALTHY, [])]
    tests += [scenario(HEALTHY | dict([change]), [name]) for name, change in TROUBLES.items()]
    cases = tmp_path / "cases.yml"
    cases.write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": tests})
    )
    promtool = tool("prometheus", "promtool")
    subprocess.run([promtool, "check", "rules", "--lint-fatal", RULES], check=True)
    subprocess.run([promtool, "test", "rules", cases], check=True)
