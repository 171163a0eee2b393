from __future__ import annotations

from collections.abc import Sequence

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.identity import BrowserClient, IssuerInfo, Provider, SignInRule
from paddock.models import Role
from paddock.v1 import identity_pb2 as pb
from paddock.v1 import options_pb2


class Providers:
    """For operators: `client.providers`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def set(self, provider: Provider) -> Provider:
        """Makes or replaces it. A change revokes all keys that have come from its tokens."""
        message = pb.Provider(
            name=provider.name,
            issuer=provider.issuer,
            audiences=_wire.texts(provider.audiences),
            rules=map(_rule_message, provider.rules),
            jwks=provider.jwks,
            console=_console_message(provider.console),
        )
        request = pb.SetProviderRequest(provider=message)
        reply = await self._transport.call(request, pb.SetProviderResponse)
        return _provider(reply.provider)

    async def list(self) -> Sequence[Provider]:
        reply = await self._transport.call(pb.ListProvidersRequest(), pb.ListProvidersResponse)
        return [_provider(each) for each in reply.providers]

    async def delete(self, name: str) -> None:
        """Also revokes all keys that have come from its tokens."""
        await self._transport.call(pb.DeleteProviderRequest(name=name), pb.DeleteProviderResponse)


class Issuer:
    """What signs the identity tokens of the tenant's sandboxes: `client.issuer`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self) -> IssuerInfo:
        reply = await self._transport.call(pb.GetIssuerRequest(), pb.GetIssuerResponse)
        return _issuer(reply.issuer)

    async def rotate(self, *, revoke: bool = False) -> IssuerInfo:
        """Signs with a new key. The old ones verify for 10 more minutes, unless `revoke`."""
        request = pb.RotateIssuerKeyRequest(revoke=revoke)
        reply = await self._transport.call(request, pb.RotateIssuerKeyResponse)
        return _issuer(reply.issuer)


def _rule_message(rule: SignInRule) -> pb.SignInRule:
    return pb.SignInRule(
        claims=rule.claims,
        tenant=rule.tenant,
        tenant_claim=rule.tenant_claim,
        role=_wire.enum_name(options_pb2.Role, rule.role),
        owner=rule.owner,
        owner_claim=rule.owner_claim,
        max_lifetime=_wire.duration(rule.max_lifetime),
    )


def _rule(message: pb.SignInRule) -> SignInRule:
    return SignInRule(
        claims=dict(message.claims),
        tenant=message.tenant,
        tenant_claim=message.tenant_claim,
        role=_wire.word(Role, options_pb2.Role, message.role),
        owner=message.owner,
        owner_claim=message.owner_claim,
        max_lifetime=message.max_lifetime.ToTimedelta(),
    )


def _console_message(console: BrowserClient | None) -> pb.BrowserClient | None:
    if console is None:
        return None
    return pb.BrowserClient(client_id=console.client_id, scopes=console.scopes)


def _console(message: pb.BrowserClient) -> BrowserClient:
    return BrowserClient(message.client_id, message.scopes, message.authorization_endpoint)


def _provider(message: pb.Provider) -> Provider:
    rules = tuple(map(_rule, message.rules))
    console = _console(message.console) if message.HasField("console") else None
    audiences = tuple(message.audiences)
    return Provider(message.name, message.issuer, audiences, rules, message.jwks, console)


def _issuer(message: pb.Issuer) -> IssuerInfo:
    return IssuerInfo(
        url=message.url,
        jwks_url=message.jwks_url,
        jwks=message.jwks,
        trust_domain=message.trust_domain,
        key_id=message.key_id,
        key_create_time=_wire.time(message.key_create_time),
    )
