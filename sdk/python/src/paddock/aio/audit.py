from __future__ import annotations

import os
from collections.abc import AsyncIterator

from paddock import _policy_wire, _wire
from paddock.aio import _download
from paddock.aio._transport import Transport
from paddock.aio.stream import Stream
from paddock.audit import AuditKind, AuditRecord, Kinds
from paddock.chain import chain_of
from paddock.errors import InvalidArgumentError
from paddock.v1 import audit_pb2 as pb

_PAGE_SIZE = 1000


class Audit:
    """`client.audit`. A member must name one of its sandboxes; approvers and admins see all."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(
        self,
        *,
        sandbox_id: str = "",
        kinds: Kinds = (),
        action: str = "",
        outcome: str = "",
        actor: str = "",
        since: _wire.Time | None = None,
        until: _wire.Time | None = None,
        position: int = 0,
        newest_first: bool = False,
        page_size: int = _PAGE_SIZE,
    ) -> AsyncIterator[AuditRecord]:
        """In the order of their arrival. `actor` is the id of a link in their chains."""
        request = _request(sandbox_id, kinds, action, outcome, actor, since)
        request.MergeFrom(pb.ListAuditRecordsRequest(end_time=_wire.timestamp(until)))
        request.position = position
        request.newest_first = newest_first
        request.page_size = page_size
        async for page in self._transport.pages(request, pb.ListAuditRecordsResponse):
            for each in page.records:
                yield _record(each)

    def follow(
        self,
        *,
        sandbox_id: str = "",
        kinds: Kinds = (),
        action: str = "",
        outcome: str = "",
        actor: str = "",
        since: _wire.Time | None = None,
    ) -> Stream[AuditRecord]:
        """The log, and then each new record, until the stream is closed."""
        request = _request(sandbox_id, kinds, action, outcome, actor, since)
        pages = self._transport.follow(request, pb.ListAuditRecordsResponse)
        return Stream((_record(each) async for page in pages for each in page.records), pages.close)

    async def export(self, destination: str | os.PathLike[str], *, after: int = 0) -> None:
        """Writes the log, or what came `after` a position, as a signed file of JSON lines."""
        request = pb.ExportAuditLogRequest(after_position=after)
        pages = self._transport.pages(request, pb.ExportAuditLogResponse)
        pieces = (page.text.encode() async for page in pages)
        await _download.save(Stream(pieces, lambda: None), destination)

    async def checkpoint(self) -> str:
        """A signed line on how the log ends now, to be kept elsewhere."""
        request = pb.GetAuditCheckpointRequest()
        reply = await self._transport.call(request, pb.GetAuditCheckpointResponse)
        return reply.text

    async def keys(self) -> str:
        """Public keys, as PEM. They verify exports and checkpoints."""
        reply = await self._transport.call(pb.GetAuditKeysRequest(), pb.GetAuditKeysResponse)
        return reply.public_keys

    async def purge(self, *, sandbox_id: str = "", position: int = 0) -> int:
        """Erases what one sandbox's records say, or one record. Returns how many that was."""
        if bool(sandbox_id) == bool(position):
            raise InvalidArgumentError("name either a sandbox_id or a position to purge")
        request = pb.PurgeAuditRecordsRequest(
            sandbox_id=sandbox_id or None, position=position or None
        )
        reply = await self._transport.call(request, pb.PurgeAuditRecordsResponse, patient=True)
        return reply.purged_count


def position_of(event: AuditRecord | int | None) -> int | None:
    return event.position if isinstance(event, AuditRecord) else event


def _request(
    sandbox_id: str, kinds: Kinds, action: str, outcome: str, actor: str, since: _wire.Time | None
) -> pb.ListAuditRecordsRequest:
    return pb.ListAuditRecordsRequest(
        sandbox_id=sandbox_id,
        kinds=_wire.enum_names(pb.AuditKind, kinds),
        action=action,
        outcome=outcome,
        actor=actor,
        start_time=_wire.timestamp(since),
        page_size=_PAGE_SIZE,
    )


def _record(message: pb.AuditRecord) -> AuditRecord:
    event = message.event
    return AuditRecord(
        position=message.position,
        arrive_time=_wire.time(message.arrive_time),
        purged=message.purged,
        kind=_wire.word(AuditKind, pb.AuditKind, event.kind),
        sandbox_id=event.sandbox_id,
        time=_wire.time(message.arrive_time if message.purged else event.time),
        action=event.action,
        outcome=event.outcome,
        chain=chain_of(event.chain),
        key_id=event.key_id,
        peer=event.peer,
        request_id=event.request_id,
        argv=tuple(event.argv),
        secrets=tuple(event.secrets),
        egress=_policy_wire.entry(event.egress) if event.HasField("egress") else None,
        details=dict(event.details),
    )
