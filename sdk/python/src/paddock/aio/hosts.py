from __future__ import annotations

from collections.abc import AsyncIterator

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.hosts import Host, HostDetails, JoinToken, NewJoinToken
from paddock.v1 import hosts_pb2 as pb


class Hosts:
    """For operators: `client.hosts`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(self) -> AsyncIterator[Host]:
        async for page in self._transport.pages(pb.ListHostsRequest(), pb.ListHostsResponse):
            for each in page.hosts:
                yield _host(each)

    async def get(self, host_id: str) -> HostDetails:
        reply = await self._transport.call(pb.GetHostRequest(host_id=host_id), pb.GetHostResponse)
        return HostDetails(
            host=_host(reply.host),
            remaining_count=reply.remaining_count,
            obstacle=reply.obstacle,
            certificate_expire_time=_wire.optional_time(reply, "certificate_expire_time"),
        )

    async def cordon(self, host_id: str) -> None:
        """Keeps new sandboxes off it, and leaves those that it has."""
        await self._transport.call(pb.CordonHostRequest(host_id=host_id), pb.CordonHostResponse)

    async def uncordon(self, host_id: str) -> None:
        await self._transport.call(pb.UncordonHostRequest(host_id=host_id), pb.UncordonHostResponse)

    async def drain(self, host_id: str) -> None:
        """Begins to move its sandboxes to other hosts. `get` tells how far that has come."""
        await self._transport.call(pb.DrainHostRequest(host_id=host_id), pb.DrainHostResponse)

    async def remove(self, host_id: str, *, force: bool = False) -> None:
        """With `force`, it need not be empty, and the sandboxes that it has are given up."""
        request = pb.RemoveHostRequest(host_id=host_id, force=force)
        await self._transport.call(request, pb.RemoveHostResponse)

    async def clear_cache(self, host_id: str) -> None:
        """Has it drop its copies of the snapshots that none of its sandboxes uses."""
        request = pb.ClearHostCacheRequest(host_id=host_id)
        await self._transport.call(request, pb.ClearHostCacheResponse)

    async def create_token(
        self, *, uses: int = 1, lifetime: _wire.Seconds | None = None
    ) -> NewJoinToken:
        """For `paddock host join`, by default within an hour. Its secret is shown this once."""
        request = pb.CreateJoinTokenRequest(uses=uses, lifetime=_wire.duration(lifetime))
        reply = await self._transport.call(request, pb.CreateJoinTokenResponse)
        return NewJoinToken(_token(reply.token), reply.secret)

    async def list_tokens(self) -> AsyncIterator[JoinToken]:
        """Those that can still be used."""
        request = pb.ListJoinTokensRequest()
        async for page in self._transport.pages(request, pb.ListJoinTokensResponse):
            for each in page.tokens:
                yield _token(each)

    async def revoke_token(self, token_id: str) -> None:
        """Hosts that have joined with it stay."""
        request = pb.RevokeJoinTokenRequest(token_id=token_id)
        await self._transport.call(request, pb.RevokeJoinTokenResponse)


def _token(message: pb.JoinToken) -> JoinToken:
    created, expires = _wire.time(message.create_time), _wire.time(message.expire_time)
    return JoinToken(message.id, message.uses_left, created, expires)


def _host(message: pb.Host) -> Host:
    return Host(
        id=message.id,
        ready=message.ready,
        runtime=message.runtime,
        runtime_reason=message.runtime_reason,
        max_sandbox_vcpus=message.max_sandbox_vcpus,
        total_memory_mib=message.total_memory_mib,
        memory_used_mib=message.memory_used_mib,
        sandbox_count=message.sandbox_count,
        pooled_count=message.pooled_count,
        pool_size=message.pool_size,
        labels=dict(message.labels),
        cpu_features=list(message.cpu_features),
        total_vcpus=message.total_vcpus,
        vcpus_used=message.vcpus_used,
        templates=list(message.templates),
        heartbeat_time=_wire.time(message.heartbeat_time),
        fetched_bytes=message.fetched_bytes,
        egress_connected=message.egress_connected,
        cordoned=message.cordoned,
        draining=message.draining,
    )
