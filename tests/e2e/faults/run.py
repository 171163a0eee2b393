"""One run: sets the stage, plays the faults, reads everything back, and looks for leftovers."""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from faults.checker import check, events_are_whole
from faults.history import Change, History
from faults.nemesis import PATIENCE, Nemesis, plan
from faults.witness import Witness
from faults.workload import Agent
from harness import wait_until
from harness.cluster import Cluster
from harness.packs import packs_of
from harness.world import World
from paddock import Client, Event, PaddockError, Sandbox, Snapshot

AGENTS = 3
ROUNDS_PER_CHECK = 15
# Less than the agents would like, so that they race for it.
MAX_SANDBOXES, MAX_RUNNING = 6, 4


def change_of(event: Event) -> Change:
    info = event.sandbox
    lost = event.detail == "host_lost" and info.recovery
    back_to = lost.state_time if lost else None
    where = (info.id, info.state, info.host_id, info.generation)
    return Change(event.type, event.time, *where, back_to, event.detail)


class Run:
    def __init__(self, cluster: Cluster, world: World) -> None:
        fleet = cluster.fleet
        self.history = History(MAX_SANDBOXES, MAX_RUNNING)
        self._begin = time.monotonic()
        self._cluster = cluster
        self._tenant = fleet.new_tenant()
        self._client = Client(fleet.url, self._tenant.api_key, retry_for=PATIENCE)
        self._operator = Client(fleet.url, fleet.api_key, retry_for=PATIENCE)
        self._witness = Witness(world, cluster, self.history)
        quota = (f"--sandboxes={MAX_SANDBOXES}", f"--vcpus={MAX_RUNNING}")
        fleet.cli("quota", "update", self._tenant.name, *quota)

    def play(self, seed: int, fault_count: int) -> None:
        # The threads are joined last: closing a client ends any call that hangs.
        with (
            ThreadPoolExecutor(AGENTS + 2) as threads,
            self._client,
            self._operator,
            contextlib.closing(self._witness),
            self._client.sandboxes.events() as events,
        ):
            watch = threads.submit(self._follow, events)
            template = self._make_template()
            agents = [
                Agent(self._client, self.history, template, self._witness.target)
                for _ in range(AGENTS + 1)
            ]
            self._report("the stage is set")
            self._play_faults(threads, agents, seed, fault_count)
            self._read_back(agents)
            self._note_snapshots()
            self._await_events(watch)
            self._report("all is read back")
            self._client.snapshots.delete(template)
            self._look_for_leftovers()
        self._report(self.history.summary())

    def _report(self, text: str) -> None:
        print(f"{time.monotonic() - self._begin:5.0f} s  {text}", flush=True)

    def _report_suspicions(self) -> None:
        """An early word in a long run. It is no verdict, since events may be on their way."""
        broken = check(self.history)
        broken.pop(events_are_whole.__name__, None)
        self._report(f"suspect so far: {broken or 'nothing'}")

    def _follow(self, events: Iterator[Event]) -> None:
        for event in events:
            self.history.changes.append(change_of(event))

    def _make_template(self) -> Snapshot:
        """A snapshot with the guest's side of the witness in it."""
        with Sandbox.create(client=self._client) as sandbox:
            sandbox.start(self._witness.guest_command, detach=True).detach()
            return sandbox.snapshot()

    def _play_faults(
        self, threads: ThreadPoolExecutor, agents: list[Agent], seed: int, fault_count: int
    ) -> None:
        keeper, *others = agents
        resident = keeper.create()
        keeper.write(resident)  # for the first loss to undo
        nemesis = Nemesis(self._cluster, self._operator, resident, self.history)
        stop = threading.Event()
        jobs = [threads.submit(keeper.keep_writing, resident, stop)]
        for number, agent in enumerate(others):
            jobs.append(threads.submit(agent.work, random.Random(f"{seed} {number}"), stop))
        try:
            for number, each in enumerate(plan(seed, fault_count), 1):
                nemesis.play(each)
                self._note_snapshots()
                self._report(f"{self.history.headline()}: {', '.join(each.faults)}")
                if number % ROUNDS_PER_CHECK == 0:
                    self._report_suspicions()
                for job in filter(Future.done, jobs):
                    job.result()
        finally:
            stop.set()
        for job in jobs:
            job.result(PATIENCE)

    def _insist(self, what: str, action: Callable[[], object]) -> None:
        """A host may still be on its way back."""
        errors = []

        def succeeds() -> bool:
            try:
                action()
            except PaddockError as error:
                errors.append(error)
                return False
            return True

        try:
            wait_until(succeeds, what, timeout=60)
        except AssertionError:
            self.history.unusable.append(f"{what}: {errors[-1]}")

    def _read_back(self, agents: list[Agent]) -> None:
        """Those that run go first, which leaves the others room in the quota."""
        running = {info.id for info in self._client.sandboxes.list(states=["running"])}
        owned = [(agent, sandbox) for agent in agents for sandbox in agent.sandboxes]
        for agent, sandbox in sorted(owned, key=lambda pair: pair[1].id not in running):
            self._insist(f"sandbox {sandbox.id}", partial(agent.delete, sandbox))
        for agent in agents:
            for snapshot in list(agent.snapshots):
                self._insist(f"snapshot {snapshot.id}", partial(agent.restore, snapshot))
                for sandbox in list(agent.sandboxes):
                    self._insist(f"sandbox {sandbox.id}", partial(agent.delete, sandbox))

    def _note_snapshots(self) -> None:
        """Those of pauses, and named ones, may only stand for the data of an earlier one."""
        for snapshot in self._client.snapshots.list(kinds=["rolling", "fork"]):
            times = self.history.snapshot_times.setdefault(snapshot.sandbox_id, set())
            times.add(snapshot.create_time)

    def _await_events(self, watch: Future[None]) -> None:
        """Every sandbox is deleted by now. If an event never comes, the checker says so."""
        with contextlib.suppress(AssertionError):
            wait_until(lambda: watch.done() or not any(events_are_whole(self.history)), "events")
        if watch.done():
            watch.result()

    def _leftovers(self) -> Iterator[str]:
        fleet = self._cluster.fleet
        for host in self._operator.hosts.list():
            if host.sandbox_count or host.memory_used_mib:
                yield f"{host.id} counts {host.sandbox_count} sandboxes"
        for machine in self._cluster.hosts:
            yield from (f"{machine.id} has the VMM {pid}" for pid in machine.vmm_pids())
            folders = ["vms", "started", "worker/sandboxes"]
            # The host that has booted the stock template keeps its base in the pager.
            if not any(machine.host_dir().glob("worker/snapshots/*")):
                folders += ["pager/files", "pager/layers"]
            for folder in folders:
                yield from map(str, machine.host_dir().glob(f"{folder}/*"))
        mine = f"WHERE tenant_id = '{self._tenant.id}'"
        yield from fleet.sql(f"SELECT 'snapshot', id, state FROM snapshots {mine}").splitlines()
        yield from map(str, packs_of(fleet, self._client))

    def _look_for_leftovers(self) -> None:
        """Every sandbox whose create was acknowledged is deleted by now."""
        found = self.history.leftovers
        found += [f"the sandbox {info.id}" for info in self._client.sandboxes.list()]
        found += [str(damage) for damage in self._operator.snapshots.verify().damage]
        found += [f"the snapshot {s.id}" for s in self._client.snapshots.list(kinds=["manual"])]
        for sandbox_id in {snapshot.sandbox_id for snapshot in self._client.snapshots.list()}:
            Sandbox(sandbox_id, client=self._client).delete(purge=True)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not list(self._leftovers()), "the fleet to tidy up")
        found += self._leftovers()
