from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from paddock import _settings, _wire
from paddock._transport import Replies, Transport
from paddock.models import (
    Event,
    Host,
    Identity,
    Key,
    NewKey,
    Role,
    SandboxInfo,
    SandboxState,
    Tenant,
)
from paddock.stream import Stream
from paddock.v1 import hosts_pb2, sandboxes_pb2, tenants_pb2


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
        created_since: datetime | None = None,
        oldest_first: bool = False,
        page_size: int = 0,
    ) -> Iterator[SandboxInfo]:
        """The sandboxes that pass every filter, newest first. Pages are fetched as needed."""
        request = sandboxes_pb2.ListSandboxesRequest(
            states=[f"SANDBOX_STATE_{SandboxState(state).name}" for state in states],
            labels=labels,
            template=template,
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

    def delete_tenant(self, tenant: str) -> None:
        """Deletes a tenant, by name or id, with its keys and sandboxes."""
        request = tenants_pb2.DeleteTenantRequest(tenant=tenant)
        self._transport.call(request, tenants_pb2.DeleteTenantResponse)

    def create_key(self, name: str, *, role: Role | str = Role.MEMBER, tenant: str = "") -> NewKey:
        """Makes a key for `tenant` (default: the caller's). Its secret is shown this once."""
        request = tenants_pb2.CreateKeyRequest(
            tenant=tenant, name=name, role=f"ROLE_{Role(role).name}"
        )
        reply = self._transport.call(request, tenants_pb2.CreateKeyResponse)
        return NewKey(_wire.key(reply.key), reply.secret)

    def list_keys(self, *, tenant: str = "") -> Iterator[Key]:
        request = tenants_pb2.ListKeysRequest(tenant=tenant)
        for page in self._transport.pages(request, tenants_pb2.ListKeysResponse):
            yield from map(_wire.key, page.keys)

    def revoke_key(self, key_id: str) -> None:
        request = tenants_pb2.RevokeKeyRequest(key_id=key_id)
        self._transport.call(request, tenants_pb2.RevokeKeyResponse)

    def list_hosts(self) -> Iterator[Host]:
        request = hosts_pb2.ListHostsRequest()
        for page in self._transport.pages(request, hosts_pb2.ListHostsResponse):
            yield from map(_wire.host, page.hosts)
