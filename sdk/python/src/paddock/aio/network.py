from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from datetime import datetime

from paddock import _policy_wire, _wire
from paddock._io import tasks as io
from paddock.aio._transport import Transport
from paddock.aio.stream import Stream
from paddock.policy import (
    CeilingKind,
    EffectivePolicy,
    EgressEntry,
    Grant,
    Policy,
    Rule,
    RuleSet,
    TenantNetwork,
    Verdict,
)
from paddock.v1 import network_pb2 as pb

_FOLLOW_SECONDS = 1


class Network:
    """Rule sets, ceilings, grants and the egress log: `client.network`.

    A change returns once it is in force, for open connections too. `tenant` is a name or an id,
    and defaults to the caller's.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def resolve(self, policy: Policy) -> EffectivePolicy:
        """Checks a policy, and says what it would come to for a new sandbox."""
        request = pb.ResolvePolicyRequest(policy=_policy_wire.policy_message(policy))
        reply = await self._transport.call(request, pb.ResolvePolicyResponse)
        return _policy_wire.effective(reply.effective)

    async def set_rule_set(
        self, name: str, rules: Iterable[Rule], *, description: str = ""
    ) -> RuleSet:
        """Makes or replaces rules that every tenant's policies can include."""
        messages = map(_policy_wire.rule_message, rules)
        rule_set = pb.RuleSet(name=name, description=description, rules=messages)
        reply = await self._transport.call(
            pb.SetRuleSetRequest(rule_set=rule_set), pb.SetRuleSetResponse
        )
        return _policy_wire.rule_set(reply.rule_set)

    async def list_rule_sets(self) -> AsyncIterator[RuleSet]:
        async for page in self._transport.pages(pb.ListRuleSetsRequest(), pb.ListRuleSetsResponse):
            for each in page.rule_sets:
                yield _policy_wire.rule_set(each)

    async def delete_rule_set(self, name: str) -> None:
        await self._transport.call(pb.DeleteRuleSetRequest(name=name), pb.DeleteRuleSetResponse)

    async def set_ceiling(
        self,
        policy: Policy | None,
        *,
        kind: CeilingKind | str = CeilingKind.TENANT,
        tenant: str = "",
    ) -> None:
        """Bounds every sandbox below it, whatever their own policies allow. None removes it."""
        ceiling = pb.Ceiling(
            kind=_wire.enum_name("CEILING_KIND", CeilingKind, kind),
            policy=None if policy is None else _policy_wire.policy_message(policy),
        )
        request = pb.SetCeilingRequest(tenant=tenant, ceiling=ceiling)
        await self._transport.call(request, pb.SetCeilingResponse)

    async def set_grant(self, grant: Grant, *, tenant: str = "") -> Grant:
        """Replaces the tenant's open ranges, static hosts and limits."""
        request = pb.SetNetworkGrantRequest(tenant=tenant, grant=_policy_wire.grant_message(grant))
        reply = await self._transport.call(request, pb.SetNetworkGrantResponse)
        return _policy_wire.grant(reply.grant)

    async def bounds(self, *, tenant: str = "") -> TenantNetwork:
        """The tenant's ceilings and grant."""
        request = pb.GetTenantNetworkRequest(tenant=tenant)
        reply = await self._transport.call(request, pb.GetTenantNetworkResponse)
        return TenantNetwork(_policy_wire.ceilings(reply.ceilings), _policy_wire.grant(reply.grant))

    async def log(
        self,
        *,
        sandbox_id: str = "",
        verdict: Verdict | str | None = None,
        since: datetime | None = None,
        newest_first: bool = False,
        page_size: int = 0,
    ) -> AsyncIterator[EgressEntry]:
        """What left the tenant's sandboxes and what was refused, up to about two seconds ago."""
        request = _log_request(sandbox_id, verdict, since)
        request.newest_first = newest_first
        request.page_size = page_size
        async for page in self._transport.pages(request, pb.ListEgressLogResponse):
            for each in page.entries:
                yield _policy_wire.entry(each)

    def follow_log(
        self,
        *,
        sandbox_id: str = "",
        verdict: Verdict | str | None = None,
        since: datetime | None = None,
    ) -> Stream[EgressEntry]:
        """The log, and then each new entry, until the stream is closed."""
        request = _log_request(sandbox_id, verdict, since)
        closed = io.Flag()

        async def entries() -> AsyncIterator[EgressEntry]:
            while not closed.is_set():
                page = await self._transport.call(request, pb.ListEgressLogResponse)
                for each in page.entries:
                    yield _policy_wire.entry(each)
                request.page_token = page.next_page_token or page.follow_token
                if not page.next_page_token:
                    await closed.wait(_FOLLOW_SECONDS)

        return Stream(entries(), closed.set)


def _log_request(
    sandbox_id: str, verdict: Verdict | str | None, since: datetime | None
) -> pb.ListEgressLogRequest:
    return pb.ListEgressLogRequest(
        sandbox_id=sandbox_id,
        verdict=pb.VERDICT_UNKNOWN
        if verdict == Verdict.UNKNOWN
        else _wire.enum_name("VERDICT", Verdict, verdict),
        start_time=_wire.timestamp(since),
    )
