from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import fields
from datetime import datetime
from types import EllipsisType
from typing import Literal

from google.protobuf.wrappers_pb2 import UInt64Value

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.quotas import Limit, Quota, QuotaStatus, QuotaUse, Usage
from paddock.v1 import quotas_pb2 as pb


class Quotas:
    """What tenants may use, and what they have used: `client.quotas`.

    `tenant` is a name or an id. Default: the caller's.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, tenant: str = "") -> QuotaStatus:
        reply = await self._transport.call(pb.GetQuotaRequest(tenant=tenant), pb.GetQuotaResponse)
        use = reply.use
        return QuotaStatus(
            _quota(reply.quota),
            QuotaUse(use.sandboxes, use.vcpus, use.memory_mib, use.stored_bytes),
        )

    async def update(
        self,
        tenant: str = "",
        *,
        sandboxes: Limit = ...,
        vcpus: Limit = ...,
        memory_mib: Limit = ...,
        stored_bytes: Limit = ...,
        calls_per_second: Limit = ...,
    ) -> Quota:
        """Changes the limits that are given. None lifts one."""
        request = pb.UpdateQuotaRequest(tenant=tenant)
        limits = (sandboxes, vcpus, memory_mib, stored_bytes, calls_per_second)
        for field, limit in zip(fields(Quota), limits, strict=True):
            if limit is None:
                request.lift.append(field.name)
            elif not isinstance(limit, EllipsisType):
                getattr(request.quota, field.name).CopyFrom(UInt64Value(value=limit))
        reply = await self._transport.call(request, pb.UpdateQuotaResponse)
        return _quota(reply.quota)

    async def usage(
        self,
        tenant: str = "",
        *,
        all_tenants: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        by: Literal["hour", "day", "month"] | None = None,
    ) -> AsyncIterator[Usage]:
        """Oldest first. Times are rounded down to the hour. Default: this month so far, in UTC."""
        request = pb.ListUsageRequest(
            tenant=tenant,
            all_tenants=all_tenants,
            start_time=_wire.timestamp(since),
            end_time=_wire.timestamp(until),
            period=f"USAGE_PERIOD_{by.upper()}" if by else None,
        )
        async for page in self._transport.pages(request, pb.ListUsageResponse):
            for each in page.usage:
                yield _usage(each)


def _quota(message: pb.Quota) -> Quota:
    limits = {field.name: limit.value for field, limit in message.ListFields()}
    return Quota(*(limits.get(field.name) for field in fields(Quota)))


def _usage(message: pb.Usage) -> Usage:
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
