from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Literal

from google.protobuf.wrappers_pb2 import BoolValue

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.quotas import Usage
from paddock.tenants import Tenant
from paddock.v1 import quotas_pb2
from paddock.v1 import tenants_pb2 as pb


class Tenants:
    """`client.tenants`. `tenant` is a name or an id, and where it may be left out, the caller's."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def create(self, name: str) -> Tenant:
        request = pb.CreateTenantRequest(name=name)
        reply = await self._transport.call(request, pb.CreateTenantResponse)
        return tenant_of(reply.tenant)

    async def list(self) -> AsyncIterator[Tenant]:
        async for page in self._transport.pages(pb.ListTenantsRequest(), pb.ListTenantsResponse):
            for each in page.tenants:
                yield tenant_of(each)

    async def update(self, tenant: str = "", *, purge_on_delete: bool | None = None) -> Tenant:
        """Changes those settings that are given."""
        purge = None if purge_on_delete is None else BoolValue(value=purge_on_delete)
        request = pb.UpdateTenantRequest(tenant=tenant, purge_on_delete=purge)
        reply = await self._transport.call(request, pb.UpdateTenantResponse)
        return tenant_of(reply.tenant)

    async def delete(self, tenant: str) -> None:
        """With its keys, sandboxes and snapshots."""
        await self._transport.call(pb.DeleteTenantRequest(tenant=tenant), pb.DeleteTenantResponse)

    async def usage(
        self,
        tenant: str = "",
        *,
        all_tenants: bool = False,
        since: _wire.Time | None = None,
        until: _wire.Time | None = None,
        period: Literal["hour", "day", "month"] | None = None,
    ) -> AsyncIterator[Usage]:
        """Oldest first. Times are rounded down to the hour. Default: this month so far, in UTC."""
        request = quotas_pb2.ListUsageRequest(
            tenant=tenant,
            all_tenants=all_tenants,
            start_time=_wire.timestamp(since),
            end_time=_wire.timestamp(until),
            period=_wire.enum_name(quotas_pb2.UsagePeriod, period),
        )
        async for page in self._transport.pages(request, quotas_pb2.ListUsageResponse):
            for each in page.usage:
                yield _usage(each)


def tenant_of(message: pb.Tenant) -> Tenant:
    created = _wire.time(message.create_time)
    return Tenant(message.id, message.name, created, message.purge_on_delete)


def _usage(message: quotas_pb2.Usage) -> Usage:
    return Usage(
        tenant_id=message.tenant_id,
        tenant_name=message.tenant_name,
        start_time=_wire.time(message.start_time),
        end_time=_wire.time(message.end_time),
        sandbox_seconds=message.sandbox_seconds,
        vcpu_seconds=message.vcpu_seconds,
        memory_mib_seconds=message.memory_mib_seconds,
        storage_mib_seconds=message.storage_mib_seconds,
        egress_sent_bytes=message.egress_sent_bytes,
        egress_received_bytes=message.egress_received_bytes,
    )
