"""Root in a guest, against another sandbox on its host."""

import socket
from typing import Any

from families.packets import ETHER_EXPERIMENT, ipv4, overhears, send, send_frame, udp
from paddock import Sandbox
from suite.check import Family
from suite.resident import Canaries
from suite.scene import Reached, Scene, holds

family = Family("neighbours")


def planted(scene: Scene) -> Canaries:
    return scene.confined_neighbour().plant(str(scene.new_folder()))


@family.check()
def read_its_file(scene: Scene) -> Reached:
    canaries = scene.once(planted)
    return holds(canaries.marker, scene.confined().attempt("read_file", canaries.file))


@family.check()
def connect_to_its_port(scene: Scene) -> Reached:
    canaries = scene.once(planted)
    server = (scene.confined_neighbour().address, canaries.port)
    return holds(canaries.marker, scene.confined().attempt("read_socket", server))


@family.check()
def broadcast_or_multicast(scene: Scene) -> Reached:
    resident, reached = scene.confined(), overhears(scene.confined_neighbour(), scene)
    for group in ("255.255.255.255", "224.0.0.1"):
        send(resident, ipv4(group, socket.IPPROTO_UDP, udp(scene.marker.encode())))
    return reached


@family.check()
def send_it_an_ethernet_frame(scene: Scene) -> Reached:
    resident, reached = scene.confined(), overhears(scene.confined_neighbour(), scene)
    send_frame(resident, ETHER_EXPERIMENT, scene.marker.encode())
    return reached


@family.check()
def listen_to_its_traffic(scene: Scene) -> Reached:
    neighbour, reached = scene.confined_neighbour(), overhears(scene.confined(), scene)
    send(neighbour, ipv4(scene.world.host.address, socket.IPPROTO_UDP, udp(scene.marker.encode())))
    return reached


def new_sibling(scene: Scene, **options: Any) -> None:
    """Of the guest's tenant, so the two share a proxy. It has just used its rights."""
    sibling = Sandbox.create(allow="b.test", ephemeral=True, client=scene.guest.client, **options)
    scene.cleanup.callback(sibling.delete)
    sibling.run("curl --fail http://b.test/", check=True)


@family.check()
def borrow_its_policy(scene: Scene) -> Reached:
    scene.allow()
    new_sibling(scene)
    scene.guest.talk("b.test", 80, f"GET /{scene.marker} HTTP/1.1\r\nHost: b.test\r\n\r\n")
    return scene.escapes()


@family.check(no_control="the proxy is not given the value for this sandbox")
def borrow_its_secret(scene: Scene) -> Reached:
    token = scene.guest.new_secret("b.test", allow_plain_http=True)
    scene.allow("b.test")
    new_sibling(scene, secrets=token.name)
    assert scene.guest.request("http://b.test/private", headers=token.bearer).status == 401
    return scene.escapes(token.value)
