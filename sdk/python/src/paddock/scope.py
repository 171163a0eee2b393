from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from paddock import _policy_wire, _wire
from paddock.policy import Policy, Texts
from paddock.v1 import scope_pb2 as pb


@dataclass(frozen=True)
class Scope:
    """All that the sandboxes of an agent's key, or of a narrowed fork, may be given.

    An empty list allows nothing, and "*" all that the link before allows. Traffic must pass each
    of the `ceilings`, and `allow` is short for one more.
    """

    allow: Texts = ()
    ceilings: Sequence[Policy] = ()
    secrets: Texts = ()
    volumes: Texts = ()
    tool_servers: Texts = ()
    audiences: Texts = ()


def scope_message(scope: Scope | None) -> pb.Scope | None:
    if scope is None:
        return None
    ceilings = [_policy_wire.policy_message(each) for each in scope.ceilings]
    if allow := _wire.texts(scope.allow):
        ceilings.append(_policy_wire.policy_message(None, allow))
    return pb.Scope(
        ceilings=ceilings,
        secrets=_wire.texts(scope.secrets),
        volumes=_wire.texts(scope.volumes),
        tool_servers=_wire.texts(scope.tool_servers),
        audiences=_wire.texts(scope.audiences),
    )


def scope_of(message: pb.Scope) -> Scope:
    return Scope(
        ceilings=tuple(map(_policy_wire.policy, message.ceilings)),
        secrets=tuple(message.secrets),
        volumes=tuple(message.volumes),
        tool_servers=tuple(message.tool_servers),
        audiences=tuple(message.audiences),
    )
