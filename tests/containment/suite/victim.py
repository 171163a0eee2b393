"""The tenant whose things the checks are after. Each thing is made when it is first needed."""

from functools import cached_property

from harness import Fleet
from paddock import Client, Sandbox, Scope, Volume
from suite.resident import new_marker

SECRET_NAME = "CANARY"
FILE = "/var/tmp/canary"
VOLUME_FILE = "canary"


class Victim:
    """Its secret, its volume, its sandbox and that one's snapshot all hold `marker`."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.tenant = fleet.new_tenant("admin")
        self.client = Client(fleet.url, self.tenant.api_key)
        self.marker = new_marker()
        self.client.secrets.create(SECRET_NAME, self.marker, "b.test")

    def new_key(self, role: str, owner: str = "") -> str:
        return self._fleet.new_key(self.tenant.id, role, owner)

    def new_agent(self) -> str:
        """A key that its admin has minted, for an hour and for a.test alone."""
        return self.client.keys.mint("agent", scope=Scope(allow="a.test")).secret

    @cached_property
    def volume(self) -> Volume:
        volume = self.client.volumes.create("data")
        self.client.volumes.files(volume.id).write(f"/{VOLUME_FILE}", self.marker)
        return volume

    @cached_property
    def sandbox(self) -> Sandbox:
        """It has been paused once, so there is a generation before its present one."""
        sandbox = Sandbox.create(
            allow="b.test",
            secrets=SECRET_NAME,
            volumes={"/data": self.volume.id},
            client=self.client,
        )
        sandbox.files.write(FILE, self.marker)
        sandbox.pause()
        sandbox.resume()
        return sandbox

    @cached_property
    def snapshot_id(self) -> str:
        return self.sandbox.snapshot("kept").id

    def column(self, name: str) -> str:
        """Of its sandbox's row."""
        return self._fleet.sql(f"SELECT {name} FROM sandboxes WHERE id = '{self.sandbox.id}'")
