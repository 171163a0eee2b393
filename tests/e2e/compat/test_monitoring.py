"""E2B's metrics, through its unchanged SDK, and its logs, as its CLI reads them."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest
from e2b import Sandbox, SandboxException, SandboxNotFoundException

import paddock
from harness import Cli, Fleet, Tenant, wait_until
from harness.envd import control_plane

MIB = 1 << 20
SECOND = timedelta(seconds=1)
OUTPUT = ['a "quoted" {line}', "the last line"]


def fetch(path: str, **query: Any) -> Any:
    return control_plane().get(path, params=query).raise_for_status().json()


def entries(sandbox_id: str, **query: Any) -> Any:
    return fetch(f"/v2/sandboxes/{sandbox_id}/logs", **query)["logs"]


def milliseconds(entry: Any) -> int:
    since = datetime.fromisoformat(entry["timestamp"]) - datetime.fromtimestamp(0, UTC)
    return since // timedelta(milliseconds=1)


@pytest.fixture(scope="module")
def sandbox(fleet: Fleet) -> Iterator[Sandbox]:
    """It has a sample, and its log has its creation, OUTPUT and a failed command."""
    with Sandbox.create(timeout=3600) as created:
        command = ["/bin/sh", "-c", 'printf "%s\\n" "$@"; exit 3', "print", *OUTPUT]
        paddock.Sandbox(created.sandbox_id).start(command, detach=True)

        def is_logged() -> bool:
            log = entries(created.sandbox_id)
            events = {entry["fields"]["event"] for entry in log}
            return events >= {"created", "exited"} and OUTPUT[-1] in [e["message"] for e in log]

        wait_until(is_logged, "the command in the log")
        wait_until(created.get_metrics, "a first sample")
        yield created


def test_metrics_describe_the_sandbox(sandbox: Sandbox) -> None:
    sample = sandbox.get_metrics()[0]
    assert sample.cpu_count == 1 and 0 <= sample.cpu_used_pct <= 100
    assert 0 < sample.mem_used < 400 * MIB < sample.mem_total <= 512 * MIB
    assert 0 < sample.mem_cache < sample.mem_total
    assert 0 < sample.disk_used < 9 * 1024 * MIB < sample.disk_total <= 10 * 1024 * MIB
    assert abs(sample.timestamp - sandbox.get_info().started_at) < timedelta(hours=1)


def test_metrics_obey_their_bounds(sandbox: Sandbox) -> None:
    first = sandbox.get_metrics()[0]
    assert sandbox.get_metrics(start=first.timestamp, end=first.timestamp)[0] == first
    assert sandbox.get_metrics(end=first.timestamp - SECOND) == []
    assert first not in sandbox.get_metrics(start=first.timestamp + SECOND)
    with pytest.raises(SandboxException, match=r"400: .*start.* after end"):
        sandbox.get_metrics(start=first.timestamp + SECOND, end=first.timestamp)


def test_the_latest_samples_come_together(sandbox: Sandbox) -> None:
    latest = fetch("/sandboxes/metrics", sandbox_ids=f"absent,{sandbox.sandbox_id}")["sandboxes"]
    assert list(latest) == [sandbox.sandbox_id]
    assert latest[sandbox.sandbox_id] in fetch(f"/sandboxes/{sandbox.sandbox_id}/metrics")


def test_each_line_of_the_log_is_json(sandbox: Sandbox) -> None:
    path = f"/sandboxes/{sandbox.sandbox_id}/logs"
    log = fetch(path)
    lines = [json.loads(each["line"]) for each in log["logs"]]
    assert [line["message"] for line in lines if line["logger"] == "output"] == OUTPUT
    assert [line["message"] for line in lines] == [each["message"] for each in log["logEntries"]]
    assert ("lifecycle", "info", "created") in [
        (e["logger"], e["level"], e["event"]) for e in lines
    ]

    last = log["logs"][-1]
    assert last in fetch(path, start=milliseconds(last))["logs"]
    later = fetch(path, start=milliseconds(last) + 1)["logs"]
    assert not any(each in log["logs"] for each in later)


def test_the_log_is_filtered_and_turned(sandbox: Sandbox) -> None:
    def output(**query: Any) -> list[str]:
        found = entries(sandbox.sandbox_id, search="line", **query)
        return [each["message"] for each in found if each["fields"]["logger"] == "output"]

    assert output() == OUTPUT
    assert output(direction="backward") == OUTPUT[::-1]
    (failure,) = entries(sandbox.sandbox_id, level="warn", search="printf")
    assert (failure["level"], failure["fields"]["exit_code"]) == ("warn", "3")

    time = milliseconds(failure)
    for direction, beyond in (("forward", time + 1), ("backward", time - 1)):
        assert failure in entries(sandbox.sandbox_id, direction=direction, cursor=time)
        assert failure not in entries(sandbox.sandbox_id, direction=direction, cursor=beyond)
    assert [len(entries(sandbox.sandbox_id, limit=limit)) for limit in (0, 2)] == [0, 2]


def test_others_read_neither(sandbox: Sandbox, other_tenant: Tenant, cli: Cli) -> None:
    logs = f"/sandboxes/{sandbox.sandbox_id}/logs"
    with pytest.raises(SandboxNotFoundException):
        Sandbox.get_metrics(sandbox.sandbox_id, api_key=other_tenant.api_key)
    stranger = control_plane(other_tenant.api_key)
    assert stranger.get(logs).status_code == 404
    latest = stranger.get("/sandboxes/metrics", params={"sandbox_ids": sandbox.sandbox_id})
    assert latest.json() == {"sandboxes": {}}

    read_only = cli.json("key create", "--role=read-only")["secret"]
    assert Sandbox.get_metrics(sandbox.sandbox_id, api_key=read_only)
    assert control_plane(read_only).get(logs).status_code == 403


@pytest.mark.parametrize("path", ["/teams", "/teams/mine/metrics", "/teams/mine/metrics/max"])
def test_teams_are_refused_by_name(fleet: Fleet, path: str) -> None:
    response = control_plane().get(path)
    assert response.status_code == 501
    assert "does not support teams" in response.json()["message"]
