"""The faults, and the order that a seed gives them."""

import contextlib
import pwd
import random
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass

from faults.history import History
from faults.witness import QUESTION_SECONDS
from harness import Fleet, wait_until
from harness.cluster import Cluster, Host
from harness.isolation import ip
from paddock import Client, Sandbox

REPLICATED = ["api-gateway", "scheduler", "snapshot-store", "credential-broker", "governor"]
REPLICATED += ["template-builder", "tool-gateway"]
SERVICES = [*REPLICATED, *(f"{name}-2" for name in REPLICATED), "postgres", "nats"]
HOST_SERVICES = ["host-worker-1", "host-helper-1", "egress-gateway-1"]
# These go on until the host's sandboxes run elsewhere.
LOSSES = ["cut off", "cut from the scheduler", "power off"]
OTHERS = [*SERVICES, *HOST_SERVICES, "blink"] * 2
OTHERS += [*HOST_SERVICES, "postgres", "nats", "both schedulers", "blink"]
MOST_AT_ONCE = 4
PATIENCE = 300


@dataclass(frozen=True)
class Round:
    """Faults that strike at once."""

    faults: list[str]
    host: int
    seconds: float


def victims(fault: str) -> set[str]:
    """No two faults of a round have one in common."""
    if fault == "both schedulers":
        return {"scheduler", "scheduler-2"}
    return {"the resident's host" if fault in LOSSES else fault}


def plan(seed: int, count: int) -> list[Round]:
    """Deals from a shuffled deck, so that all kinds come up. The first is always a host cut off."""
    dice = random.Random(seed)
    rounds = [Round(["cut off"], 0, 0)]
    deck: list[str] = []
    while (left := count - sum(len(each.faults) for each in rounds)) > 0:
        deck = deck or dice.sample(LOSSES + OTHERS, len(LOSSES + OTHERS))
        size = min(left, dice.randint(1, MOST_AT_ONCE))
        faults: list[str] = []
        while (
            deck and len(faults) < size and not any(victims(deck[-1]) & victims(f) for f in faults)
        ):
            faults.append(deck.pop())
        rounds.append(Round(faults, dice.randrange(1000), dice.uniform(0.2, 2)))
    return rounds


class Nemesis:
    """`resident` always runs, so the loss of its host always has something to recover."""

    def __init__(self, cluster: Cluster, operator: Client, resident: Sandbox, history: History):
        self._cluster = cluster
        self._operator = operator
        self._resident = resident
        self._history = history

    def play(self, each: Round) -> None:
        """Returns once all is mended, and the clients have got a write through again."""
        with contextlib.ExitStack() as mending:
            self._strike(each, mending)
            self._history.faults.update(each.faults)
            time.sleep(each.seconds)
        self._history.note("all is mended")
        count = len(self._history.writes)
        wait_until(lambda: len(self._history.writes) > count, "a write", PATIENCE)

    def _strike(self, each: Round, mending: contextlib.ExitStack) -> None:
        """A loss comes first, so that it is mended last: its recovery needs the rest."""
        hosts = list(self._cluster.hosts)
        for name in set(each.faults) & set(LOSSES):
            hosts.remove(mending.enter_context(self._loss(name)))
        host = hosts[each.host % len(hosts)]
        if "blink" in each.faults:
            self._history.note(f"blink: {host.id}")
            mending.enter_context(cut(host))
        struck = set().union(*map(victims, each.faults))
        for machine, services in ((host, HOST_SERVICES), (self._cluster.fleet, SERVICES)):
            if names := [name for name in services if name in struck]:
                self._history.note(f"killing {names} of {getattr(machine, 'id', 'the fleet')}")
                mending.enter_context(killed(machine, *names))

    def _host_of_resident(self) -> str | None:
        """Once it has egress there."""
        info = self._resident.info()
        recent = self._history.answers[-20:]
        spoke = any((each.sandbox_id, each.host_id) == (info.id, info.host_id) for each in recent)
        return info.host_id if info.state == "running" and spoke else None

    @contextlib.contextmanager
    def _loss(self, name: str) -> Iterator[Host]:
        fault = dict(zip(LOSSES, (cut, cut_from_scheduler, power_off), strict=True))[name]
        hosts = self._operator.hosts.list
        wait_until(lambda: all(host.ready for host in hosts()), "every host", PATIENCE)
        lost = wait_until(self._host_of_resident, "the resident to run", PATIENCE)
        self._history.note(f"{name}: {lost}")
        with fault(self._cluster.host(lost)):
            yield self._cluster.host(lost)
            wait_until(lambda: self._host_of_resident() not in (None, lost), "recovery", PATIENCE)
            time.sleep(2 * QUESTION_SECONDS)  # in which the old VM is asked, if it can be


@contextlib.contextmanager
def killed(machine: Fleet, *names: str) -> Iterator[None]:
    for name in names:
        # Postgres then ends all its processes at once, and recovers as after a crash.
        machine.kill(name, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
    yield
    machine.up()


@contextlib.contextmanager
def cut(host: Host) -> Iterator[None]:
    host.cut()
    yield
    host.heal()


@contextlib.contextmanager
def cut_from_scheduler(host: Host) -> Iterator[None]:
    """And from NATS. The gateways and the store still reach it."""
    uids = [pwd.getpwnam(user).pw_uid for user in ("paddock-scheduler", "paddock-nats")]
    rules = [f"to {host.address} uidrange {uid}-{uid} blackhole" for uid in uids]
    ip(*(f"rule add {rule}" for rule in rules))
    try:
        yield
    finally:
        ip(*(f"rule delete {rule}" for rule in rules))


@contextlib.contextmanager
def power_off(host: Host) -> Iterator[None]:
    host.lose()
    yield
    host.up()
