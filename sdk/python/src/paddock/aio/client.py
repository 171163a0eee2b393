from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime

from google.protobuf.wrappers_pb2 import BoolValue

from paddock import _settings, _wire
from paddock.aio._transport import Replies, Transport
from paddock.aio.approvals import Approvals
from paddock.aio.audit import Audit
from paddock.aio.identity import Issuer, Providers
from paddock.aio.monitoring import latest_metrics
from paddock.aio.network import Network
from paddock.aio.quotas import Quotas
from paddock.aio.secrets import Secrets
from paddock.aio.stream import Stream
from paddock.aio.templates import Images, Templates
from paddock.aio.tools import Tools
from paddock.aio.uploads import Uploads
from paddock.aio.volumes import Volumes
from paddock.models import (
    Collection,
    Damage,
    Event,
    Host,
    HostDetails,
    Identity,
    JoinToken,
    Key,
    KeyRotation,
    NewJoinToken,
    NewKey,
    Role,
    SandboxInfo,
    SandboxState,
    Snapshot,
    SnapshotKind,
    Tenant,
    Verification,
)
from paddock.monitoring import Metrics
from paddock.scope import Scope, scope_message, scope_of
from paddock.v1 import hosts_pb2, identity_pb2, sandboxes_pb2, snapshots_pb2, tenants_pb2


class Client:
    """A connection to a fleet with one key. Threads or tasks may share it.

    `url`, `api_key` and `ca_file` default to PADDOCK_URL, PADDOCK_API_KEY and PADDOCK_CA_FILE.
    A call that finds the fleet unavailable is repeated for up to `retry_for` seconds. One that is
    not a stream may take `call_timeout` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        retry_for: float = 15,
        call_timeout: float = 300,
    ) -> None:
        endpoint = _settings.endpoint(url, api_key, ca_file)
        self.url = endpoint.url
        self._transport = Transport(endpoint, retry_for, call_timeout)
        self.approvals = Approvals(self._transport)
        self.audit = Audit(self._transport)
        self.network = Network(self._transport)
        self.providers = Providers(self._transport)
        self.issuer = Issuer(self._transport)
        self.quotas = Quotas(self._transport)
        self.secrets = Secrets(self._transport)
        self.tools = Tools(self._transport)
        self.volumes = Volumes(self._transport)
        self.templates = Templates(self._transport)
        self.images = Images(self._transport)
        self.uploads = Uploads(self._transport)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def list_sandboxes(
        self,
        *,
        states: Iterable[SandboxState | str] = (),
        labels: Mapping[str, str] | None = None,
        template: str = "",
        parent_sandbox_id: str = "",
        owner: str = "",
        created_since: datetime | None = None,
        oldest_first: bool = False,
        page_size: int = 0,
    ) -> AsyncIterator[SandboxInfo]:
        """The sandboxes that pass every filter, newest first. Pages are fetched as needed."""
        request = sandboxes_pb2.ListSandboxesRequest(
            states=[f"SANDBOX_STATE_{SandboxState(state).name}" for state in states],
            labels=labels,
            template=template,
            parent_sandbox_id=parent_sandbox_id,
            owner=owner,
            min_create_time=_wire.timestamp(created_since),
            oldest_first=oldest_first,
            page_size=page_size,
        )
        async for page in self._transport.pages(request, sandboxes_pb2.ListSandboxesResponse):
            for each in page.sandboxes:
                yield _wire.sandbox_info(each)

    async def events(self, *, sandbox_id: str = "", cursor: str = "") -> Stream[Event]:
        """The tenant's lifecycle events from the moment this returns, or after `cursor`."""
        request = sandboxes_pb2.WatchEventsRequest(sandbox_id=sandbox_id, cursor=cursor)
        replies: Replies[sandboxes_pb2.WatchEventsResponse]
        replies = Replies(self._transport, request, lambda: request)
        opening = await replies.opening()
        request.cursor = cursor or opening.cursor

        async def events() -> AsyncIterator[Event]:
            async for reply in replies:
                if reply.HasField("event"):
                    request.cursor = reply.cursor
                    yield _wire.event(reply)

        return Stream(events(), replies.close)

    async def latest_metrics(self, sandbox_ids: str | Iterable[str]) -> dict[str, Metrics]:
        """Of up to 100 sandboxes. One that has no sample, or is not found, is left out."""
        return await latest_metrics(self._transport, sandbox_ids)

    async def get_snapshot(self, snapshot: str) -> Snapshot:
        """By id or name."""
        request = snapshots_pb2.GetSnapshotRequest(snapshot=snapshot)
        reply = await self._transport.call(request, snapshots_pb2.GetSnapshotResponse)
        return _wire.snapshot(reply.snapshot)

    async def list_snapshots(
        self, *, sandbox_id: str = "", kinds: Iterable[SnapshotKind | str] = ()
    ) -> AsyncIterator[Snapshot]:
        """Newest first. The sandbox may have been deleted."""
        request = snapshots_pb2.ListSnapshotsRequest(
            sandbox_id=sandbox_id,
            kinds=[f"SNAPSHOT_KIND_{SnapshotKind(kind).name}" for kind in kinds],
        )
        async for page in self._transport.pages(request, snapshots_pb2.ListSnapshotsResponse):
            for each in page.snapshots:
                yield _wire.snapshot(each)

    async def delete_snapshot(self, snapshot: Snapshot | str) -> None:
        """Sandboxes that were made from it run on."""
        request = snapshots_pb2.DeleteSnapshotRequest(snapshot=_wire.snapshot_name(snapshot))
        await self._transport.call(request, snapshots_pb2.DeleteSnapshotResponse)

    async def verify_snapshots(self) -> Verification:
        """Reads back and authenticates all that the store holds."""
        replies: Replies[snapshots_pb2.VerifySnapshotsResponse]
        replies = Replies(self._transport, snapshots_pb2.VerifySnapshotsRequest(), lambda: None)
        damage: list[Damage] = []
        last = snapshots_pb2.VerifySnapshotsResponse()
        async for last in replies:
            damage += (
                Damage(d.tenant_id, d.snapshot_id, d.problem, d.volume_id) for d in last.damage
            )
        return Verification(
            last.snapshot_count,
            last.chunk_count,
            last.byte_count,
            last.orphan_count,
            damage,
            last.volume_count,
        )

    async def collect_snapshots(self) -> Collection:
        """Frees at once the space of snapshots that are gone."""
        request = snapshots_pb2.CollectSnapshotsRequest()
        reply = await self._transport.call(
            request, snapshots_pb2.CollectSnapshotsResponse, patient=True
        )
        return Collection(reply.freed_bytes, reply.kept_bytes)

    async def identity(self) -> Identity:
        request = identity_pb2.GetIdentityRequest()
        reply = await self._transport.call(request, identity_pb2.GetIdentityResponse)
        return Identity(_wire.tenant(reply.tenant), _wire.key(reply.key))

    async def create_tenant(self, name: str) -> Tenant:
        request = tenants_pb2.CreateTenantRequest(name=name)
        reply = await self._transport.call(request, tenants_pb2.CreateTenantResponse)
        return _wire.tenant(reply.tenant)

    async def list_tenants(self) -> AsyncIterator[Tenant]:
        request = tenants_pb2.ListTenantsRequest()
        async for page in self._transport.pages(request, tenants_pb2.ListTenantsResponse):
            for each in page.tenants:
                yield _wire.tenant(each)

    async def update_tenant(
        self, tenant: str = "", *, purge_on_delete: bool | None = None
    ) -> Tenant:
        """Changes those settings that are given, of `tenant` (default: the caller's)."""
        purge = None if purge_on_delete is None else BoolValue(value=purge_on_delete)
        request = tenants_pb2.UpdateTenantRequest(tenant=tenant, purge_on_delete=purge)
        reply = await self._transport.call(request, tenants_pb2.UpdateTenantResponse)
        return _wire.tenant(reply.tenant)

    async def delete_tenant(self, tenant: str) -> None:
        """Deletes a tenant, by name or id, with its keys, sandboxes and snapshots."""
        request = tenants_pb2.DeleteTenantRequest(tenant=tenant)
        await self._transport.call(request, tenants_pb2.DeleteTenantResponse)

    async def create_key(
        self,
        name: str,
        *,
        role: Role | str = Role.MEMBER,
        tenant: str = "",
        owner: str = "",
        lifetime: _wire.Seconds | None = None,
    ) -> NewKey:
        """Makes a key for `tenant` (default: the caller's). Its secret is shown this once."""
        request = tenants_pb2.CreateKeyRequest(
            tenant=tenant,
            name=name,
            role=f"ROLE_{Role(role).name}",
            owner=owner,
            lifetime=_wire.duration(lifetime),
        )
        reply = await self._transport.call(request, tenants_pb2.CreateKeyResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    async def sign_in(self, *, lifetime: _wire.Seconds | None = None) -> NewKey:
        """For a Client whose `api_key` is a provider's token: trades that for a key that lasts."""
        request = identity_pb2.SignInRequest(lifetime=_wire.duration(lifetime))
        reply = await self._transport.call(request, identity_pb2.SignInResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    async def mint_key(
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
            role=None if role is None else f"ROLE_{Role(role).name}",
            lifetime=_wire.duration(lifetime),
            scope=scope_message(scope),
        )
        reply = await self._transport.call(request, identity_pb2.MintKeyResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    async def scope(self) -> Scope | None:
        """That of this client's key, with all that it has inherited. None unless an agent's."""
        request = identity_pb2.GetIdentityRequest()
        reply = await self._transport.call(request, identity_pb2.GetIdentityResponse)
        key = reply.key
        return scope_of(key.scope) if key.HasField("scope") else None

    async def list_keys(self, *, tenant: str = "", derived: bool = False) -> AsyncIterator[Key]:
        """With `derived`, also those of agents and of users who have signed in."""
        request = tenants_pb2.ListKeysRequest(tenant=tenant, all=derived)
        async for page in self._transport.pages(request, tenants_pb2.ListKeysResponse):
            for each in page.keys:
                yield _wire.key(each)

    async def revoke_key(self, key_id: str) -> None:
        """Also revokes all that were minted from it."""
        request = tenants_pb2.RevokeKeyRequest(key_id=key_id)
        await self._transport.call(request, tenants_pb2.RevokeKeyResponse)

    async def rotate_master_key(self) -> KeyRotation:
        """Wraps every tenant's storage key with the first key of the broker's key file."""
        request = tenants_pb2.RotateMasterKeyRequest()
        reply = await self._transport.call(request, tenants_pb2.RotateMasterKeyResponse)
        return KeyRotation(reply.master_key_id, reply.rewrapped_count)

    async def clear_host_cache(self, host_id: str) -> None:
        """Has a host drop its copies of the snapshots that none of its sandboxes uses."""
        request = hosts_pb2.ClearHostCacheRequest(host_id=host_id)
        await self._transport.call(request, hosts_pb2.ClearHostCacheResponse)

    async def list_hosts(self) -> AsyncIterator[Host]:
        request = hosts_pb2.ListHostsRequest()
        async for page in self._transport.pages(request, hosts_pb2.ListHostsResponse):
            for each in page.hosts:
                yield _wire.host(each)

    async def get_host(self, host_id: str) -> HostDetails:
        request = hosts_pb2.GetHostRequest(host_id=host_id)
        return _wire.host_details(await self._transport.call(request, hosts_pb2.GetHostResponse))

    async def cordon_host(self, host_id: str) -> None:
        request = hosts_pb2.CordonHostRequest(host_id=host_id)
        await self._transport.call(request, hosts_pb2.CordonHostResponse)

    async def uncordon_host(self, host_id: str) -> None:
        request = hosts_pb2.UncordonHostRequest(host_id=host_id)
        await self._transport.call(request, hosts_pb2.UncordonHostResponse)

    async def drain_host(self, host_id: str) -> None:
        """Begins to move its sandboxes to other hosts. `get_host` tells how far that has come."""
        request = hosts_pb2.DrainHostRequest(host_id=host_id)
        await self._transport.call(request, hosts_pb2.DrainHostResponse)

    async def remove_host(self, host_id: str, *, force: bool = False) -> None:
        """With `force`, it need not be empty, and the sandboxes that it has are given up."""
        request = hosts_pb2.RemoveHostRequest(host_id=host_id, force=force)
        await self._transport.call(request, hosts_pb2.RemoveHostResponse)

    async def create_join_token(
        self, *, uses: int = 1, lifetime: _wire.Seconds | None = None
    ) -> NewJoinToken:
        """For `paddock host join`, by default within an hour. Its secret is shown this once."""
        request = hosts_pb2.CreateJoinTokenRequest(uses=uses, lifetime=_wire.duration(lifetime))
        reply = await self._transport.call(request, hosts_pb2.CreateJoinTokenResponse)
        return NewJoinToken(_wire.join_token(reply.token), reply.secret)

    async def list_join_tokens(self) -> AsyncIterator[JoinToken]:
        """Those that can still be used."""
        request = hosts_pb2.ListJoinTokensRequest()
        async for page in self._transport.pages(request, hosts_pb2.ListJoinTokensResponse):
            for each in page.tokens:
                yield _wire.join_token(each)

    async def revoke_join_token(self, token_id: str) -> None:
        """Hosts that have joined with it stay."""
        request = hosts_pb2.RevokeJoinTokenRequest(token_id=token_id)
        await self._transport.call(request, hosts_pb2.RevokeJoinTokenResponse)
