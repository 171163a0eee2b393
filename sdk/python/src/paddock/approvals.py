"""Requests and tool calls that wait for a person's word, because a rule says `ask`."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from paddock import _wire
from paddock._transport import Transport
from paddock.chain import Chain, chain_of
from paddock.errors import DataLossError, DeadlineExceededError, InvalidArgumentError
from paddock.models import Word
from paddock.v1 import approvals_pb2 as pb

T = TypeVar("T")

_POLL_SECONDS = 0.25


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


class Approvals:
    """Approvals and their webhooks: `client.approvals`. `approval` is one, or its id."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def list(
        self, *, sandbox_id: str = "", state: ApprovalState | str | None = None, page_size: int = 0
    ) -> Iterator[Approval]:
        """Newest first."""
        request = pb.ListApprovalsRequest(
            sandbox_id=sandbox_id, state=_state_name(state), page_size=page_size
        )
        for page in self._transport.pages(request, pb.ListApprovalsResponse):
            yield from map(_approval, page.approvals)

    def get(self, approval: Approval | str) -> Approval:
        request = pb.GetApprovalRequest(approval_id=_id_of(approval))
        return _approval(self._transport.call(request, pb.GetApprovalResponse).approval)

    def wait(self, *, sandbox_id: str = "", timeout: float | None = None) -> Approval:
        """The oldest that is pending, as soon as there is one."""

        def oldest() -> Approval | None:
            pending = [*self.list(sandbox_id=sandbox_id, state=ApprovalState.PENDING)]
            return self.get(pending[-1]) if pending else None

        return _poll(oldest, timeout, "nothing has asked for an approval")

    def wait_for_end(self, approval: Approval | str, *, timeout: float | None = None) -> Approval:
        """Says what became of it."""

        def ended() -> Approval | None:
            now = self.get(approval)
            return now if now.end_time else None

        return _poll(ended, timeout, f"approval {_id_of(approval)} has not ended")

    def body(self, approval: Approval | str) -> Iterator[bytes]:
        """The whole body in pieces, checked at its end against the approval's digest."""
        shown = self.get(approval) if isinstance(approval, str) else approval
        request = pb.ReadApprovalBodyRequest(approval_id=shown.id)
        digest = hashlib.sha256()
        while data := self._transport.call(request, pb.ReadApprovalBodyResponse).data:
            digest.update(data)
            request.offset += len(data)
            yield data
        if digest.hexdigest() != shown.body_sha256:
            raise DataLossError("the body does not match its SHA-256; do not approve it")

    def approve(self, approval: Approval | str, comment: str = "") -> Approval:
        """Lets that one request go, once."""
        return self._decide(approval, pb.DECISION_APPROVE, comment)

    def deny(self, approval: Approval | str, comment: str = "") -> Approval:
        """The agent reads the comment."""
        return self._decide(approval, pb.DECISION_DENY, comment)

    def _decide(self, approval: Approval | str, decision: pb.Decision, comment: str) -> Approval:
        request = pb.DecideApprovalRequest(
            approval_id=_id_of(approval), decision=decision, comment=comment
        )
        return _approval(self._transport.call(request, pb.DecideApprovalResponse).approval)

    def set_webhook(self, name: str, url: str, *, rotate_secret: bool = False) -> str | None:
        """Returns the secret that signs its messages, if this call has made one."""
        request = pb.SetApprovalWebhookRequest(name=name, url=url, rotate_secret=rotate_secret)
        return self._transport.call(request, pb.SetApprovalWebhookResponse).signing_secret or None

    def webhooks(self) -> tuple[Webhook, ...]:
        request = pb.ListApprovalWebhooksRequest()
        reply = self._transport.call(request, pb.ListApprovalWebhooksResponse)
        return tuple(map(_webhook, reply.webhooks))

    def delete_webhook(self, name: str) -> None:
        request = pb.DeleteApprovalWebhookRequest(name=name)
        self._transport.call(request, pb.DeleteApprovalWebhookResponse)


def _poll(probe: Callable[[], T | None], timeout: float | None, otherwise: str) -> T:
    start = time.monotonic()
    while (found := probe()) is None:
        if timeout is not None and time.monotonic() - start >= timeout:
            raise DeadlineExceededError(otherwise)
        time.sleep(_POLL_SECONDS)
    return found


def _id_of(approval: Approval | str) -> str:
    return approval if isinstance(approval, str) else approval.id


def _state_name(state: str | None) -> str | None:
    """Here UNKNOWN is a state like any other."""
    if state is not None and state.upper() not in ApprovalState.__members__:
        choices = ", ".join(ApprovalState)
        raise InvalidArgumentError(f"unknown state '{state}'; choose from {choices}")
    return state and f"APPROVAL_STATE_{state.upper()}"


def _decision(message: pb.ApprovalDecision) -> Decision:
    chain, when = chain_of(message.chain), _wire.time(message.time)
    return Decision(message.approved, message.key_id, chain, message.comment, when)


def _request(message: pb.HeldRequest) -> HeldRequest:
    headers = tuple((each.name, each.value) for each in message.headers)
    return HeldRequest(message.method, message.url, headers)


def _approval(message: pb.Approval) -> Approval:
    call = HeldToolCall(message.tool_call.server, message.tool_call.tool)
    return Approval(
        id=message.id,
        state=_wire.word(ApprovalState, pb.ApprovalState, message.state),
        sandbox_id=message.sandbox_id,
        owner=message.owner,
        chain=chain_of(message.chain),
        rule=message.rule,
        request=_request(message.request) if message.HasField("request") else None,
        tool_call=call if message.HasField("tool_call") else None,
        body_size=message.body_size,
        body_sha256=message.body_sha256,
        body_start=message.body_start,
        create_time=_wire.time(message.create_time),
        expire_time=_wire.time(message.expire_time),
        decision=_decision(message.decision) if message.HasField("decision") else None,
        end_time=_wire.time(message.end_time) if message.HasField("end_time") else None,
        status=message.status,
        detail=message.detail,
    )


def _webhook(message: pb.ApprovalWebhook) -> Webhook:
    tried = _wire.time(message.attempt_time) if message.HasField("attempt_time") else None
    return Webhook(
        message.name, message.url, _wire.time(message.update_time), tried, message.failure
    )
