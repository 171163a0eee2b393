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
    detail: str = ""

    def describe(self) -> str:
        loss = f", back to {self.back_to}" if self.back_to else ""
        return f"{self.type} on {self.host_id} as {self.generation} {self.detail}{loss}"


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
    notes: list[tuple[datetime, str]] = field(default_factory=list)
    """Faults and refusals, for whoever reads the timeline."""

    def note(self, text: str) -> None:
        self.notes.append((now(), text))

    def headline(self) -> str:
        losses = sum(change.back_to is not None for change in self.changes)
        return (
            f"{self.faults.total()} faults, {len(self.writes)} writes, {len(self.saves)} saves, "
            f"{losses} sandboxes lost with a host, {len(self.answers)} answers from guests"
        )

    def summary(self) -> str:
        sandboxes = {change.sandbox_id for change in self.changes}
        snapshots = sum(map(len, self.snapshot_times.values()))
        lines = [
            self.headline(),
            f"{len(self.changes)} events of {len(sandboxes)} sandboxes, "
            f"{snapshots} rolling and forks' snapshots",
        ]
        for counts in (self.faults, self.outcomes):
            lines += [f"{count:6} {name}" for name, count in sorted(counts.items())]
        return "\n".join(lines)

    def timeline(self) -> str:
        entries = list(self.notes)
        entries += [(c.time, f"{c.sandbox_id} {c.describe()}") for c in self.changes]
        entries += [
            (w.end, f"{w.sandbox_id} wrote {w.number} since {w.begin}") for w in self.writes
        ]
        entries += [(s.end, f"{s.sandbox_id} saved since {s.begin}") for s in self.saves]
        entries += [
            (a.asked, f"{a.sandbox_id} answered from {a.host_id}, connected at {a.connected}")
            for a in self.answers
        ]
        return "".join(f"{time} {text}\n" for time, text in sorted(entries))
