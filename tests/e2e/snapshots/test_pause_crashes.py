"""SIGKILL of each service at each step of a pause.

A trial walks a real pause up to a step by holding whatever must act next. Each hold is in place
before the one before it is let go, so the step is reached on any machine.
"""

import json
import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from itertools import cycle, islice, product
from typing import Any

import grpc
import pytest

from harness import Fleet, Process, wait_until
from harness.holding import frozen, uncommitted, waits_for_a_lock
from harness.rpc import Rpc
from paddock import Sandbox
from paddock.v1.sandboxes_pb2 import SANDBOX_STATE_PAUSED, SANDBOX_STATE_RUNNING

STORE, WORKER, PAGER, SCHEDULER = "snapshot-store", "host-worker-1", "paddock-pager", "scheduler"
VICTIMS = (STORE, WORKER, PAGER, SCHEDULER)
STEPS = ("requested", "recorded", "stopping", "captured", "uploaded", "stored", "committed")
MARKS = ("/dev/shm/mark", "/home/user/mark")
PARTS_OF_A_SNAPSHOT = 4


@dataclass(frozen=True)
class Trial:
    victim: str
    step: str
    # Seconds from letting the pause go on to the kill. None kills it while it is held.
    delay: float | None = None

    def __str__(self) -> str:
        return f"{self.victim}-{self.step}" + ("" if self.delay is None else f"+{self.delay}s")


def seeded_trials(count: int, seed: int) -> list[Trial]:
    """Every victim at every step, and then again at random moments between the steps."""
    generator = random.Random(seed)
    pairs = list(product(VICTIMS, STEPS))
    generator.shuffle(pairs)
    later = islice(cycle(pairs), count - len(pairs))
    return [Trial(*pair) for pair in pairs] + [
        Trial(*pair, round(10 ** generator.uniform(-3, -0.5), 4)) for pair in later
    ]


QUICK = [
    Trial(PAGER, "stopping"),
    Trial(WORKER, "captured"),
    Trial(STORE, "uploaded"),
    Trial(SCHEDULER, "stored"),
]
TRIALS = QUICK + [
    pytest.param(trial, marks=pytest.mark.full)
    for trial in seeded_trials(100, seed=1)
    if trial not in QUICK
]


class HeldPause:
    """One pause, which stands still after `advance_to` until this is closed."""

    def __init__(self, fleet: Fleet, sandbox_id: str) -> None:
        self.holds = ExitStack()
        self.fleet = fleet
        self.sandbox_id = sandbox_id
        self.pids = {name: fleet.pid(name) for name in (STORE, WORKER, SCHEDULER)}
        self.pids[PAGER] = running_pager(fleet)

    def hold(self, *holders: AbstractContextManager[None]) -> None:
        with self.holds.pop_all():
            for holder in holders:
                self.holds.enter_context(holder)

    def close(self) -> None:
        self.holds.close()

    def advance_to(self, step: str, send: Callable[[], Future[Any]]) -> Future[Any]:
        earlier = self.snapshot_ids()
        self.hold(frozen(self.pids[SCHEDULER]))
        call = send()
        if step != "requested":
            assert step in self.later_steps(earlier)
        return call

    def snapshot_ids(self) -> set[str]:
        query = f"SELECT id FROM snapshots WHERE sandbox_id = '{self.sandbox_id}'"
        return set(self.fleet.sql(query).split())

    def later_steps(self, earlier: set[str]) -> Iterator[str]:
        fleet, host = self.fleet, self.fleet.host_dir()
        self.hold(frozen(self.pids[WORKER]))
        [snapshot] = wait_until(lambda: self.snapshot_ids() - earlier, "the snapshot's row")
        yield "recorded"

        self.hold(*map(frozen, fleet.vmm_pids()))
        record = host / f"worker/sandboxes/{self.sandbox_id}.json"
        wait_until(lambda: json.loads(record.read_text()).get("held"), "the worker to begin")
        # Not sooner: the worker also asks the pager whether a sandbox is idle, and would stall.
        self.hold(frozen(self.pids[PAGER]))
        yield "stopping"

        # This stops uploads alone. The guest may still have pages to fetch before it can stop.
        self.hold(uncommitted(fleet, "store", "LOCK TABLE leases IN EXCLUSIVE MODE"))
        images = f"mnt/*{snapshot}*"
        wait_until(lambda: len(list(host.glob(images))) == PARTS_OF_A_SNAPSHOT, "the capture")
        yield "captured"

        tenant = fleet.sql(f"SELECT tenant_id FROM sandboxes WHERE id = '{self.sandbox_id}'")
        rival = f"INSERT INTO snapshots (tenant, id) VALUES ('{tenant}', '{snapshot}')"
        self.hold(uncommitted(fleet, "store", rival))
        wait_until(lambda: waits_for_a_lock(fleet, "store"), "the store to commit")
        yield "uploaded"

        row = f"SELECT FROM snapshots WHERE id = '{snapshot}' FOR UPDATE"
        self.hold(uncommitted(fleet, "scheduler", row))
        wait_until(lambda: waits_for_a_lock(fleet, "scheduler"), "the scheduler to commit")
        yield "stored"

        self.hold(frozen(self.pids[WORKER]))
        state = f"SELECT state FROM sandboxes WHERE id = '{self.sandbox_id}'"
        wait_until(lambda: fleet.sql(state) == "paused", "the commit")
        yield "committed"


def running_pager(fleet: Fleet) -> int:
    return wait_until(lambda: fleet.processes(PAGER), "a pager")[0].pid


def crash_a_pause(fleet: Fleet, sandbox_id: str, trial: Trial) -> bool:
    """Returns, with every service running again, whether the pause was acknowledged."""
    api = Rpc(fleet.url, fleet.api_key)
    with ThreadPoolExecutor() as pool:
        try:
            with closing(HeldPause(fleet, sandbox_id)) as pause:
                call = pause.advance_to(
                    trial.step, lambda: pool.submit(api, "PauseSandbox", sandbox_id=sandbox_id)
                )
                if trial.delay is not None:
                    pause.close()
                    time.sleep(trial.delay)
                victim = Process(pause.pids[trial.victim])
                os.kill(victim.pid, signal.SIGKILL)
                wait_until(lambda: not victim.lives, f"the end of {trial.victim}")
        finally:
            fleet.up()
    try:
        call.result()
    except grpc.RpcError as error:
        assert error.code() != grpc.StatusCode.DEADLINE_EXCEEDED
        return False
    return True


def settled_state(fleet: Fleet, api: Rpc, sandbox_id: str) -> Any:
    """The sandbox's state once no operation is left, and the host runs the VMs that it should."""
    busy = f"SELECT 1 FROM sandboxes WHERE id = '{sandbox_id}' AND operation IS NOT NULL"
    wait_until(lambda: not fleet.sql(busy), "the pause to end or be undone")

    def vms_match() -> bool:
        [host] = api("ListHosts").hosts
        return bool(len(fleet.vmm_pids()) == host.sandbox_count + host.pooled_count)

    wait_until(vms_match, "every stray VM to end")
    return api("GetSandbox", sandbox_id=sandbox_id).sandbox.state


def assert_no_orphan(fleet: Fleet, api: Rpc) -> None:
    def store_matches_scheduler() -> bool:
        kept = "SELECT id FROM snapshots WHERE tenant <> '' AND root IS NOT NULL"
        return set(fleet.sql(kept, "store").split()) == set(
            fleet.sql("SELECT data_id FROM snapshots").split()
        )

    wait_until(store_matches_scheduler, "abandoned snapshots to be dropped")
    api("CollectSnapshots")
    packs = {key.rpartition("/")[2] for key in fleet.sql("SELECT key FROM packs", "store").split()}
    assert {path.name for path in (fleet.state_dir / "store").rglob("*") if path.is_file()} == packs


@pytest.fixture(scope="module")
def survivor(fleet: Fleet) -> Iterator[Sandbox]:
    """The sandbox of every trial. Afterwards all that the store holds must be sound."""
    api = Rpc(fleet.url, fleet.api_key)
    sandbox = Sandbox(api("CreateSandbox", lifecycle={"ephemeral": True}).sandbox.id)
    # This stores the template, which would be a step of the first trial alone.
    kept = api("CreateSnapshot", sandbox_id=sandbox.id).snapshot.id
    yield sandbox
    api("DeleteSandbox", sandbox_id=sandbox.id, purge=True)
    api("CollectSnapshots")
    reports = list(api.open("VerifySnapshots"))
    assert [damage for report in reports for damage in report.damage] == []
    assert reports[-1].orphan_count == 0
    api("DeleteSnapshot", snapshot=kept)


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_a_crash_in_a_pause_loses_nothing(fleet: Fleet, survivor: Sandbox, trial: Trial) -> None:
    data = random.Random(str(trial)).randbytes(200_000)
    for path in MARKS:
        survivor.files.write(path, data)
    acknowledged = crash_a_pause(fleet, survivor.id, trial)

    api = Rpc(fleet.url, fleet.api_key)
    state = settled_state(fleet, api, survivor.id)
    assert_no_orphan(fleet, api)
    if acknowledged or trial.step == "committed":
        assert state == SANDBOX_STATE_PAUSED
    if state == SANDBOX_STATE_PAUSED:
        # From here on, only the store has the sandbox.
        api("ClearHostCache", host_id="host-1")
        state = api("ResumeSandbox", sandbox_id=survivor.id).sandbox.state
    assert state == SANDBOX_STATE_RUNNING
    assert [survivor.files.read_bytes(path) for path in MARKS] == [data, data]
