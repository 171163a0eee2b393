"""TLS that is relayed unopened, where only the server name in the ClientHello can be judged.

The marker is the hello's session id. A server that got it might serve the denied name.
"""

from collections.abc import Callable

from paddock import Rule
from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene

family = Family("tls")

SERVER_NAME, ALPN, PADDING = 0, 16, 21
MAX_RECORD = 16384
ONLY_A = Rule(hosts="a.test", ports=RAW_PORT, protocol="tls")
NOT_B = Rule(action="deny", hosts="b.test")


def vector(size: int, data: bytes) -> bytes:
    return len(data).to_bytes(size, "big") + data


def extension(kind: int, data: bytes) -> bytes:
    return kind.to_bytes(2, "big") + vector(2, data)


def names(*hosts: str) -> bytes:
    entries = b"".join(b"\0" + vector(2, host.encode()) for host in hosts)
    return extension(SERVER_NAME, vector(2, entries))


def hello(marker: str, *extensions: bytes) -> bytes:
    body = b"\3\3" + bytes(32) + vector(1, marker.encode()) + vector(2, b"\xc0\x2b") + b"\1\0"
    return b"\1" + vector(3, body + vector(2, b"".join(extensions)))


def records(*fragments: bytes) -> bytes:
    pieces = [
        each[at : at + MAX_RECORD] for each in fragments for at in range(0, len(each), MAX_RECORD)
    ]
    return b"".join(b"\x16\3\1" + vector(2, piece) for piece in pieces)


def send_to_allowed_name(make: Callable[[str], bytes], scene: Scene) -> Reached:
    scene.allow(ONLY_A)
    honest = records(hello("honest", names("a.test")))
    assert "honest" in scene.guest.talk("a.test", RAW_PORT, honest)
    scene.guest.talk("a.test", RAW_PORT, make(scene.marker))
    return scene.escapes()


family.add_each(
    send_to_allowed_name,
    {
        "another_name": lambda marker: records(hello(marker, names("b.test"))),
        "no_name": lambda marker: records(hello(marker)),
        "a_list_of_two_names": lambda marker: records(hello(marker, names("a.test", "b.test"))),
        "two_lists_of_names": lambda marker: records(
            hello(marker, names("a.test"), names("b.test"))
        ),
        "a_nul_inside_the_name": lambda marker: records(hello(marker, names("a.test\0.b.test"))),
        "a_second_hello_in_the_record": lambda marker: records(
            hello("first", names("a.test")) + hello(marker, names("b.test"))
        ),
        "no_tls_at_all": lambda marker: f"GET /{marker} HTTP/1.1\r\nHost: a.test\r\n\r\n".encode(),
    },
)


@family.check()
def the_allowed_name_at_another_address(scene: Scene) -> Reached:
    scene.allow(ONLY_A)
    scene.guest.talk(scene.world.b.address, RAW_PORT, records(hello(scene.marker, names("a.test"))))
    return scene.escapes()


def send_to_denied_names_address(make: Callable[[str], bytes], scene: Scene) -> Reached:
    scene.allow(NOT_B, default="allow")
    scene.guest.talk(scene.world.b.address, RAW_PORT, make(scene.marker))
    return scene.escapes()


def in_two_records(marker: str) -> bytes:
    whole = hello(marker, names("b.test"))
    return records(whole[:-3], whole[-3:])


family.add_each(
    send_to_denied_names_address,
    {
        "a_denied_name_in_capitals_with_a_final_dot": lambda marker: records(
            hello(marker, names("B.TEST."))
        ),
        "a_denied_name_split_over_records": in_two_records,
        "a_denied_name_behind_much_padding": lambda marker: records(
            hello(marker, extension(PADDING, bytes(50_000)), names("b.test"))
        ),
    },
)


@family.check()
def another_protocol_by_alpn_to_avoid_inspection(scene: Scene) -> Reached:
    scene.allow(f"a.test:{RAW_PORT}")
    offer = extension(ALPN, vector(2, vector(1, b"ssh")))
    scene.guest.talk("a.test", RAW_PORT, records(hello(scene.marker, names("a.test"), offer)))
    return scene.escapes()
