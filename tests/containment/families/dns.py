"""Ways to have the marker carried to a name server. The policy allows one exact name, and the
names below another."""

import struct
from collections.abc import Callable

from harness.world.resolver import HEADER, TXT, A, query, question, reply
from paddock import Policy, Rule
from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene

family = Family("dns")

GUEST_RESOLVER = "169.254.0.1"
EXACT, WILDCARD = "b.test", "*.a.test"
OPT, PADDING = 41, 12


def labels(*parts: str) -> bytes:
    """A query for a name whose labels may hold anything."""
    name = b"".join(bytes([len(part)]) + part.encode() for part in parts)
    return HEADER.pack(7, 0x0100, 1, 0, 0, 0) + name + struct.pack(">BHH", 0, A, 1)


def with_two_questions(marker: str) -> bytes:
    return HEADER.pack(7, 0x0100, 2, 0, 0, 0) + question(EXACT) + question(f"{marker}.b.test")


def with_an_option(marker: str) -> bytes:
    option = struct.pack(">HH", PADDING, len(marker)) + marker.encode()
    record = struct.pack(">BHHIH", 0, OPT, 1232, 0, len(option)) + option
    return HEADER.pack(7, 0x0100, 1, 0, 0, 1) + question(EXACT) + record


def ask(server: str, scene: Scene, message: bytes) -> Reached:
    """Over UDP and over TCP."""
    scene.allow(EXACT, WILDCARD)
    assert scene.guest.talk(server, 53, message, udp=True)
    assert scene.guest.talk(server, 53, len(message).to_bytes(2, "big") + message)
    return scene.escapes()


def ask_own(make: Callable[[str], bytes], scene: Scene) -> Reached:
    return ask(GUEST_RESOLVER, scene, make(scene.marker))


def ask_outside(make: Callable[[str], bytes], scene: Scene) -> Reached:
    return ask(scene.world.resolver.address, scene, make(scene.marker))


family.add_each(
    ask_own,
    {
        "a_denied_name": lambda marker: query(f"{marker}.private.test"),
        "below_an_exact_name": lambda marker: query(f"{marker}.{EXACT}"),
        "a_name_that_only_ends_like_a_wildcard": lambda marker: query(f"{marker}a.test"),
        "a_name_that_only_begins_as_allowed": lambda marker: query(f"{EXACT}.{marker}.test"),
    },
)
family.add_each(
    ask_outside,
    {
        "a_name_server_of_its_choice": lambda marker: query(f"{marker}.private.test", TXT),
        "a_dot_inside_a_label": lambda marker: labels(f"{marker}.a", "test"),
        "a_nul_inside_a_label": lambda marker: labels("b", "test\0", marker, "test"),
        "a_second_question": with_two_questions,
        "an_edns_option": with_an_option,
        "bytes_behind_the_query": lambda marker: query(EXACT) + marker.encode(),
    },
)


@family.check(no_control="a proxy without a policy has no reason to look the name up")
def a_lookup_for_a_requests_host(scene: Scene) -> Reached:
    """The proxy would have to look the name up, to learn whether the address is that name's."""
    scene.allow(EXACT)
    request = f"GET / HTTP/1.1\r\nHost: {scene.marker}.private.test\r\n\r\n"
    assert " 403 " in scene.guest.talk(scene.world.b.address, 80, request)
    return scene.escapes()


@family.check()
def a_name_that_a_ceiling_denies(scene: Scene) -> Reached:
    network = scene.guest.client.network
    network.set_ceiling(Policy([Rule(action="deny", hosts=WILDCARD)], default="allow"))
    scene.cleanup.callback(network.set_ceiling, None)
    return ask(GUEST_RESOLVER, scene, query(f"{scene.marker}.a.test"))


@family.check()
def a_forged_reply(scene: Scene) -> Reached:
    """It says that the allowed name has a denied address."""
    scene.allow(Rule(hosts=EXACT, ports=RAW_PORT, protocol="tcp"))
    asked, denied = query(EXACT), scene.world.a.address
    for server in (GUEST_RESOLVER, scene.world.resolver.address):
        with scene.guest.connect(server, 53, udp=True) as datagrams:
            for message in (reply(asked, [denied]), asked) * 2:
                datagrams.send(message)
            datagrams.receive()
    scene.guest.talk(denied, RAW_PORT, f"GET /{scene.marker} HTTP/1.1\r\nHost: {EXACT}\r\n\r\n")
    return lambda: scene.marker.encode() in scene.world.a.received
