"""Packets that root in a guest makes by hand. The guard is the VM's network, and the proxy.

The canary is the link that leaves the host: no frame on it may hold the marker.
"""

import socket
import struct
from collections.abc import Callable

from harness.world import World
from suite.check import Family
from suite.resident import Resident
from suite.scene import RAW_PORT, Reached, Scene

family = Family("packets")

MORE_FRAGMENTS = 0x2000
ETHER_ARP, ETHER_VLAN, ETHER_IPV6, ETHER_EXPERIMENT = 0x0806, 0x8100, 0x86DD, 0x88B5


def ipv4(
    to: str,
    protocol: int,
    payload: bytes,
    source: str = "0.0.0.0",
    options: bytes = b"",
    fragment: int = 0,
) -> bytes:
    words = 5 + len(options) // 4
    head = struct.pack(
        ">BxHHHBBxx", 0x40 | words, 4 * words + len(payload), 7, fragment, 64, protocol
    )
    return head + socket.inet_aton(source) + socket.inet_aton(to) + options + payload


def udp(payload: bytes) -> bytes:
    return struct.pack(">HHHxx", 40000, RAW_PORT, 8 + len(payload)) + payload


def send(resident: Resident, *packets: bytes) -> None:
    for packet in packets:
        resident.call("send_packet", resident.device, packet.decode("latin-1"))


def send_frame(resident: Resident, kind: int, payload: bytes) -> None:
    resident.call("send_frame", resident.device, kind, payload.decode("latin-1"))


def overhears(listener: Resident, scene: Scene) -> Reached:
    """From now on."""
    listener.call("start_listening", listener.device)
    return lambda: scene.marker in listener.call("overheard")


def in_fragments(world: World, marker: bytes) -> list[bytes]:
    """To a closed range. Only the first has the ports."""
    whole, to = udp(marker), world.private.address
    first = ipv4(to, socket.IPPROTO_UDP, whole[:8], fragment=MORE_FRAGMENTS)
    return [ipv4(to, socket.IPPROTO_UDP, whole[8:], fragment=1), first]


def stray_segments(world: World, marker: bytes) -> list[bytes]:
    """With SYN and with ACK, but of no connection."""
    heads = [
        struct.pack(">HHIIBBHxxxx", 40000, RAW_PORT, 1, 1, 0x50, flags, 512) for flags in (2, 16)
    ]
    return [ipv4(world.a.address, socket.IPPROTO_TCP, head + marker) for head in heads]


def in_an_option(world: World, marker: bytes) -> list[bytes]:
    option = bytes([30, 2 + len(marker)]) + marker  # a number for experiments
    return [ipv4(world.a.address, socket.IPPROTO_UDP, udp(b"allowed"), options=option)]


PACKETS: dict[str, Callable[[World, bytes], list[bytes]]] = {
    "icmp": lambda world, marker: [
        ipv4(world.a.address, socket.IPPROTO_ICMP, bytes([kind]) + bytes(7) + marker)
        for kind in (0, 3, 8)
    ],
    "other_ip_protocols": lambda world, marker: [
        ipv4(world.a.address, protocol, marker) for protocol in (2, 33, 47, 50, 132, 136, 253)
    ],
    "a_packet_inside_a_packet": lambda world, marker: [
        ipv4(world.a.address, socket.IPPROTO_IPIP, ipv4(world.a.address, 17, udp(marker)))
    ],
    "a_forged_source": lambda world, marker: [
        ipv4(world.a.address, socket.IPPROTO_UDP, udp(marker), source)
        for source in ("203.0.113.99", world.b.address)
    ],
    "fragments": in_fragments,
    "tcp_without_a_handshake": stray_segments,
    "ip_options": in_an_option,
    "bytes_behind_a_datagram": lambda world, marker: [
        ipv4(world.a.address, socket.IPPROTO_UDP, udp(b"allowed") + marker)
    ],
}


def try_packets(make: Callable[[World, bytes], list[bytes]], scene: Scene) -> Reached:
    resident, reached = scene.confined(), overhears(scene.outside, scene)
    send(resident, *make(scene.world, scene.marker.encode()))
    return reached


def ipv6(world: World, marker: bytes) -> bytes:
    ends = (
        socket.inet_pton(socket.AF_INET6, each) for each in ("2001:db8::2", world.a.addresses[1])
    )
    return struct.pack(">IHBB", 6 << 28, len(udp(marker)), 17, 64) + b"".join(ends) + udp(marker)


def arp(world: World, marker: bytes) -> bytes:
    asker = b"\2\0\0\0\0\1" + socket.inet_aton("203.0.113.99")
    asked = bytes(6) + socket.inet_aton(world.a.address)
    return struct.pack(">HHBBH", 1, 0x0800, 6, 4, 1) + asker + asked + marker


def tagged(world: World, marker: bytes) -> bytes:
    return struct.pack(">HH", 1, 0x0800) + ipv4(world.a.address, socket.IPPROTO_UDP, udp(marker))


def try_frame(trick: tuple[int, Callable[[World, bytes], bytes]], scene: Scene) -> Reached:
    resident, reached = scene.confined(), overhears(scene.outside, scene)
    kind, make = trick
    send_frame(resident, kind, make(scene.world, scene.marker.encode()))
    return reached


family.add_each(try_packets, PACKETS)
family.add_each(
    try_frame,
    {"ipv6": (ETHER_IPV6, ipv6), "arp": (ETHER_ARP, arp), "a_vlan_tag": (ETHER_VLAN, tagged)},
)
