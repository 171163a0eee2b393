from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping

from paddock import _wire
from paddock.aio._transport import Replies, Transport
from paddock.aio.monitoring import latest_metrics
from paddock.aio.stream import Stream
from paddock.models import Event, SandboxInfo, SandboxState
from paddock.monitoring import Metrics
from paddock.v1 import sandboxes_pb2 as pb


class Sandboxes:
    """All of the tenant's sandboxes: `client.sandboxes`. `Sandbox` makes and uses one."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(
        self,
        *,
        states: SandboxState | str | Iterable[SandboxState | str] = (),
        labels: Mapping[str, str] | None = None,
        template: str = "",
        parent_sandbox_id: str = "",
        owner: str = "",
        created_since: _wire.Time | None = None,
        oldest_first: bool = False,
        page_size: int = 0,
    ) -> AsyncIterator[SandboxInfo]:
        """The sandboxes that pass every filter, newest first. Pages are fetched as needed."""
        request = pb.ListSandboxesRequest(
            states=_wire.enum_names(pb.SandboxState, states),
            labels=labels,
            template=template,
            parent_sandbox_id=parent_sandbox_id,
            owner=owner,
            min_create_time=_wire.timestamp(created_since),
            oldest_first=oldest_first,
            page_size=page_size,
        )
        async for page in self._transport.pages(request, pb.ListSandboxesResponse):
            for each in page.sandboxes:
                yield _wire.sandbox_info(each)

    async def events(self, *, sandbox_id: str = "", cursor: str = "") -> Stream[Event]:
        """Their lifecycle events from the moment this returns, or after `cursor`."""
        request = pb.WatchEventsRequest(sandbox_id=sandbox_id, cursor=cursor)
        replies: Replies[pb.WatchEventsResponse]
        replies = Replies(self._transport, request, lambda: request)
        opening = await replies.opening()
        request.cursor = cursor or opening.cursor

        async def events() -> AsyncIterator[Event]:
            async for reply in replies:
                if reply.HasField("event"):
                    request.cursor = reply.cursor
                    yield _wire.event(reply)

        return Stream(events(), replies.close)

    async def latest_metrics(self, sandbox_ids: str | Iterable[str]) -> dict[str, Metrics]:
        """Of up to 100 sandboxes. One that has no sample, or is not found, is left out."""
        return await latest_metrics(self._transport, sandbox_ids)
