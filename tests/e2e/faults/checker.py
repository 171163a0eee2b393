"""The promises that a history must keep. Each rule yields what breaks it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise

from faults.history import Change, History, Write

NEVER = datetime.max.replace(tzinfo=UTC)
# The states that each kind of event may follow.
FOLLOWS = {
    "started": {"starting"},
    "paused": {"running"},
    "resumed": {"paused"},
    "recovered": {"paused"},
}


def by_sandbox(history: History) -> dict[str, list[Change]]:
    changes = defaultdict(list)
    for change in history.changes:
        changes[change.sandbox_id].append(change)
    return changes


def losses(history: History) -> Iterator[tuple[Change, datetime]]:
    return ((change, change.back_to) for change in history.changes if change.back_to)


class Logs:
    """What each sandbox's log must hold, and what it must not."""

    def __init__(self, history: History) -> None:
        self._origins = history.origins
        self._changes = by_sandbox(history)
        self._writes: dict[str, list[Write]] = defaultdict(list)
        for write in history.writes:
            self._writes[write.sandbox_id].append(write)
        known = (write for writes in self._writes.values() for write in writes)
        self._doubts = {write.number: self._first_doubt(write) for write in known}

    def _first_doubt(self, write: Write) -> datetime:
        """The first loss that may have undone it. Not one before it began: only a superseded VM
        could then have taken and lost it."""
        return min(
            (
                loss.time
                for loss in self._changes[write.sandbox_id]
                if loss.back_to and loss.back_to <= write.end and write.begin <= loss.time
            ),
            default=NEVER,
        )

    def due(self, sandbox_id: str, begin: datetime, end: datetime) -> set[int]:
        """For a call that read or saved it between the two times."""
        earlier = [write for write in self._writes[sandbox_id] if write.end <= begin]
        safe = [write for write in earlier if end < self._doubts[write.number]]
        numbers = {write.number for write in safe}
        if safe:  # what the last of them has found is as safe as it is itself
            numbers |= safe[-1].seen
        if origin := self._origins.get(sandbox_id):
            numbers |= self.due(origin.sandbox_id, origin.begin, origin.end)
        return numbers

    def undone(self, loss: Change) -> set[int]:
        """The writes that the old VM has acknowledged, and that its successor was found without."""
        writes = self._writes[loss.sandbox_id]
        found = next((write for write in writes if write.begin > loss.time), None)
        lost = {write.number for write in writes if self._doubts[write.number] == loss.time}
        return lost - found.seen if found else set()

    def reads_since(self, sandbox_id: str, time: datetime, back_to: datetime) -> Iterator[Write]:
        """Its own after `time`, and all those of the copies that were saved after `back_to`."""
        yield from (write for write in self._writes[sandbox_id] if write.begin > time)
        for copy, origin in list(self._origins.items()):
            if origin.sandbox_id == sandbox_id and origin.begin > back_to:
                yield from self._writes[copy]


def writes_last(history: History) -> Iterator[str]:
    """Only the time that an event reports as lost may take a write along."""
    logs = Logs(history)
    for write in history.writes:
        if missing := logs.due(write.sandbox_id, write.begin, write.end) - write.seen:
            yield f"{write.sandbox_id} lacked the writes {sorted(missing)} at {write.end}"


def saves_last(history: History) -> Iterator[str]:
    yield from history.unusable
    for loss, back_to in losses(history):
        for save in history.saves:
            if save.sandbox_id == loss.sandbox_id and back_to < save.begin <= save.end < loss.time:
                yield f"{loss.sandbox_id} went back to {back_to}, past its save of {save.begin}"
    for changes in by_sandbox(history).values():
        for before, change in pairwise(changes):
            if change.type == "failed" and before.state == "running":
                yield f"{change.sandbox_id} failed at {change.time}"


def superseded_traffic_is_refused(history: History) -> Iterator[str]:
    changes = by_sandbox(history)
    for answer in history.answers:
        past = [change for change in changes[answer.sandbox_id] if change.time < answer.asked]
        moved = past and past[-1].state == "running" and past[-1].host_id != answer.host_id
        outlived = any(
            change.back_to and change.host_id == answer.host_id and answer.connected < change.time
            for change in past
        )
        if moved or outlived:
            yield f"an old VM of {answer.sandbox_id} on {answer.host_id} spoke at {answer.asked}"


def superseded_snapshots_are_refused(history: History) -> Iterator[str]:
    """One from the time that was lost would have been gone back to, had it been accepted first.
    And only such a one could bring back the writes of that time."""
    logs = Logs(history)
    for loss, back_to in losses(history):
        for time in history.snapshot_times.get(loss.sandbox_id, ()):
            if back_to < time < loss.time:
                yield f"{loss.sandbox_id} has a snapshot of {time}, from a VM that was given up"
        undone = logs.undone(loss)
        for read in logs.reads_since(loss.sandbox_id, loss.time, back_to):
            if revived := undone & read.seen:
                yield f"{read.sandbox_id} had an old VM's writes {sorted(revived)} at {read.end}"
    for changes in by_sandbox(history).values():
        for before, change in pairwise(changes):
            least = before.generation + (before.state == "paused" and change.state == "running")
            if change.generation < least:
                yield f"{change.sandbox_id} was {change.type} in generation {change.generation}"


def quotas_hold(history: History) -> Iterator[str]:
    """An event's time is before its commit. So a sandbox counts only from when it has started,
    which follows the commit that admitted it."""
    states: dict[str, str] = {}
    for change in sorted(history.changes, key=lambda change: change.time):
        if change.state == "running" or change.sandbox_id in states:
            states[change.sandbox_id] = change.state
        if change.state == "deleted":
            states.pop(change.sandbox_id, None)
        running = sum(state == "running" for state in states.values())
        if len(states) > history.max_sandboxes or running > history.max_running:
            yield f"{len(states)} sandboxes existed and {running} ran at {change.time}"


def events_are_whole(history: History) -> Iterator[str]:
    """The other rules lean on them, and would pass more easily if some were missing."""
    changes = by_sandbox(history)
    for sandbox_id in {call.sandbox_id for call in (*history.writes, *history.saves)}:
        own = changes[sandbox_id]
        if not own or (own[0].type, own[-1].type) != ("created", "deleted"):
            yield f"the events of {sandbox_id} lack their beginning or their end"
        for before, change in pairwise(own):
            if before.state not in FOLLOWS.get(change.type, {before.state}):
                yield f"{sandbox_id} was {change.type} at {change.time}, when it was {before.state}"


def nothing_leaks(history: History) -> Iterator[str]:
    yield from history.leftovers


RULES: list[Callable[[History], Iterator[str]]] = [
    writes_last,
    saves_last,
    superseded_traffic_is_refused,
    superseded_snapshots_are_refused,
    quotas_hold,
    events_are_whole,
    nothing_leaks,
]


def check(history: History) -> dict[str, list[str]]:
    """The rules that were broken, by name, each with its first few cases."""
    broken = {rule.__name__: list(rule(history))[:5] for rule in RULES}
    return {name: cases for name, cases in broken.items() if cases}
