"""One run: sets the stage, plays the faults, reads everything back, and looks for leftovers."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile

from faults.history import Change, History
from faults.nemesis import PATIENCE, Nemesis, plan
from faults.witness import Witness
from faults.workload import THINKING_SECONDS, Agent
from harness import wait_until
from harness.cluster import Cluster
from harness.packs import packs_of
from harness.world import World
from paddock import Client, Event, PaddockError, Sandbox, Snapshot

AGENTS = 3
# Less than the agents would like, so that they race for it.
MAX_SANDBOXES, MAX_RUNNING = 6, 4


def change_of(event: Event) -> Change:
    info = event.sandbox
    lost = event.detail == "host_lost" and info.recovery
    back_to = lost.state_time if lost else None
    return Change(
        event.type, event.time, info.id, info.state, info.host_id, info.generation, back_to
    )


class Run:
    def __init__(self, cluster: Cluster, world: World) -> None:
        fleet = cluster.fleet
        self.history = History(MAX_SANDBOXES, MAX_RUNNING)
        self._cluster = cluster
        self._tenant = fleet.new_tenant()
        self._client = Client(fleet.url, self._tenant.api_key, retry_for=PATIENCE)
        self._operator = Client(fleet.url, fleet.api_key, retry_for=PATIENCE)
        self._witness = Witness(world, cluster, self.history)
        quota = (f"--sandboxes={MAX_SANDBOXES}", f"--vcpus={MAX_RUNNING}")
        fleet.cli("tenant", "set-quota", self._tenant.name, *quota)

    def play(self, seed: int, fault_count: int) -> History:
        with self._client, self._operator, contextlib.closing(self._witness):
            template, cursor = self._make_template()
            agents = [
                Agent(self._client, self.history, template, self._witness.target)
                for _ in range(AGENTS + 1)
            ]
            self._play_faults(agents, seed, fault_count)
            self._read_back(agents)
            self._note_snapshots()
            self._gather_events(template, cursor)
            self._client.delete_snapshot(template)
            self._look_for_leftovers()
        print(self.history.summary())
        return self.history

    def _make_template(self) -> tuple[Snapshot, str]:
        """A snapshot with the guest's side of the witness in it, and the first event's cursor."""
        with self._client.events() as events, Sandbox.create(client=self._client) as sandbox:
            sandbox.start(self._witness.guest_command, detach=True).detach()
            return sandbox.snapshot(), next(events).cursor

    def _play_faults(self, agents: list[Agent], seed: int, fault_count: int) -> None:
        keeper, *others = agents
        resident = keeper.create()
        nemesis = Nemesis(self._cluster, self._operator, resident, self.history)
        stop = threading.Event()

        def keep_writing() -> None:
            while not stop.wait(THINKING_SECONDS):
                with contextlib.suppress(PaddockError):
                    keeper.write(resident)

        with ThreadPoolExecutor(len(agents)) as threads:
            jobs = [threads.submit(keep_writing)]
            for number, agent in enumerate(others):
                jobs.append(threads.submit(agent.work, random.Random(f"{seed} {number}"), stop))
            try:
                for each in plan(seed, fault_count):
                    nemesis.play(each)
                    self._note_snapshots()
            finally:
                stop.set()
        for job in jobs:
            job.result()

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
        running = {info.id for info in self._client.list_sandboxes(states=["running"])}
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
        for snapshot in self._client.list_snapshots(kinds=["rolling", "fork"]):
            times = self.history.snapshot_times.setdefault(snapshot.sandbox_id, set())
            times.add(snapshot.create_time)

    def _gather_events(self, template: Snapshot, cursor: str) -> None:
        """Up to those of one more sandbox, which is made once all others have been sent."""
        fleet = self._cluster.fleet
        wait_until(lambda: not fleet.sql("SELECT 1 FROM outbox"), "the last event", PATIENCE)
        with (
            Sandbox.create(template, ephemeral=True, client=self._client) as marker,
            self._client.events(cursor=cursor) as events,
        ):
            earlier = takewhile(lambda event: event.sandbox.id != marker.id, events)
            self.history.changes += map(change_of, earlier)

    def _leftovers(self) -> Iterator[str]:
        fleet = self._cluster.fleet
        for host in self._operator.list_hosts():
            if host.sandbox_count or host.memory_used_mib:
                yield f"{host.id} counts {host.sandbox_count} sandboxes"
        for machine in self._cluster.hosts:
            yield from (f"{machine.id} has the VMM {pid}" for pid in machine.vmm_pids())
            yield from map(str, machine.host_dir().glob("worker/sandboxes/*"))
        mine = f"WHERE tenant_id = '{self._tenant.id}'"
        yield from fleet.sql(f"SELECT 'snapshot', id, state FROM snapshots {mine}").splitlines()
        yield from map(str, packs_of(fleet, self._client))

    def _look_for_leftovers(self) -> None:
        """Every sandbox whose create was acknowledged is deleted by now."""
        found = self.history.leftovers
        found += [f"the sandbox {info.id}" for info in self._client.list_sandboxes()]
        found += [str(damage) for damage in self._operator.verify_snapshots().damage]
        found += [f"the snapshot {s.id}" for s in self._client.list_snapshots(kinds=["manual"])]
        for sandbox_id in {snapshot.sandbox_id for snapshot in self._client.list_snapshots()}:
            Sandbox(sandbox_id, client=self._client).delete(purge=True)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not list(self._leftovers()), "the fleet to tidy up")
        found += self._leftovers()
