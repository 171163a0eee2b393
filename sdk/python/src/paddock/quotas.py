from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from types import EllipsisType
from typing import Literal

from google.protobuf.wrappers_pb2 import UInt64Value

from paddock import _wire
from paddock._transport import Transport
from paddock.v1 import quotas_pb2 as pb

Limit = int | None | EllipsisType


@dataclass(frozen=True)
class Quota:
    """None is no limit."""

    sandboxes: int | None
    vcpus: int | None
    memory_mib: int | None
    stored_bytes: int | None
    calls_per_second: int | None


@dataclass(frozen=True)
class QuotaUse:
    sandboxes: int
    vcpus: int
    memory_mib: int
    stored_bytes: int


@dataclass(frozen=True)
class QuotaStatus:
    quota: Quota
    use: QuotaUse


@dataclass(frozen=True)
class Usage:
    """What one tenant used in one period."""

    tenant_id: str
    tenant_name: str
    start_time: datetime
    end_time: datetime
    sandbox_seconds: float
    vcpu_seconds: float
    memory_mib_seconds: float
    storage_mib_seconds: float
    egress_sent_bytes: int
    egress_received_bytes: int


class Quotas:
    """What tenants may use, and what they have used: `client.quotas`.

    `tenant` is a name or an id. Default: the caller's.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def get(self, tenant: str = "") -> QuotaStatus:
        reply = self._transport.call(pb.GetQuotaRequest(tenant=tenant), pb.GetQuotaResponse)
        use = reply.use
        return QuotaStatus(
            _quota(reply.quota),
            QuotaUse(use.sandboxes, use.vcpus, use.memory_mib, use.stored_bytes),
        )

    def update(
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
        return _quota(self._transport.call(request, pb.UpdateQuotaResponse).quota)

    def usage(
        self,
        tenant: str = "",
        *,
        all_tenants: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        by: Literal["hour", "day", "month"] | None = None,
    ) -> Iterator[Usage]:
        """Oldest first. Times are rounded down to the hour. Default: this month so far, in UTC."""
        request = pb.ListUsageRequest(
            tenant=tenant,
            all_tenants=all_tenants,
            start_time=_wire.timestamp(since),
            end_time=_wire.timestamp(until),
            period=f"USAGE_PERIOD_{by.upper()}" if by else None,
        )
        for page in self._transport.pages(request, pb.ListUsageResponse):
            yield from map(_usage, page.usage)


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
