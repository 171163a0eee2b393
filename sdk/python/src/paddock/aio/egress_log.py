from __future__ import annotations

from collections.abc import AsyncIterator

from paddock import _policy_wire, _wire
from paddock.aio._transport import Transport
from paddock.aio.stream import Stream
from paddock.policy import EgressLogEntry, Verdict
from paddock.v1 import network_pb2 as pb


class EgressLog:
    """What left the tenant's sandboxes, and what was refused: `client.egress_log`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(
        self,
        *,
        sandbox_id: str = "",
        verdict: Verdict | str | None = None,
        since: _wire.Time | None = None,
        newest_first: bool = False,
        page_size: int = 0,
    ) -> AsyncIterator[EgressLogEntry]:
        """Up to about two seconds ago."""
        request = _request(sandbox_id, verdict, since)
        request.newest_first = newest_first
        request.page_size = page_size
        async for page in self._transport.pages(request, pb.ListEgressLogResponse):
            for each in page.entries:
                yield _policy_wire.entry(each)

    def follow(
        self,
        *,
        sandbox_id: str = "",
        verdict: Verdict | str | None = None,
        since: _wire.Time | None = None,
    ) -> Stream[EgressLogEntry]:
        """The log, and then each new entry, until the stream is closed."""
        request = _request(sandbox_id, verdict, since)
        pages = self._transport.follow(request, pb.ListEgressLogResponse)
        entries = (_policy_wire.entry(each) async for page in pages for each in page.entries)
        return Stream(entries, pages.close)


def _request(
    sandbox_id: str, verdict: str | None, since: _wire.Time | None
) -> pb.ListEgressLogRequest:
    return pb.ListEgressLogRequest(
        sandbox_id=sandbox_id,
        verdict=_wire.enum_name(pb.Verdict, verdict),
        start_time=_wire.timestamp(since),
    )
