"""What the guest agent says of the sandbox, each time that it is created or restored."""

import os
from dataclasses import dataclass
from pathlib import Path

FORMAT = "1"


@dataclass(frozen=True)
class Activation:
    id: str  # a new one means that this memory may have copies elsewhere
    variables: dict[str, str]


@dataclass(frozen=True)
class Changes:
    variables: dict[str, str | None]  # None for one that is gone
    cloned: bool


def changes_between(before: Activation, now: Activation) -> Changes:
    names = before.variables.keys() | now.variables.keys()
    changed = (name for name in names if before.variables.get(name) != now.variables.get(name))
    return Changes({name: now.variables.get(name) for name in changed}, now.id != before.id)


def read_activation(path: Path) -> Activation:
    """Raises OSError or ValueError."""
    fields = os.fsdecode(path.read_bytes()).split("\0")[:-1]
    if len(fields) < 2 or fields[0] != FORMAT:
        raise ValueError(f"{path} is not in format {FORMAT}")
    pairs = (field.partition("=") for field in fields[2:])
    return Activation(fields[1], {name: value for name, _, value in pairs})
