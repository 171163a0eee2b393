from __future__ import annotations

import os

from paddock import _settings, _wire
from paddock.aio._transport import Transport
from paddock.aio.approvals import Approvals
from paddock.aio.audit import Audit
from paddock.aio.egress_log import EgressLog
from paddock.aio.hosts import Hosts
from paddock.aio.identity import Issuer, Providers
from paddock.aio.keys import Keys, key_of
from paddock.aio.network import Network
from paddock.aio.quotas import Quotas
from paddock.aio.sandboxes import Sandboxes
from paddock.aio.secrets import Secrets
from paddock.aio.snapshots import Snapshots
from paddock.aio.templates import Images, Templates
from paddock.aio.tenants import Tenants, tenant_of
from paddock.aio.tools import Tools
from paddock.aio.uploads import Uploads
from paddock.aio.volumes import Volumes
from paddock.tenants import Identity, NewKey
from paddock.v1 import identity_pb2


class Client:
    """A connection to a fleet with one key. Threads or tasks may share it.

    `url`, `api_key` and `ca_file` default to PADDOCK_URL, PADDOCK_API_KEY and PADDOCK_CA_FILE.
    A call that finds the fleet unavailable is repeated for up to `retry_for`. One that is not a
    stream may take `call_timeout`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        retry_for: _wire.Seconds = 15,
        call_timeout: _wire.Seconds = 300,
    ) -> None:
        endpoint = _settings.endpoint(url, api_key, ca_file)
        self.url = endpoint.url
        self._transport = Transport(endpoint, _wire.seconds(retry_for), _wire.seconds(call_timeout))
        self.approvals = Approvals(self._transport)
        self.audit = Audit(self._transport)
        self.egress_log = EgressLog(self._transport)
        self.hosts = Hosts(self._transport)
        self.images = Images(self._transport)
        self.issuer = Issuer(self._transport)
        self.keys = Keys(self._transport)
        self.network = Network(self._transport)
        self.providers = Providers(self._transport)
        self.quotas = Quotas(self._transport)
        self.sandboxes = Sandboxes(self._transport)
        self.secrets = Secrets(self._transport)
        self.snapshots = Snapshots(self._transport)
        self.templates = Templates(self._transport)
        self.tenants = Tenants(self._transport)
        self.tools = Tools(self._transport)
        self.uploads = Uploads(self._transport)
        self.volumes = Volumes(self._transport)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def identity(self) -> Identity:
        """Whose key this client holds."""
        request = identity_pb2.GetIdentityRequest()
        reply = await self._transport.call(request, identity_pb2.GetIdentityResponse)
        return Identity(tenant_of(reply.tenant), key_of(reply.key))

    async def sign_in(self, *, lifetime: _wire.Seconds | None = None) -> NewKey:
        """For a Client whose `api_key` is a provider's token: trades that for a key that lasts."""
        request = identity_pb2.SignInRequest(lifetime=_wire.duration(lifetime))
        reply = await self._transport.call(request, identity_pb2.SignInResponse)
        return NewKey(key_of(reply.key), reply.secret)
