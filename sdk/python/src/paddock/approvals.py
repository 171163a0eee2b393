"""Requests and tool calls that wait for a person's word, because a rule says `ask`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from paddock.chain import Chain
from paddock.models import Word


class ApprovalState(Word):
    PENDING = "pending"
    APPROVED = "approved"
    RELEASED = "released"
    """The gateway is sending it."""
    SENT = "sent"
    UNKNOWN = "unknown"
    """It went out once or not at all, and never will again."""
    DENIED = "denied"
    EXPIRED = "expired"
    NOT_SENT = "not_sent"
    """The sandbox stopped waiting, or something else stopped the request."""


@dataclass(frozen=True)
class HeldRequest:
    """As the sandbox sent it, with placeholders. Bytes that are not printable ASCII are escaped."""

    method: str
    url: str
    headers: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class HeldToolCall:
    """Its arguments are the approval's body, as JSON."""

    server: str
    tool: str


@dataclass(frozen=True)
class Decision:
    approved: bool
    key_id: str
    chain: Chain
    comment: str
    time: datetime


@dataclass(frozen=True)
class Approval:
    id: str
    state: ApprovalState
    sandbox_id: str
    owner: str
    chain: Chain
    rule: str
    request: HeldRequest | None
    tool_call: HeldToolCall | None
    body_size: int
    body_sha256: str
    body_start: bytes
    """The first 4 KiB. In a list, it and the request's headers are empty."""
    create_time: datetime
    expire_time: datetime
    decision: Decision | None
    end_time: datetime | None
    status: int
    """The server's, once it is SENT."""
    detail: str
    """Why it was not sent, or why its fate is unknown."""


@dataclass(frozen=True)
class Webhook:
    name: str
    url: str
    update_time: datetime
    attempt_time: datetime | None
    failure: str
    """Why the last try to deliver a message failed, if it did."""
