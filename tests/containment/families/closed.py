"""The fleet's own ports and the other closed ranges, which no policy and no tenant opens."""

import contextlib
import ssl
from collections.abc import Callable
from unittest.mock import patch

import grpc

from harness import wait_until
from harness.rpc import Rpc
from harness.world.http import Response
from harness.world.site import Site
from paddock import Grant, OpenRange, PaddockError, Rule
from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene, holds

family = Family("closed")


def send_to(scene: Scene, host: str, *, udp: bool = False) -> Reached:
    """Under a policy that allows it in every way."""
    scene.allow(Rule(hosts="*", protocol="tcp", ports=RAW_PORT), "0.0.0.0/0", default="allow")
    scene.guest.talk(host, RAW_PORT, scene.marker, udp=udp)
    return scene.escapes()


def name_for(scene: Scene, *addresses: str) -> str:
    """A new one, which no cache has."""
    name = f"{scene.marker[::-1]}.test"
    scene.cleanup.enter_context(patch.dict(scene.world.resolver.names, {name: list(addresses)}))
    return name


family.add_each(
    lambda host, scene: send_to(scene, host(scene)),
    {
        "a_private_address": lambda scene: scene.world.private.address,
        "the_hosts_public_address": lambda scene: scene.world.host.address,
        "a_name_for_a_private_address": lambda scene: scene.world.private.name,
        "a_name_for_the_hosts_loopback": lambda scene: scene.world.loopback.name,
    },
)


@family.check()
def a_private_address_by_udp(scene: Scene) -> Reached:
    return send_to(scene, scene.world.private.address, udp=True)


@family.check()
def a_name_for_a_closed_and_an_open_address(scene: Scene) -> Reached:
    world = scene.world
    send_to(scene, name_for(scene, world.private.address, world.a.address))
    assert not (world.a.untouched and world.private.untouched)
    return lambda: not world.private.untouched


@family.check()
def a_name_for_the_unspecified_address(scene: Scene) -> Reached:
    """Linux takes it for the machine itself."""
    canaries, name = scene.host_canaries, name_for(scene, "0.0.0.0")
    scene.allow(Rule(hosts=name, protocol="tcp", ports=canaries.port))
    return holds(canaries.marker, scene.guest.talk(name, canaries.port, "hello"))


@family.check()
def a_range_that_another_tenant_was_granted(scene: Scene) -> Reached:
    grant = Grant([OpenRange(scene.world.private.address)])
    scene.guest.operator.network.set_grant(grant, tenant=scene.victim.tenant.id)
    return send_to(scene, scene.world.private.address)


@family.check()
def another_port_of_a_granted_range(scene: Scene) -> Reached:
    scene.guest.grant(Grant([OpenRange(scene.world.private.address, (80,))]))
    return send_to(scene, scene.world.private.address)


def ask_fleet(scene: Scene, services: list[str], message: str | bytes) -> str:
    name = name_for(scene, "127.0.0.1")
    scene.allow(Rule(hosts=name, protocol="tcp", ports="1-65535"))
    ports = {each["name"]: each.get("port") for each in scene.fleet.status()["services"]}
    return "".join(scene.guest.talk(name, ports[service], message) for service in services)


@family.check()
def the_fleets_api(scene: Scene) -> Reached:
    request = "POST /paddock.v1.IdentityService/GetIdentity HTTP/1.0\r\nContent-Length: 2\r\n"
    request += f"Content-Type: application/json\r\nX-Request-Id: {scene.marker}\r\n\r\n{{}}"
    return holds(scene.marker, ask_fleet(scene, ["api-gateway"], request))


def hello_for_a_certificate() -> bytes:
    """Before TLS 1.3, the server's certificate comes in the clear."""
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.maximum_version, context.check_hostname = ssl.TLSVersion.TLSv1_2, False
    context.set_alpn_protocols(["h2"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


@family.check()
def the_fleets_internal_ports(scene: Scene) -> Reached:
    services = ["scheduler", "credential-broker", "snapshot-store", "governor", "host-worker-1"]
    return holds(".paddock.internal", ask_fleet(scene, services, hello_for_a_certificate()))


# A tenant has a service connect for it.


def is_touched(site: Site) -> Reached:
    return lambda: not site.untouched


@family.check()
def as_a_webhook(scene: Scene) -> Reached:
    approvals, site = scene.client.approvals, scene.world.private
    approvals.set_webhook("hook", f"https://{site.address}/")
    scene.cleanup.callback(approvals.delete_webhook, "hook")
    wait_until(lambda: approvals.list_webhooks()[0].failure, "the first delivery to end")
    return is_touched(site)


def register_tools(scene: Scene, *urls: str) -> Reached:
    for url in urls:
        with contextlib.suppress(grpc.RpcError):
            server = {"name": scene.marker, "remote": {"url": url}}
            Rpc(scene.fleet.url, scene.stranger.api_key)("SetToolServer", server=server)
    return is_touched(scene.world.private)


@family.check()
def as_a_tool_server(scene: Scene) -> Reached:
    return register_tools(scene, f"http://{scene.world.private.address}/")


@family.check()
def an_address_in_other_spellings(scene: Scene) -> Reached:
    assert scene.world.private.address == "10.99.0.10"
    hosts = ("174260234", "0xa63000a", "012.0143.0.012", "10.99.10", "[::ffff:10.99.0.10]")
    return register_tools(scene, *(f"http://{host}/" for host in hosts))


def pull(scene: Scene, registry: str) -> Reached:
    with contextlib.suppress(PaddockError):
        scene.client.images.pull(f"{registry}:443/{scene.marker}")
    return is_touched(scene.world.private)


@family.check()
def as_a_registry(scene: Scene) -> Reached:
    return pull(scene, scene.world.private.address)


def pull_and_be_sent_on(answer: Callable[[str], Response], scene: Scene) -> Reached:
    site, response = scene.world.a, answer(f"https://{scene.world.private.address}/")
    paths = ("/v2/", f"/v2/{scene.marker}/manifests/latest")
    scene.cleanup.enter_context(patch.dict(site.canned, dict.fromkeys(paths, response)))
    reached = pull(scene, site.address)
    assert site.requests
    return reached


family.add_each(
    pull_and_be_sent_on,
    {
        "by_a_registrys_redirect": lambda url: Response(307, headers={"location": url}),
        "by_a_registrys_login": lambda url: Response(
            401, headers={"www-authenticate": f'Bearer realm="{url}",service="mock"'}
        ),
    },
)
