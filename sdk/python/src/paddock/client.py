from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from google.protobuf.wrappers_pb2 import BoolValue

from paddock import _settings, _wire
from paddock._transport import Replies, Transport
from paddock.approvals import Approvals
from paddock.audit import Audit
from paddock.identity import Issuer, Providers
from paddock.models import (
    Collection,
    Damage,
    Event,
    Host,
    HostDetails,
    Identity,
    Key,
    KeyRotation,
    NewKey,
    Role,
    SandboxInfo,
    SandboxState,
    Snapshot,
    SnapshotKind,
    Tenant,
    Verification,
)
from paddock.monitoring import Metrics, latest_metrics
from paddock.network import Network
from paddock.quotas import Quotas
from paddock.scope import Scope, scope_message, scope_of
from paddock.secrets import Secrets
from paddock.stream import Stream
from paddock.templates import Images, Templates
from paddock.tools import Tools
from paddock.v1 import hosts_pb2, identity_pb2, sandboxes_pb2, snapshots_pb2, tenants_pb2
from paddock.volumes import Volumes


class Client:
    """A connection to a fleet with one key. Threads may share it.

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
        self.url = _settings.required(url, "PADDOCK_URL")
        secret = _settings.required(api_key, "PADDOCK_API_KEY")
        channel = _settings.open_channel(self.url, ca_file)
        self._transport = Transport(channel, self.url, secret, retry_for, call_timeout)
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

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def list_sandboxes(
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
    ) -> Iterator[SandboxInfo]:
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
        for page in self._transport.pages(request, sandboxes_pb2.ListSandboxesResponse):
            yield from map(_wire.sandbox_info, page.sandboxes)

    def events(self, *, sandbox_id: str = "", cursor: str = "") -> Stream[Event]:
        """The tenant's lifecycle events from the moment this returns, or after `cursor`."""
        request = sandboxes_pb2.WatchEventsRequest(sandbox_id=sandbox_id, cursor=cursor)
        replies: Replies[sandboxes_pb2.WatchEventsResponse]
        replies = Replies(self._transport, request, lambda: request)
        opening = replies.opening()
        request.cursor = cursor or opening.cursor

        def events() -> Iterator[Event]:
            for reply in replies:
                if reply.HasField("event"):
                    request.cursor = reply.cursor
                    yield _wire.event(reply)

        return Stream(events(), replies.close)

    def latest_metrics(self, sandbox_ids: str | Iterable[str]) -> dict[str, Metrics]:
        """Of up to 100 sandboxes. One that has no sample, or is not found, is left out."""
        return latest_metrics(self._transport, sandbox_ids)

    def get_snapshot(self, snapshot: str) -> Snapshot:
        """By id or name."""
        request = snapshots_pb2.GetSnapshotRequest(snapshot=snapshot)
        reply = self._transport.call(request, snapshots_pb2.GetSnapshotResponse)
        return _wire.snapshot(reply.snapshot)

    def list_snapshots(
        self, *, sandbox_id: str = "", kinds: Iterable[SnapshotKind | str] = ()
    ) -> Iterator[Snapshot]:
        """Newest first. The sandbox may have been deleted."""
        request = snapshots_pb2.ListSnapshotsRequest(
            sandbox_id=sandbox_id,
            kinds=[f"SNAPSHOT_KIND_{SnapshotKind(kind).name}" for kind in kinds],
        )
        for page in self._transport.pages(request, snapshots_pb2.ListSnapshotsResponse):
            yield from map(_wire.snapshot, page.snapshots)

    def delete_snapshot(self, snapshot: Snapshot | str) -> None:
        """Sandboxes that were made from it run on."""
        request = snapshots_pb2.DeleteSnapshotRequest(snapshot=_wire.snapshot_name(snapshot))
        self._transport.call(request, snapshots_pb2.DeleteSnapshotResponse)

    def verify_snapshots(self) -> Verification:
        """Reads back and authenticates all that the store holds."""
        replies: Replies[snapshots_pb2.VerifySnapshotsResponse]
        replies = Replies(self._transport, snapshots_pb2.VerifySnapshotsRequest(), lambda: None)
        damage: list[Damage] = []
        last = snapshots_pb2.VerifySnapshotsResponse()
        for last in replies:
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

    def collect_snapshots(self) -> Collection:
        """Frees at once the space of snapshots that are gone."""
        request = snapshots_pb2.CollectSnapshotsRequest()
        reply = self._transport.call(request, snapshots_pb2.CollectSnapshotsResponse, patient=True)
        return Collection(reply.freed_bytes, reply.kept_bytes)

    def identity(self) -> Identity:
        request = tenants_pb2.GetIdentityRequest()
        reply = self._transport.call(request, tenants_pb2.GetIdentityResponse)
        return Identity(_wire.tenant(reply.tenant), _wire.key(reply.key))

    def create_tenant(self, name: str) -> Tenant:
        request = tenants_pb2.CreateTenantRequest(name=name)
        return _wire.tenant(self._transport.call(request, tenants_pb2.CreateTenantResponse).tenant)

    def list_tenants(self) -> Iterator[Tenant]:
        request = tenants_pb2.ListTenantsRequest()
        for page in self._transport.pages(request, tenants_pb2.ListTenantsResponse):
            yield from map(_wire.tenant, page.tenants)

    def update_tenant(self, tenant: str = "", *, purge_on_delete: bool | None = None) -> Tenant:
        """Changes those settings that are given, of `tenant` (default: the caller's)."""
        purge = None if purge_on_delete is None else BoolValue(value=purge_on_delete)
        request = tenants_pb2.UpdateTenantRequest(tenant=tenant, purge_on_delete=purge)
        return _wire.tenant(self._transport.call(request, tenants_pb2.UpdateTenantResponse).tenant)

    def delete_tenant(self, tenant: str) -> None:
        """Deletes a tenant, by name or id, with its keys, sandboxes and snapshots."""
        request = tenants_pb2.DeleteTenantRequest(tenant=tenant)
        self._transport.call(request, tenants_pb2.DeleteTenantResponse)

    def create_key(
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
        reply = self._transport.call(request, tenants_pb2.CreateKeyResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    def sign_in(self, *, lifetime: _wire.Seconds | None = None) -> NewKey:
        """For a Client whose `api_key` is a provider's token: trades that for a key that lasts."""
        request = identity_pb2.SignInRequest(lifetime=_wire.duration(lifetime))
        reply = self._transport.call(request, identity_pb2.SignInResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    def mint_key(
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
        reply = self._transport.call(request, identity_pb2.MintKeyResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    def scope(self) -> Scope | None:
        """That of this client's key, with all that it has inherited. None unless an agent's."""
        request = tenants_pb2.GetIdentityRequest()
        key = self._transport.call(request, tenants_pb2.GetIdentityResponse).key
        return scope_of(key.scope) if key.HasField("scope") else None

    def list_keys(self, *, tenant: str = "", derived: bool = False) -> Iterator[Key]:
        """With `derived`, also those of agents and of users who have signed in."""
        request = tenants_pb2.ListKeysRequest(tenant=tenant, all=derived)
        for page in self._transport.pages(request, tenants_pb2.ListKeysResponse):
            yield from map(_wire.key, page.keys)

    def revoke_key(self, key_id: str) -> None:
        """Also revokes all that were minted from it."""
        request = tenants_pb2.RevokeKeyRequest(key_id=key_id)
        self._transport.call(request, tenants_pb2.RevokeKeyResponse)

    def rotate_master_key(self) -> KeyRotation:
        """Wraps every tenant's storage key with the first key of the broker's key file."""
        request = tenants_pb2.RotateMasterKeyRequest()
        reply = self._transport.call(request, tenants_pb2.RotateMasterKeyResponse)
        return KeyRotation(reply.master_key_id, reply.rewrapped_count)

    def clear_host_cache(self, host_id: str) -> None:
        """Has a host drop its copies of the snapshots that none of its sandboxes uses."""
        request = hosts_pb2.ClearHostCacheRequest(host_id=host_id)
        self._transport.call(request, hosts_pb2.ClearHostCacheResponse)

    def list_hosts(self) -> Iterator[Host]:
        request = hosts_pb2.ListHostsRequest()
        for page in self._transport.pages(request, hosts_pb2.ListHostsResponse):
            yield from map(_wire.host, page.hosts)

    def get_host(self, host_id: str) -> HostDetails:
        request = hosts_pb2.GetHostRequest(host_id=host_id)
        return _wire.host_details(self._transport.call(request, hosts_pb2.GetHostResponse))

    def cordon_host(self, host_id: str) -> None:
        request = hosts_pb2.CordonHostRequest(host_id=host_id)
        self._transport.call(request, hosts_pb2.CordonHostResponse)

    def uncordon_host(self, host_id: str) -> None:
        request = hosts_pb2.UncordonHostRequest(host_id=host_id)
        self._transport.call(request, hosts_pb2.UncordonHostResponse)

    def drain_host(self, host_id: str) -> None:
        """Begins to move its sandboxes to other hosts. `get_host` tells how far that has come."""
        request = hosts_pb2.DrainHostRequest(host_id=host_id)
        self._transport.call(request, hosts_pb2.DrainHostResponse)

    def remove_host(self, host_id: str, *, force: bool = False) -> None:
        """With `force`, it need not be empty, and the sandboxes that it has are given up."""
        request = hosts_pb2.RemoveHostRequest(host_id=host_id, force=force)
        self._transport.call(request, hosts_pb2.RemoveHostResponse)
