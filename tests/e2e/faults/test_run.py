"""Three hosts in namespaces of their own, and two replicas of each service.

PADDOCK_FAULTS and PADDOCK_FAULT_SEED set the size and the seed of the long run.
"""

import json
import os

import pytest

from faults.checker import check
from faults.evidence import kept_on_failure
from faults.history import History
from faults.run import Run
from harness.cli import ROOT
from harness.cluster import Cluster
from harness.world import World


def play(world: World, seed: int, fault_count: int, *, fencing: bool = True) -> History:
    with Cluster("--replicas=2", hosts=3, world=world) as cluster:
        settings = {"host.lease": "8s", "faults.no_fencing": not fencing}
        cluster.fleet.configure("scheduler", json.dumps(settings))
        run = Run(cluster.up(), world)
        history = run.history
        with kept_on_failure(ROOT / f"build/faults/{fault_count}-seed-{seed}", cluster, history):
            run.play(seed, fault_count)
            assert history.faults.total() == fault_count
            assert any(change.type == "recovered" for change in history.changes)
            broken = check(history)
            print(json.dumps(broken, indent=2) if broken else "No promise was broken.")
            assert not (fencing and broken)
        return history


@pytest.mark.concurrent
def test_a_few_faults_break_no_promise(world: World) -> None:
    play(world, seed=2, fault_count=4)


@pytest.mark.full
@pytest.mark.timeout(4 * 3600)
def test_many_faults_break_no_promise(world: World) -> None:
    seed = int(os.environ.get("PADDOCK_FAULT_SEED", "2"))
    history = play(world, seed, int(os.environ.get("PADDOCK_FAULTS", "500")))
    # A run in which these never happened has proven nothing of them.
    assert any(outcome.endswith("QUOTA_EXCEEDED") for outcome in history.outcomes)
    assert history.snapshot_times
    for action in ("create", "write", "pause", "snapshot", "fork", "restore", "delete"):
        assert history.outcomes[f"{action}: OK"], action


@pytest.mark.full
def test_without_fencing_the_checker_fails(world: World) -> None:
    broken = check(play(world, seed=1, fault_count=1, fencing=False))
    assert "superseded_traffic_is_refused" in broken
