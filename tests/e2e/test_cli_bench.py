"""`bench`, at a size that shows that it works and nothing about speed."""

import re
from pathlib import Path
from typing import Any

import pytest

from harness import Cli, Fleet


def run_suite(cli: Cli, suite: str, samples: int = 1) -> Any:
    """Its report, after checking that it left nothing behind."""

    def holdings() -> tuple[str, str]:
        return cli("sandbox", "list", "-q").stdout, cli(
            "snapshot", "list", "-q", "--kind=manual"
        ).stdout

    before = holdings()
    report = cli.json("bench", suite, f"--samples={samples}", "--scale=2")
    assert holdings() == before
    assert report["runtime"] == cli.json("host list")["hosts"][0]["runtime"]
    for target in report[suite]["targets"].values():
        assert target["met"] == (target["value"] <= target["atMost"])
    if report["runtime"] == "firecracker" and suite in ("create", "snapshot"):
        pytest.skip("there is no floor for Firecracker")
    return report[suite]


def assert_ratio(report: Any, part: str, whole: str, limit: float) -> None:
    measured, target = report["measured"], report["targets"][f"{part} / {whole}"]
    assert target["value"] == pytest.approx(measured[part]["p50"] / measured[whole]["p50"])
    assert target["atMost"] == limit


def test_creates_are_held_against_the_floor(cli: Cli) -> None:
    report = run_suite(cli, "create", samples=2)
    assert_ratio(report, "pooled", "floor", 0.5)
    assert_ratio(report, "unpooled", "floor", 1.3)
    for series in report["measured"].values():
        assert sorted(series["samples"]) == [series["p50"], series["p99"]]


@pytest.mark.full
def test_what_cannot_be_measured_is_noted(fleet: Fleet, tmp_path: Path) -> None:
    elsewhere = Cli({**fleet.variables, "PADDOCK_STATE_DIR": str(tmp_path)})
    text = elsewhere("bench", "create", "--samples=1").stdout
    assert re.search(r"^  pooled +1 +[\d.]+ ms", text, re.M)
    assert "the floor needs root and the local fleet" in text
    assert "TARGET" not in text


@pytest.mark.full
def test_a_snapshot_stores_the_changes_and_not_the_filled_memory(cli: Cli) -> None:
    report = run_suite(cli, "snapshot")
    assert_ratio(report, "stall at 10 MiB", "full save at 10 MiB", 0.15)
    assert_ratio(report, "stall at 81 MiB", "stall at 10 MiB", 2)
    changed_mib = 81 * 4 / 1024
    assert changed_mib < report["measured"]["stored at 81 MiB"]["p50"] < 24


@pytest.mark.full
def test_forks_are_held_against_creates(cli: Cli) -> None:
    assert_ratio(run_suite(cli, "fork"), "2 forks", "2 creates", 1.3)


@pytest.mark.full
def test_a_cold_host_is_held_against_a_warm_one(fleet: Fleet) -> None:
    report = run_suite(fleet.cli, "cold")
    assert_ratio(report, "cold with 20ms a fetch", "warm", 5)
    assert report["measured"]["fetched"]["p50"] > 0
    assert not (fleet.state_dir / "run/store-read-delay").exists()


@pytest.mark.full
def test_a_volume_is_measured_beside_the_disk(cli: Cli) -> None:
    measured = run_suite(cli, "volume", samples=2)["measured"]
    for task in ("write 1 MiB", "read 1 MiB", "make 6 files", "read 6 files"):
        for place in ("disk", "volume"):
            assert len(measured[f"{task}, {place}"]["samples"]) == 2
    assert "paddock-bench" not in cli("volume", "list").stdout


@pytest.mark.full
def test_egress_is_held_against_mitmproxy() -> None:
    with Fleet("--pool-size=0") as fleet:
        tenants = fleet.up().cli.json("tenant list")
        report = run_suite(fleet.cli, "egress")
        assert fleet.cli.json("tenant list") == tenants
        assert not list((fleet.state_dir / "extra-cas").glob("bench-*"))
    assert report["measured"]["peak, 40 MiB up"]["p50"] > 0
    for version in ("HTTP/1.1", "HTTP/2"):
        assert report["measured"][f"Paddock, {version}"]["p50"] > 0
        assert_ratio(report, f"mitmproxy, {version}", f"Paddock, {version}", 0.1)


def test_scale_runs_on_a_plane_of_its_own(tmp_path: Path) -> None:
    cli = Cli({"PADDOCK_STATE_DIR": str(tmp_path)})
    report = cli.json("bench", "scale", "--samples=1", "--scale=1")["scale"]
    assert "the hosts are simulated" in report["notes"]
    assert_ratio(report, "creates at 100 sandboxes", "creates at 1000 sandboxes", 1.3)
    assert_ratio(report, "p90 at 1000 sandboxes", "p90 at 100 sandboxes", 1.3)
    assert_ratio(report, "pgbench, 32 clients", "creates at 1000 sandboxes", 4)
    assert report["measured"]["p90 of refusals"]["p50"] > 0
