"""The promises that a history must keep. Each rule yields what breaks it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise

from faults.history import Change, History, Write


def by_sandbox(history: History) -> dict[str, list[Change]]:
    changes = defaultdict(list)
    for change in history.changes:
        changes[change.sandbox_id].append(change)
    return changes


def losses(history: History) -> Iterator[tuple[Change, datetime]]:
    return ((change, change.back_to) for change in history.changes if change.back_to)


class Logs:
    """What each sandbox's log must hold."""

    def __init__(self, history: History) -> None:
        self._origins = history.origins
        self._changes = by_sandbox(history)
        self._writes: dict[str, list[Write]] = defaultdict(list)
        for write in history.writes:
            self._writes[write.sandbox_id].append(write)

    def _may_be_undone(self, write: Write, until: datetime) -> bool:
        """Not one that began after the loss: only a superseded VM could have taken and lost it."""
        return any(
            loss.back_to and loss.back_to <= write.end and write.begin <= loss.time <= until
            for loss in self._changes[write.sandbox_id]
        )

    def due(self, sandbox_id: str, begin: datetime, end: datetime) -> set[int]:
        """For a call that read or saved it between the two times."""
        earlier = (write for write in self._writes[sandbox_id] if write.end <= begin)
        numbers = {write.number for write in earlier if not self._may_be_undone(write, end)}
        if origin := self._origins.get(sandbox_id):
            numbers |= self.due(origin.sandbox_id, origin.begin, origin.end)
        return numbers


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
    """One from the time that was lost would have been gone back to, had it been accepted first."""
    for loss, back_to in losses(history):
        for time in history.snapshot_times.get(loss.sandbox_id, ()):
            if back_to < time < loss.time:
                yield f"{loss.sandbox_id} has a snapshot of {time}, from a VM that was given up"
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


def nothing_leaks(history: History) -> Iterator[str]:
    yield from history.leftovers


RULES: list[Callable[[History], Iterator[str]]] = [
    writes_last,
    saves_last,
    superseded_traffic_is_refused,
    superseded_snapshots_are_refused,
    quotas_hold,
    nothing_leaks,
]


def check(history: History) -> dict[str, list[str]]:
    """The rules that were broken, by name, each with its first few cases."""
    broken = {rule.__name__: list(rule(history))[:5] for rule in RULES}
    return {name: cases for name, cases in broken.items() if cases}
