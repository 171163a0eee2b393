"""The tenant's audit log. It outlasts sandboxes, and `paddock audit verify` checks its exports."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from paddock.chain import Chain
from paddock.models import Word
from paddock.policy import EgressLogEntry


class AuditKind(Word):
    UNKNOWN = "unknown"
    LIFECYCLE = "lifecycle"
    COMMAND = "command"
    FILE = "file"
    PORT = "port"
    EGRESS = "egress"
    SECRET_USE = "secret_use"
    """Only a filter: it finds records of any kind that have `secrets`."""
    TOOL = "tool"
    APPROVAL = "approval"
    ADMIN = "admin"
    LOG = "log"
    """What was done to the log itself."""


Kinds = AuditKind | str | Iterable[AuditKind | str]


@dataclass(frozen=True)
class AuditRecord:
    """Once it is `purged`, only its position, arrival, kind and sandbox are left."""

    position: int
    arrive_time: datetime
    purged: bool
    kind: AuditKind
    sandbox_id: str
    time: datetime
    """When the event began; if it is purged, when it arrived."""
    action: str
    """A call, such as "StartProcess", or a word, such as "paused"."""
    outcome: str
    chain: Chain
    key_id: str
    peer: str
    request_id: str
    argv: tuple[str, ...]
    secrets: tuple[str, ...]
    egress: EgressLogEntry | None
    details: Mapping[str, str]
