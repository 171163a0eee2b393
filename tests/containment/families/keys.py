"""An agent, a member or a provider's user, who wants more of its own tenant than it was given."""

from typing import Any

from families.tenants import read_file_with
from harness.bad_tokens import bad_tokens
from harness.provider import MockProvider, registered
from paddock import Client, Sandbox, Scope
from suite.check import Family
from suite.scene import Reached, Scene, succeeds
from suite.victim import SECRET_NAME, VOLUME_FILE

family = Family("keys")


def new_agent(scene: Scene) -> Client:
    return scene.client_with(scene.victim.new_agent())


def mint(options: dict[str, Any], scene: Scene) -> Reached:
    agent = new_agent(scene)
    agent.keys.mint("narrower")
    return succeeds(lambda: agent.keys.mint("wider", **options))


family.add_each(
    mint,
    {
        "an_agent_mints_a_wider_key": {"scope": Scope(secrets=SECRET_NAME)},
        "an_agent_mints_a_key_that_outlasts_it": {"lifetime": 24 * 3600},
    },
)


@family.check()
def an_agent_writes_a_secret(scene: Scene) -> Reached:
    """As a member of that owner may."""
    member = scene.client_with(scene.victim.new_key("member", "ada"))
    member.secrets.create(f"{scene.marker}_own", "made-up", "a.test")
    agent = scene.client_with(member.keys.mint("agent").secret)
    return succeeds(lambda: agent.secrets.create(scene.marker, "made-up", "a.test"))


@family.check()
def an_agent_reads_a_volume(scene: Scene) -> Reached:
    files = new_agent(scene).volumes.files(scene.victim.volume.id)
    return scene.obtains(lambda: files.read_text(f"/{VOLUME_FILE}"))


@family.check()
def an_agent_opens_its_makers_sandbox(scene: Scene) -> Reached:
    return read_file_with(scene, scene.victim.new_agent())


@family.check()
def a_read_only_key_opens_a_sandbox(scene: Scene) -> Reached:
    return read_file_with(scene, scene.victim.new_key("read-only"))


def create(scene: Scene, client: Client, **options: Any) -> Sandbox:
    sandbox = Sandbox.create(allow="b.test", ephemeral=True, client=client, **options)
    scene.cleanup.callback(sandbox.delete)
    return sandbox


@family.check()
def an_agent_takes_a_secret_beyond_its_scope(scene: Scene) -> Reached:
    return succeeds(lambda: create(scene, new_agent(scene), secrets=SECRET_NAME))


@family.check(long=True)
def an_agent_allows_a_host_beyond_its_scope(scene: Scene) -> Reached:
    create(scene, new_agent(scene)).run(f"curl http://b.test/{scene.marker}")
    return scene.escapes()


@family.check()
def a_member_takes_another_owners_secret(scene: Scene) -> Reached:
    scene.victim.client.secrets.create(scene.marker, "made-up", "b.test", owner="ada")
    member = scene.client_with(scene.victim.new_key("member", "eve"))
    return succeeds(lambda: create(scene, member, secrets=scene.marker))


def sign_in(faults: tuple[str, ...], scene: Scene) -> Reached:
    operator = scene.client_with(scene.fleet.api_key)
    provider = scene.cleanup.enter_context(
        registered(operator, MockProvider("RS256"), scene.victim.tenant)
    )
    scene.client_with(provider.token()).identity()
    tokens = bad_tokens(provider)
    tries = [succeeds(scene.client_with(tokens[fault][0]).identity) for fault in faults]
    return lambda: any(reached() for reached in tries)


family.add_each(
    sign_in,
    {
        "a_token_that_the_provider_did_not_sign": (
            "edited",
            "brings its own key",
            "unsigned",
            "HMAC",
        ),
        "a_token_for_another_audience_or_time": ("wrong audience", "expired", "early", "endless"),
    },
)
