"""Between policies and the API's messages."""

from __future__ import annotations

import math
from collections.abc import Iterable
from datetime import timedelta

from paddock import _wire
from paddock.policy import (
    Action,
    CeilingKind,
    EffectivePolicy,
    EgressLimits,
    EgressLogEntry,
    Grant,
    OpenRange,
    Policy,
    Protocol,
    Rule,
    RuleSet,
    Texts,
    ToolRule,
    Verdict,
)
from paddock.v1 import network_pb2 as pb


def _ask_seconds(timeout: _wire.Seconds | None) -> int | None:
    return None if timeout is None else max(1, math.ceil(_wire.seconds(timeout)))


def rule_message(rule: Rule) -> pb.NetworkRule:
    return pb.NetworkRule(
        name=rule.name,
        action=_wire.enum_name(pb.Action, rule.action),
        hosts=_wire.texts(rule.hosts),
        cidrs=_wire.texts(rule.cidrs),
        ports=_wire.texts(rule.ports),
        protocol=_wire.enum_name(pb.Protocol, rule.protocol),
        methods=_wire.texts(rule.methods),
        paths=_wire.texts(rule.paths),
        ask_timeout_seconds=_ask_seconds(rule.timeout),
    )


def tool_rule_message(rule: ToolRule) -> pb.ToolRule:
    return pb.ToolRule(
        name=rule.name,
        action=_wire.enum_name(pb.Action, rule.action),
        tools=_wire.texts(rule.tools),
        arguments=[
            pb.ArgumentCondition(argument=argument, patterns=_wire.texts(patterns))
            for argument, patterns in rule.arguments.items()
        ],
        ask_timeout_seconds=_ask_seconds(rule.timeout),
    )


def policy_message(
    policy: Policy | None, allow: Texts = (), secrets: Texts = (), tools: Texts = ()
) -> pb.NetworkPolicy:
    policy = policy or Policy()
    rules = [*map(Rule.allowing, _wire.texts(allow)), *policy.rules]
    tool_rules = [*policy.tools, ToolRule(tools)] if tools else policy.tools
    return pb.NetworkPolicy(
        rules=map(rule_message, rules),
        include=_wire.texts(policy.include),
        default_action=_wire.enum_name(pb.Action, policy.default),
        secrets=dict.fromkeys(_wire.texts(policy.secrets) + _wire.texts(secrets)),
        set_headers=[
            pb.HeaderRule(host=host, headers=headers)
            for host, headers in policy.set_headers.items()
        ],
        tools=map(tool_rule_message, tool_rules),
    )


def grant_message(grant: Grant) -> pb.NetworkGrant:
    return pb.NetworkGrant(
        open_ranges=[
            pb.OpenRange(cidr=each.cidr, ports=_wire.texts(each.ports))
            for each in grant.open_ranges
        ],
        static_hosts=grant.static_hosts,
        limits=pb.EgressLimits(**vars(grant.limits)),
    )


def rule(message: pb.NetworkRule) -> Rule:
    return Rule(
        action=_wire.word(Action, pb.Action, message.action or pb.ACTION_ALLOW),
        hosts=tuple(message.hosts),
        cidrs=tuple(message.cidrs),
        ports=tuple(message.ports),
        protocol=_wire.word(Protocol, pb.Protocol, message.protocol) if message.protocol else None,
        methods=tuple(message.methods),
        paths=tuple(message.paths),
        name=message.name,
        timeout=timedelta(seconds=message.ask_timeout_seconds) or None,
    )


def tool_rule(message: pb.ToolRule) -> ToolRule:
    return ToolRule(
        tools=tuple(message.tools),
        action=_wire.word(Action, pb.Action, message.action or pb.ACTION_ALLOW),
        arguments={each.argument: tuple(each.patterns) for each in message.arguments},
        name=message.name,
        timeout=timedelta(seconds=message.ask_timeout_seconds) or None,
    )


def policy(message: pb.NetworkPolicy) -> Policy:
    set_headers: dict[str, dict[str, str]] = {}
    for each in message.set_headers:
        set_headers.setdefault(each.host, {}).update(each.headers)
    return Policy(
        rules=tuple(map(rule, message.rules)),
        include=tuple(message.include),
        default=_wire.word(Action, pb.Action, message.default_action or pb.ACTION_DENY),
        secrets=tuple(message.secrets),
        set_headers=set_headers,
        tools=tuple(map(tool_rule, message.tools)),
    )


def rule_set(message: pb.RuleSet) -> RuleSet:
    rules = tuple(map(rule, message.rules))
    return RuleSet(message.name, message.description, rules, _wire.time(message.update_time))


def ceilings(messages: Iterable[pb.Ceiling]) -> dict[CeilingKind, Policy]:
    return {
        _wire.word(CeilingKind, pb.CeilingKind, each.kind): policy(each.policy) for each in messages
    }


def grant(message: pb.NetworkGrant) -> Grant:
    return Grant(
        tuple(OpenRange(each.cidr, tuple(each.ports)) for each in message.open_ranges),
        dict(message.static_hosts),
        EgressLimits(
            connections=message.limits.connections,
            connections_per_second=message.limits.connections_per_second,
            bytes_per_second=message.limits.bytes_per_second,
        ),
    )


def effective(message: pb.EffectivePolicy) -> EffectivePolicy:
    above = ceilings(each for each in message.ceilings if each.kind != pb.CEILING_KIND_CHAIN)
    along = (policy(each.policy) for each in message.ceilings if each.kind == pb.CEILING_KIND_CHAIN)
    return EffectivePolicy(policy(message.policy), above, grant(message.grant), tuple(along))


def entry(message: pb.EgressLogEntry) -> EgressLogEntry:
    return EgressLogEntry(
        time=_wire.time(message.time),
        sandbox_id=message.sandbox_id,
        protocol=_wire.word(Protocol, pb.Protocol, message.protocol),
        host=message.host,
        port=message.port,
        address=message.address,
        method=message.method,
        path=message.path,
        status=message.status,
        verdict=_wire.word(Verdict, pb.Verdict, message.verdict),
        rule=message.rule,
        detail=message.detail,
        secrets=tuple(message.secrets),
        sent_bytes=message.sent_bytes,
        received_bytes=message.received_bytes,
        count=message.count,
        approval_id=message.approval_id,
        end_time=_wire.optional_time(message, "end_time"),
    )
