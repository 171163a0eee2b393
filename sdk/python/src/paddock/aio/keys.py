from __future__ import annotations

from collections.abc import AsyncIterator

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.chain import chain_of
from paddock.models import Role
from paddock.scope import Scope, scope_message, scope_of
from paddock.tenants import Key, KeyRotation, NewKey
from paddock.v1 import identity_pb2, options_pb2
from paddock.v1 import tenants_pb2 as pb


class Keys:
    """API keys: `client.keys`. `tenant` is a name or an id. Default: the caller's."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def create(
        self,
        name: str,
        *,
        role: Role | str = Role.MEMBER,
        tenant: str = "",
        owner: str = "",
        lifetime: _wire.Seconds | None = None,
    ) -> NewKey:
        """Its secret is shown this once."""
        request = pb.CreateKeyRequest(
            tenant=tenant,
            name=name,
            role=_wire.enum_name(options_pb2.Role, role),
            owner=owner,
            lifetime=_wire.duration(lifetime),
        )
        reply = await self._transport.call(request, pb.CreateKeyResponse)
        return NewKey(key_of(reply.key), reply.secret)

    async def mint(
        self,
        name: str,
        *,
        scope: Scope | None = None,
        role: Role | str | None = None,
        lifetime: _wire.Seconds | None = None,
    ) -> NewKey:
        """Makes a narrower key for an agent, by default for an hour. Its secret is shown this once.

        The agent uses only the sandboxes that it makes, and they get only what `scope` lists.
        """
        request = identity_pb2.MintKeyRequest(
            name=name,
            role=_wire.enum_name(options_pb2.Role, role),
            lifetime=_wire.duration(lifetime),
            scope=scope_message(scope),
        )
        reply = await self._transport.call(request, identity_pb2.MintKeyResponse)
        return NewKey(key_of(reply.key), reply.secret)

    async def list(self, *, tenant: str = "", all: bool = False) -> AsyncIterator[Key]:
        """With `all`, also those of agents and of users who have signed in."""
        request = pb.ListKeysRequest(tenant=tenant, all=all)
        async for page in self._transport.pages(request, pb.ListKeysResponse):
            for each in page.keys:
                yield key_of(each)

    async def revoke(self, key_id: str) -> None:
        """Also revokes all that were minted from it."""
        await self._transport.call(pb.RevokeKeyRequest(key_id=key_id), pb.RevokeKeyResponse)

    async def rotate_master(self) -> KeyRotation:
        """Wraps every tenant's storage key with the first key of the broker's key file."""
        reply = await self._transport.call(pb.RotateMasterKeyRequest(), pb.RotateMasterKeyResponse)
        return KeyRotation(reply.master_key_id, reply.rewrapped_count)


def key_of(message: pb.Key) -> Key:
    return Key(
        id=message.id,
        tenant_id=message.tenant_id,
        name=message.name,
        role=_wire.word(Role, options_pb2.Role, message.role),
        prefix=message.prefix,
        create_time=_wire.time(message.create_time),
        expire_time=_wire.optional_time(message, "expire_time"),
        owner=message.owner,
        chain=chain_of(message.chain),
        scope=scope_of(message.scope) if message.HasField("scope") else None,
    )
