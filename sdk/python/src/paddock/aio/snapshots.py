from __future__ import annotations

from collections.abc import AsyncIterator, Iterable

from paddock import _wire
from paddock.aio._transport import Replies, Transport
from paddock.aio.stream import Stream
from paddock.models import Collection, Damage, Snapshot, SnapshotKind, Verification
from paddock.v1 import snapshots_pb2 as pb


class Snapshots:
    """The tenant's snapshots, and the store's upkeep: `client.snapshots`.

    `snapshot` is one, or its id or name. `Sandbox.snapshot` takes one.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, snapshot: Snapshot | str) -> Snapshot:
        request = pb.GetSnapshotRequest(snapshot=_wire.snapshot_name(snapshot))
        reply = await self._transport.call(request, pb.GetSnapshotResponse)
        return _wire.snapshot(reply.snapshot)

    async def list(
        self, *, sandbox_id: str = "", kinds: SnapshotKind | str | Iterable[SnapshotKind | str] = ()
    ) -> AsyncIterator[Snapshot]:
        """Newest first. The sandbox may have been deleted."""
        request = pb.ListSnapshotsRequest(
            sandbox_id=sandbox_id, kinds=_wire.enum_names(pb.SnapshotKind, kinds)
        )
        async for page in self._transport.pages(request, pb.ListSnapshotsResponse):
            for each in page.snapshots:
                yield _wire.snapshot(each)

    async def delete(self, snapshot: Snapshot | str) -> None:
        """Sandboxes that were made from it run on."""
        request = pb.DeleteSnapshotRequest(snapshot=_wire.snapshot_name(snapshot))
        await self._transport.call(request, pb.DeleteSnapshotResponse)

    async def verify(self) -> Verification:
        """Reads back and authenticates all that the store holds."""
        replies: Replies[pb.VerifySnapshotsResponse]
        replies = Replies(self._transport, pb.VerifySnapshotsRequest(), lambda: None)
        damage: list[Damage] = []
        last = pb.VerifySnapshotsResponse()
        async with Stream(replies, replies.close) as progress:
            async for last in progress:
                damage += map(_damage, last.damage)
        return Verification(
            snapshot_count=last.snapshot_count,
            chunk_count=last.chunk_count,
            byte_count=last.byte_count,
            orphan_count=last.orphan_count,
            damage=damage,
            volume_count=last.volume_count,
        )

    async def collect(self) -> Collection:
        """Frees at once the space of snapshots that are gone."""
        request = pb.CollectSnapshotsRequest()
        reply = await self._transport.call(request, pb.CollectSnapshotsResponse, patient=True)
        return Collection(reply.freed_bytes, reply.kept_bytes)


def _damage(message: pb.VerifySnapshotsResponse.Damage) -> Damage:
    return Damage(message.tenant_id, message.snapshot_id, message.problem, message.volume_id)
