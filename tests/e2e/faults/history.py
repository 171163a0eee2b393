"""All that a run has seen. The fleet and the tests share one clock."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Call:
    """One that was acknowledged. It took effect at some moment between its two times."""

    sandbox_id: str
    begin: datetime
    end: datetime


@dataclass(frozen=True)
class Write(Call):
    """It added `number` to the sandbox's log, and then found `seen` there."""

    number: int
    seen: frozenset[int]


@dataclass(frozen=True)
class Change:
    """An event of the fleet's."""

    type: str
    time: datetime
    sandbox_id: str
    state: str
    host_id: str
    generation: int
    back_to: datetime | None = None
    """Set if its host was lost: the time of the state that it goes on from."""


@dataclass(frozen=True)
class Answer:
    """A guest has answered a question from outside, so its traffic still flowed after `asked`."""

    sandbox_id: str
    host_id: str
    connected: datetime
    asked: datetime


@dataclass
class History:
    max_sandboxes: int
    max_running: int
    writes: list[Write] = field(default_factory=list)
    saves: list[Call] = field(default_factory=list)
    """Pauses, snapshots and forks."""
    origins: dict[str, Call] = field(default_factory=dict)
    """The save that a sandbox was made from."""
    changes: list[Change] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    snapshot_times: dict[str, set[datetime]] = field(default_factory=dict)
    """Of those that each sandbox has had."""
    unusable: list[str] = field(default_factory=list)
    """The sandboxes and snapshots that could not be read at the end."""
    leftovers: list[str] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)

    def summary(self) -> str:
        losses = sum(change.back_to is not None for change in self.changes)
        lines = [
            f"{self.faults.total()} faults, {len(self.writes)} writes, {len(self.saves)} saves, "
            f"{losses} sandboxes lost with a host, {len(self.answers)} answers from guests"
        ]
        for counts in (self.faults, self.outcomes):
            lines += [f"{count:6} {name}" for name, count in sorted(counts.items())]
        return "\n".join(lines)
