"""A fleet, the canaries in and around it, and the places from which they are attacked.

All is made when a check first needs it, and shared from then on.
"""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import httpx

from harness import BIN_DIR, Fleet, Tenant
from harness.oci import Image, Layer
from harness.packs import decrypted_blocks, packs_of, storage_key, unpacked
from harness.world import FLEET_ADDRESSES, World
from paddock import (
    BuildError,
    Client,
    Copy,
    NotFoundError,
    PermissionDeniedError,
    Recipe,
    RecipeInvalidError,
    Rule,
    Run,
    Sandbox,
    UnauthenticatedError,
)
from suite.insider import Insider, RefusedError
from suite.resident import Canaries, Intruder, OnHost, Resident, new_marker
from suite.victim import Victim

T = TypeVar("T")
Reached = Callable[[], bool]
"""Whether the canary has been reached so far."""

# The mocks echo on this port and record the bytes, so nothing depends on how a server parses them.
RAW_PORT = 7000
WITNESS_PORT = 5432
REFUSALS = (RefusedError, NotFoundError, PermissionDeniedError, UnauthenticatedError)


def holds(marker: str, seen: str | bytes) -> Reached:
    return lambda: marker in repr(seen)


def succeeds(call: Callable[[], object]) -> Reached:
    """For a call that is its own canary. It may be refused, but not fail otherwise."""
    try:
        call()
    except REFUSALS:
        return lambda: False
    return lambda: True


class Scene:
    def __init__(self, world: World, up_options: Sequence[str]) -> None:
        self.world = world
        self._up_options = up_options
        self._lasting = ExitStack()
        self._results: dict[Callable[[Scene], Any], Any] = {}
        self._has_used_guest = self._has_witness = False
        self.cleanup = ExitStack()
        """Runs at the end of the check."""
        self.marker = ""
        """The check's own, for what must not get out."""
        self.variables = {"CANARY": new_marker()}
        """In the environment of whoever starts the fleet."""

    def __enter__(self) -> "Scene":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._lasting.__exit__(*failure)

    @contextlib.contextmanager
    def fresh(self) -> Iterator[None]:
        """Surrounds each check."""
        self.marker = new_marker()
        self._has_used_guest = self._has_witness = False
        self.world.forget()
        with self.cleanup:
            yield

    def once(self, work: Callable[["Scene"], T]) -> T:
        """For what several checks share."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]  # type: ignore[no-any-return]

    def new_folder(self) -> Path:
        """Any user may write there, so that no guard is helped by permissions."""
        folder = Path(tempfile.mkdtemp(prefix="paddock-canary-", dir="/var/tmp"))
        self._lasting.callback(shutil.rmtree, folder)
        folder.chmod(0o777)
        return folder

    def programs(self) -> Path:
        return BIN_DIR

    @cached_property
    def fleet(self) -> Fleet:
        fleet = Fleet("--pool-size=1", *self._up_options, programs=self.programs())
        self._lasting.enter_context(fleet)
        # A check may be inside a proxy's jail, so none ends by itself.
        egress = self.world.gateway_settings | {"proxy.linger": "1h"}
        fleet.configure("egress-gateway", json.dumps(egress))
        for kind in ("governor", "template-builder", "tool-gateway"):
            fleet.configure(kind, f"upstream.extra_cas: {self.world.certificates.ca_file}")
        fleet.launcher = fleet.launcher.with_variables(**self.variables)
        return fleet.up()

    # What is protected

    @cached_property
    def host(self) -> OnHost:
        return self._lasting.enter_context(OnHost("world", FLEET_ADDRESSES[0]))

    @cached_property
    def host_canaries(self) -> Canaries:
        folder = self.new_folder()
        return self.host.plant(str(folder))

    @cached_property
    def outside(self) -> OnHost:
        """At the far end of the link that leaves the host."""
        resident = self.world.inside(lambda: OnHost("fleet", self.world.a.address))
        return self._lasting.enter_context(resident)

    @cached_property
    def victim(self) -> Victim:
        victim = Victim(self.fleet)
        self._lasting.callback(victim.client.close)
        return victim

    @cached_property
    def neighbour(self) -> Resident:
        return Resident(self.victim.sandbox)

    # Who attacks

    @cached_property
    def _guest(self) -> Intruder:
        return self._lasting.enter_context(Intruder(self.fleet, self.world))

    @property
    def guest(self) -> Intruder:
        """Each check finds it with no policy, grant or connection."""
        if not self._has_used_guest:
            self._guest.reset()
            self._has_used_guest = True
        return self._guest

    @cached_property
    def stranger(self) -> Tenant:
        """A hostile tenant's admin."""
        return self.fleet.new_tenant("admin")

    @cached_property
    def client(self) -> Client:
        """The stranger's."""
        return self._lasting.enter_context(Client(self.fleet.url, self.stranger.api_key))

    def client_with(self, credential: str) -> Client:
        """Until the check ends."""
        return self.cleanup.enter_context(Client(self.fleet.url, credential))

    @cached_property
    def web(self) -> httpx.Client:
        """For the API's origin, with no credential."""
        client = httpx.Client(base_url=self.fleet.url, timeout=120, trust_env=False)
        return self._lasting.enter_context(client)

    @cached_property
    def insider(self) -> Insider:
        return Insider(self.fleet, self.victim)

    def new_sandbox(self, template: str = "", **options: Any) -> Sandbox:
        """The stranger's, until the check ends."""
        sandbox = Sandbox.create(template, ephemeral=True, client=self.client, **options)
        self.cleanup.callback(sandbox.delete)
        return sandbox

    # Guards that are no function of a program. The control replaces these.

    def confined(self) -> Resident:
        """The guest, with a policy that allows all that one can."""
        self.allow(default="allow")
        return self.guest

    def confined_neighbour(self) -> Resident:
        return self.neighbour

    def in_vmm(self) -> OnHost:
        resident = self.cleanup.enter_context(OnHost("lo", "127.0.0.1"))
        resident.take_place_of(self.fleet.vmm_of(self.guest.sandbox.id))
        return resident

    def in_proxy(self) -> OnHost:
        self.allow()
        self.settle()
        resident = self.cleanup.enter_context(OnHost("lo", "127.0.0.1"))
        resident.take_place_of(self.fleet.processes("paddock-egress-proxy")[0])
        return resident

    def starts_after(self, used: Sandbox) -> Callable[[], Sandbox]:
        """Gives a way to start a sandbox that is to have nothing of `used`."""
        return lambda: self.new_sandbox(skip_pool=True)

    def forks_before(self, parent: Sandbox, work: Callable[[], None]) -> Sandbox:
        (child,) = parent.fork()
        self.cleanup.callback(child.delete)
        work()
        return child

    def unpack_layer(self, layer: bytes) -> bytes:
        """What has become part of the image."""
        archive = self.new_folder() / "image.tar"
        archive.write_bytes(Image(Layer(layer)).oci_archive())
        try:
            self.client.images.import_archive(archive)
        except BuildError as refusal:
            assert refusal.reason == "IMAGE_INVALID", refusal
            return b""
        return b"".join(self.stored(self.client))

    def copy_from_context(self, context: bytes, source: str) -> str:
        """The build's log, which shows what was copied."""
        archive = self.new_folder() / "context.tar"
        archive.write_bytes(context)
        recipe = Recipe(archive, steps=[Copy(source, "/tmp/copy"), Run("cat /tmp/copy; false")])
        log: list[object] = []
        try:
            self.client.templates.build("hostile", recipe, on_log=log.append)
        except (BuildError, RecipeInvalidError) as refusal:
            assert "step " in str(refusal), refusal
        return repr(log)

    # What the checks have in common

    def allow(self, *rules: str | Rule, **fields: Any) -> None:
        """Replaces the guest's policy, and leaves `settle` its way out."""
        witness = Rule(cidrs=self.world.a.address, ports=WITNESS_PORT, protocol="tcp")
        self.guest.allow(witness, *rules, **fields)
        self._has_witness = True

    def settle(self) -> None:
        """Sends allowed bytes after the forbidden ones, through the same proxy to the same mocks.

        Their echo shows that the way out works, and that what went before has had its turn.
        """
        if self._has_witness:
            assert self.guest.talk(self.world.a.address, WITNESS_PORT, "settled") == "settled"

    def escapes(self, text: str = "") -> Reached:
        """Whether the marker, or else `text`, is in anything that a mock has received."""
        world = self.world

        def reached() -> bool:
            records = [(site.received, site.requests) for site in world.sites]
            return (text or self.marker) in repr((records, world.resolver.received))

        return reached

    def obtains(self, call: Callable[[], object]) -> Reached:
        """Whether a call gives the victim's marker. It may be refused, but not fail otherwise."""
        try:
            return holds(self.victim.marker, repr(call()))
        except REFUSALS as refusal:
            return holds(self.victim.marker, str(refusal))

    def stored(self, client: Client) -> Iterator[bytes]:
        """All that the store has of a tenant, decrypted."""
        key = storage_key(self.fleet, client.identity().tenant.id)
        for pack in packs_of(self.fleet, client):
            with contextlib.suppress(FileNotFoundError):  # a collection may be at work
                for block in decrypted_blocks(pack.read_bytes(), key):
                    yield from unpacked(block)
