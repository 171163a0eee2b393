from __future__ import annotations

from collections.abc import AsyncIterator, Iterable

from paddock import _policy_wire, _wire
from paddock.aio._transport import Transport
from paddock.policy import (
    CeilingKind,
    EffectivePolicy,
    Grant,
    Policy,
    Rule,
    RuleSet,
    TenantNetwork,
)
from paddock.v1 import network_pb2 as pb


class Network:
    """Rule sets, ceilings and grants: `client.network`.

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
            kind=_wire.enum_name(pb.CeilingKind, kind),
            policy=None if policy is None else _policy_wire.policy_message(policy),
        )
        request = pb.SetCeilingRequest(tenant=tenant, ceiling=ceiling)
        await self._transport.call(request, pb.SetCeilingResponse)

    async def set_grant(self, grant: Grant, *, tenant: str = "") -> Grant:
        """Replaces the tenant's open ranges, static hosts and limits."""
        request = pb.SetNetworkGrantRequest(tenant=tenant, grant=_policy_wire.grant_message(grant))
        reply = await self._transport.call(request, pb.SetNetworkGrantResponse)
        return _policy_wire.grant(reply.grant)

    async def get_tenant(self, *, tenant: str = "") -> TenantNetwork:
        """The tenant's ceilings and grant."""
        request = pb.GetTenantNetworkRequest(tenant=tenant)
        reply = await self._transport.call(request, pb.GetTenantNetworkResponse)
        return TenantNetwork(_policy_wire.ceilings(reply.ceilings), _policy_wire.grant(reply.grant))
