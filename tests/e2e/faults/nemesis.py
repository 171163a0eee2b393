"""The faults, and the order that a seed gives them."""

import contextlib
import pwd
import random
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from faults.history import History, now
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
OTHERS = [*SERVICES, *HOST_SERVICES, *HOST_SERVICES, "postgres", "nats", "both schedulers"]
OTHERS += ["blink"] * 3
PATIENCE = 300


@dataclass(frozen=True)
class Round:
    """One or two faults at once."""

    faults: list[str]
    host: int
    seconds: float


def plan(seed: int, count: int) -> list[Round]:
    """Deals from a shuffled deck, so that all kinds come up. The first is always a host cut off."""
    dice = random.Random(seed)
    rounds = [Round(["cut off"], 0, 0)]
    deck: list[str] = []
    while (left := count - sum(len(each.faults) for each in rounds)) > 0:
        deck = deck or dice.sample(LOSSES + OTHERS, len(LOSSES + OTHERS))
        faults = [deck.pop()]
        if left > 1 and faults != ["both schedulers"] and dice.random() < 0.3:
            faults.append(dice.choice([name for name in SERVICES if name not in faults]))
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
            for name in each.faults:
                print(f"{now()} {name}")
                mending.enter_context(self._fault(name, each.host))
                self._history.faults[name] += 1
            time.sleep(each.seconds)
        count = len(self._history.writes)
        wait_until(lambda: len(self._history.writes) > count, "a write", PATIENCE)

    def _fault(self, name: str, number: int) -> contextlib.AbstractContextManager[None]:
        host = self._cluster.hosts[number % len(self._cluster.hosts)]
        if name in LOSSES:
            return self._loss(
                dict(zip(LOSSES, (cut, cut_from_scheduler, power_off), strict=True))[name]
            )
        if name in HOST_SERVICES:
            return killed(host, name)
        if name == "both schedulers":
            return killed(self._cluster.fleet, "scheduler", "scheduler-2")
        return cut(host) if name == "blink" else killed(self._cluster.fleet, name)

    def _host_of_resident(self) -> str | None:
        """Once it has egress there."""
        info = self._resident.info()
        recent = self._history.answers[-20:]
        spoke = any((each.sandbox_id, each.host_id) == (info.id, info.host_id) for each in recent)
        return info.host_id if info.state == "running" and spoke else None

    @contextlib.contextmanager
    def _loss(self, fault: Callable[[Host], contextlib.AbstractContextManager[None]]):
        hosts = self._operator.list_hosts
        wait_until(lambda: all(host.ready for host in hosts()), "every host", PATIENCE)
        lost = wait_until(self._host_of_resident, "the resident to run", PATIENCE)
        with fault(self._cluster.host(lost)):
            yield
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
