from __future__ import annotations

import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from paddock import _wire
from paddock._io import tasks as io
from paddock.aio._transport import Transport
from paddock.approvals import Approval, ApprovalState, Decision, HeldRequest, HeldToolCall, Webhook
from paddock.chain import chain_of
from paddock.errors import DataLossError, DeadlineExceededError
from paddock.v1 import approvals_pb2 as pb

T = TypeVar("T")

_POLL_SECONDS = 0.25


class Approvals:
    """Approvals and their webhooks: `client.approvals`. `approval` is one, or its id."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(
        self, *, sandbox_id: str = "", state: ApprovalState | str | None = None, page_size: int = 0
    ) -> AsyncIterator[Approval]:
        """Newest first."""
        request = pb.ListApprovalsRequest(
            sandbox_id=sandbox_id,
            state=_wire.enum_name(pb.ApprovalState, state),
            page_size=page_size,
        )
        async for page in self._transport.pages(request, pb.ListApprovalsResponse):
            for each in page.approvals:
                yield _approval(each)

    async def get(self, approval: Approval | str) -> Approval:
        request = pb.GetApprovalRequest(approval_id=_id_of(approval))
        reply = await self._transport.call(request, pb.GetApprovalResponse)
        return _approval(reply.approval)

    async def wait(self, *, sandbox_id: str = "", timeout: _wire.Seconds | None = None) -> Approval:
        """The oldest that is pending, as soon as there is one."""

        async def oldest() -> Approval | None:
            listed = self.list(sandbox_id=sandbox_id, state=ApprovalState.PENDING)
            pending = [each async for each in listed]
            return await self.get(pending[-1]) if pending else None

        return await _poll(oldest, timeout, "nothing has asked for an approval")

    async def wait_for_end(
        self, approval: Approval | str, *, timeout: _wire.Seconds | None = None
    ) -> Approval:
        """Says what became of it."""

        async def ended() -> Approval | None:
            now = await self.get(approval)
            return now if now.end_time else None

        return await _poll(ended, timeout, f"approval {_id_of(approval)} has not ended")

    async def body(self, approval: Approval | str) -> AsyncIterator[bytes]:
        """The whole body in pieces, checked at its end against the approval's digest."""
        shown = await self.get(approval) if isinstance(approval, str) else approval
        request = pb.ReadApprovalBodyRequest(approval_id=shown.id)
        digest = hashlib.sha256()
        while (page := await self._transport.call(request, pb.ReadApprovalBodyResponse)).data:
            digest.update(page.data)
            request.offset += len(page.data)
            yield page.data
        if digest.hexdigest() != shown.body_sha256:
            raise DataLossError("the body does not match its SHA-256; do not approve it")

    async def approve(self, approval: Approval | str, comment: str = "") -> Approval:
        """Lets that one request go, once."""
        return await self._decide(approval, pb.DECISION_APPROVE, comment)

    async def deny(self, approval: Approval | str, comment: str = "") -> Approval:
        """The agent reads the comment."""
        return await self._decide(approval, pb.DECISION_DENY, comment)

    async def _decide(
        self, approval: Approval | str, decision: pb.Decision, comment: str
    ) -> Approval:
        request = pb.DecideApprovalRequest(
            approval_id=_id_of(approval), decision=decision, comment=comment
        )
        reply = await self._transport.call(request, pb.DecideApprovalResponse)
        return _approval(reply.approval)

    async def set_webhook(self, name: str, url: str, *, rotate_secret: bool = False) -> str | None:
        """Returns the secret that signs its messages, if this call has made one."""
        request = pb.SetApprovalWebhookRequest(name=name, url=url, rotate_secret=rotate_secret)
        reply = await self._transport.call(request, pb.SetApprovalWebhookResponse)
        return reply.signing_secret or None

    async def list_webhooks(self) -> tuple[Webhook, ...]:
        request = pb.ListApprovalWebhooksRequest()
        reply = await self._transport.call(request, pb.ListApprovalWebhooksResponse)
        return tuple(map(_webhook, reply.webhooks))

    async def delete_webhook(self, name: str) -> None:
        request = pb.DeleteApprovalWebhookRequest(name=name)
        await self._transport.call(request, pb.DeleteApprovalWebhookResponse)


async def _poll(
    probe: Callable[[], Awaitable[T | None]], timeout: _wire.Seconds | None, otherwise: str
) -> T:
    start = time.monotonic()
    while (found := await probe()) is None:
        if timeout is not None and time.monotonic() - start >= _wire.seconds(timeout):
            raise DeadlineExceededError(otherwise)
        await io.sleep(_POLL_SECONDS)
    return found


def _id_of(approval: Approval | str) -> str:
    return approval if isinstance(approval, str) else approval.id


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
        end_time=_wire.optional_time(message, "end_time"),
        status=message.status,
        detail=message.detail,
    )


def _webhook(message: pb.ApprovalWebhook) -> Webhook:
    tried = _wire.optional_time(message, "attempt_time")
    return Webhook(
        message.name, message.url, _wire.time(message.update_time), tried, message.failure
    )
