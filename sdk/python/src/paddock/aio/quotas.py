from __future__ import annotations

from dataclasses import fields

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.quotas import Limit, Quota, QuotaStatus, QuotaUse
from paddock.v1 import quotas_pb2 as pb


class Quotas:
    """What tenants may use, and how much of that is in use: `client.quotas`.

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
        limits = {
            "sandboxes": sandboxes,
            "vcpus": vcpus,
            "memory_mib": memory_mib,
            "stored_bytes": stored_bytes,
            "calls_per_second": calls_per_second,
        }
        request.lift.extend(_wire.set_limits(request.quota, limits))
        reply = await self._transport.call(request, pb.UpdateQuotaResponse)
        return _quota(reply.quota)


def _quota(message: pb.Quota) -> Quota:
    limits = {field.name: limit.value for field, limit in message.ListFields()}
    return Quota(*(limits.get(field.name) for field in fields(Quota)))
