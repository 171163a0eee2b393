"""`bench`, at a size that shows that it works and nothing about speed."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import pytest

from harness import Cli, Fleet
from harness.packages import node, packages_of
from harness.tools import tool

PEERS = Path(__file__).with_name("peers")
PEER_TOOLS = {
    "runsc": "runsc",
    "bubblewrap=0.11.1": "bwrap",
    "ripgrep=15.2.0": "rg",
    "socat=1.8.1.3": "socat",
}


def run_bench(cli: Cli, *arguments: str) -> Any:
    """All that it reports, after checking that it left nothing behind."""

    def holdings() -> set[str]:
        listings = (("sandbox", "list", "-q"), ("snapshot", "list", "-q", "--kind=manual"))
        return {name for listing in listings for name in cli(*listing).stdout.split()}

    before = holdings()
    result = cli.json("bench", "--quick", *arguments)
    assert holdings() <= before
    assert result["runtime"] == cli.json("host list")["hosts"][0]["runtime"]
    for row in result["table"]:
        if "met" in row:
            assert row["met"] == (
                row.get("atLeast", -1e9) <= row["value"] <= row.get("atMost", 1e9)
            )
    return result


def run_suite(cli: Cli, suite: str, samples: int = 1) -> Any:
    return run_bench(cli, suite, f"--samples={samples}")[suite]


def assert_ratio(report: Any, part: str, whole: str, limit: float, bound: str = "atMost") -> None:
    measured, target = report["measured"], report["targets"][f"{part} / {whole}"]
    assert target["value"] == pytest.approx(measured[part]["p50"] / measured[whole]["p50"])
    assert target[bound] == limit


def test_creates_are_held_against_the_floor(cli: Cli) -> None:
    result = run_bench(cli, "create", "--samples=2")
    report = result["create"]
    assert_ratio(report, "pooled", "floor", 0.2)
    assert_ratio(report, "unpooled", "floor", 1.1)
    for series in report["measured"].values():
        assert sorted(series["samples"]) == [series["p50"], series["p99"]]
    assert result["table"][0] == {
        "measure": "Create to first command, pooled",
        "unit": "ms",
        "paddock": report["measured"]["pooled"]["p50"],
        "floor": report["measured"]["floor"]["p50"],
        **report["targets"]["pooled / floor"],
    }
    assert result["machine"]["cores"] == len(os.sched_getaffinity(0))
    assert result["machine"]["kernel"] == os.uname().release
    assert re.fullmatch(r"\d+\.\d+\.\d+", result["vmmVersion"])


@pytest.mark.full
def test_what_cannot_be_measured_is_noted(fleet: Fleet, tmp_path: Path) -> None:
    elsewhere = Cli({**fleet.variables, "PADDOCK_STATE_DIR": str(tmp_path)})
    text = elsewhere("bench", "--quick", "create", "rest").stdout
    assert re.search(r"^  pooled +1 +[\d.]+ ms", text, re.M)
    assert "the floor needs root and the local fleet" in text
    for row in (r"Create to first command, pooled +[\d.]+ ms +-", "Fleet at rest +- +-"):
        assert re.search(rf"^{row} +- +at most [\d.]+ +not measured$", text, re.M)
    assert re.search(r"^This machine: .* GiB", text, re.M)


@pytest.mark.full
@pytest.mark.packages(PEERS)
@pytest.mark.tool("runsc")
@pytest.mark.tool("bubblewrap=0.11.1")
@pytest.mark.tool("ripgrep=15.2.0")
@pytest.mark.tool("socat=1.8.1.3")
def test_the_pool_is_held_against_its_peers(cli: Cli) -> None:
    folders = [tool(package, program).parent for package, program in PEER_TOOLS.items()]
    folders += [node().parent, packages_of(PEERS) / "node_modules/.bin"]
    report = run_suite(cli.with_variables(PATH=os.pathsep.join(map(str, folders))), "peers")
    assert not [note for note in report["notes"] if "missing" in note or "not run" in note]
    assert_ratio(report, "pooled", "runsc", 1)
    assert_ratio(report, "pooled", "sandbox-runtime", 1)
    assert report["measured"]["sandbox-runtime as a library"]["p50"] > 0


@pytest.mark.full
def test_a_peer_that_fails_is_not_measured(cli: Cli, tmp_path: Path) -> None:
    for name in ("runsc", "srt"):
        (tmp_path / name).write_text("#!/bin/sh\necho not today >&2; exit 3\n")
        (tmp_path / name).chmod(0o755)
    result = run_bench(cli.with_variables(PATH=str(tmp_path)), "peers")
    assert list(result["peers"]["measured"]) == ["pooled"]
    assert sum("status 3: not today" in note for note in result["peers"]["notes"]) == 2
    assert not [row for row in result["table"] if "met" in row]


@pytest.mark.full
def test_the_sdk_of_e2b_is_timed(cli: Cli) -> None:
    report = run_suite(cli.with_variables(PATH=str(Path(sys.executable).parent)), "e2b")
    assert 0 < report["measured"]["create"]["p50"] < report["measured"]["create and run"]["p50"]


@pytest.mark.full
def test_a_burst_gets_a_fleet_with_the_pool_that_it_needs() -> None:
    with Fleet("--pool-size=0") as fleet:
        result = fleet.up().launcher.json("bench", "--quick", "burst")
    assert_ratio(result["burst"], "2 creates", "2 bare restores", 1.15)
    assert any("temporary fleet" in note for note in result["burst"]["notes"])
    assert result["burst"]["measured"]["from the pool"]["p50"] >= 1
    assert result["burst"]["targets"]["failed"] == {"value": 0, "atMost": 0, "met": True}


@pytest.mark.full
def test_resumes_forks_and_commands_have_their_floors(cli: Cli) -> None:
    result = run_bench(cli, "resume", "fork", "command")
    assert_ratio(result["resume"], "resume", "floor", 1.1)
    assert_ratio(result["resume"], "2 at once", "2 in turn", 1)
    assert_ratio(result["fork"], "2 forks", "2 bare restores", 1.2)
    forks = {name: series["p50"] for name, series in result["fork"]["measured"].items()}
    assert forks["2 with a command each"] > forks["2 forks"]
    assert forks["2 bare with a command each"] > 0
    assert_ratio(result["command"], "API", "agent", 1.15)


@pytest.mark.full
def test_the_disk_and_files_have_their_floors(cli: Cli) -> None:
    result = run_bench(cli, "disk", "file")
    for task in ("sequential write", "sequential read", "4 KiB random write", "4 KiB random read"):
        assert_ratio(result["disk"], f"sandbox, {task}", f"floor, {task}", 0.7, "atLeast")
    assert any("no limit on a disk's rate" in note for note in result["disk"]["notes"])
    for way in ("in", "out", "in, to /dev/null", "out, from /dev/zero"):
        assert_ratio(result["file"], f"API, {way}", f"channel, {way}", 0.8, "atLeast")


@pytest.mark.full
def test_idleness_counts_the_services_and_the_vmms(cli: Cli) -> None:
    result = run_bench(cli, "idle", "rest")
    idle = {name: series["p50"] for name, series in result["idle"]["measured"].items()}
    assert idle["memory"] >= idle["memory of the VMM alone"] > 1
    assert idle["memory of the floor"] > 1
    assert idle["CPU"] >= idle["CPU of the VMM alone"]
    excess = result["idle"]["targets"]["memory - memory of the floor"]["value"]
    assert excess == pytest.approx(idle["memory"] - idle["memory of the floor"])
    parts = {name: series["p50"] for name, series in result["rest"]["measured"].items()}
    assert parts.keys() >= {"postgres", "scheduler", "host-worker", "pager", "VMMs"}
    assert parts.pop("all") == pytest.approx(sum(parts.values()), abs=0.01)


@pytest.mark.full
def test_a_crowded_host_is_held_against_itself(cli: Cli) -> None:
    report = run_suite(cli, "crowd", samples=2)
    for measure in ("pooled", "unpooled", "command"):
        assert_ratio(report, f"{measure}, crowded", f"{measure}, alone", 1.2)
        assert len(report["measured"][f"{measure}, alone"]["samples"]) == 2


@pytest.mark.full
def test_a_snapshot_stores_the_changes_and_not_the_filled_memory(cli: Cli) -> None:
    report = run_suite(cli, "snapshot")
    assert_ratio(report, "stall at 10 MiB", "full save at 10 MiB", 0.03)
    assert_ratio(report, "stall at 81 MiB", "stall at 10 MiB", 2)
    changed_mib = 81 * 4 / 1024
    assert changed_mib < report["measured"]["stored at 81 MiB"]["p50"] < 24


@pytest.mark.full
def test_filled_forks_are_held_against_creates(cli: Cli) -> None:
    assert_ratio(run_suite(cli, "filled-fork"), "2 forks", "2 creates", 1.3)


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
