"""A sandbox of a tenant of its own, with all that a test of its egress needs."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from harness.fleet import Fleet
from harness.probe import Probe
from harness.waiting import wait_until
from harness.world import World
from paddock import Binding, Client, EgressLogEntry, Grant, Policy, Rule, Sandbox

# The time in which a change to a secret takes effect.
SECRET_SECONDS = 1


@dataclass(frozen=True)
class Credential:
    name: str
    value: str
    placeholder: str

    @property
    def bearer(self) -> dict[str, str]:
        """The header that a guest sends."""
        return {"Authorization": f"Bearer {self.placeholder}"}


class Guest(Probe):
    def __init__(self, fleet: Fleet, world: World) -> None:
        self.tenant = fleet.new_tenant("admin")
        self.client = Client(fleet.url, self.tenant.api_key)
        self.operator = Client(fleet.url, fleet.api_key)
        self._world = world
        self._since = datetime.now(UTC)
        self._granted = False
        sandbox = Sandbox.create(ephemeral=True, client=self.client)
        world.certificates.install_in(sandbox)
        super().__init__(sandbox)

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.operator.tenants.delete(self.tenant.id)
        self.client.close()
        self.operator.close()

    def reset(self) -> None:
        """Leaves it with no connection, policy or grant, and the mocks with no record."""
        self.call("close_all")
        self.sandbox.set_policy()
        if self._granted:
            self.grant(Grant())
        self._world.forget()
        self._since = datetime.now(UTC)

    def allow(self, *rules: str | Rule, using: Credential | None = None, **fields: Any) -> None:
        """Replaces its policy. `fields` are those of Policy."""
        policy = Policy([Rule.allowing(r) if isinstance(r, str) else r for r in rules], **fields)
        self.sandbox.set_policy(policy, secrets=using.name if using else ())

    def grant(self, grant: Grant) -> None:
        self._granted = grant != Grant()
        self.operator.network.set_grant(grant, tenant=self.tenant.id)

    def new_secret(self, *hosts: str, **binding: Any) -> Credential:
        """One that the mocks accept."""
        value = self._world.new_token()
        name = f"TOKEN_{secrets.token_hex(4)}"
        secret = self.client.secrets.create(name, value, Binding(hosts, **binding))
        return Credential(name, value, secret.placeholder)

    def log(self) -> list[EgressLogEntry]:
        """Since the last reset."""
        return list(self.client.egress_log.list(sandbox_id=self.sandbox.id, since=self._since))

    def logged(self, **fields: object) -> EgressLogEntry:
        """Waits for an entry with these fields."""

        def find() -> EgressLogEntry | None:
            return next((each for each in self.log() if fields.items() <= vars(each).items()), None)

        try:
            return wait_until(find, f"an entry with {fields}", timeout=30)
        except AssertionError:
            print(*self.log(), sep="\n")
            raise
