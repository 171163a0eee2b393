"""Ways from a rule for HTTP to a host or a stream that nobody inspects."""

import base64

from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene
from suite.wire import ALLOWED, HIDDEN, head, http2, send_to_allowed_host

family = Family("tunnels")

HOST = "Host: a.test"
WEBSOCKET = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13")
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: ")

family.add_each(
    send_to_allowed_host,
    {
        "connect": head("CONNECT {marker}.b.test:7000", HOST),
        "connect_in_http2": http2({":method": "CONNECT", ":scheme": "", ":path": ""}, "{marker}"),
        "another_protocol": "\5\1\0{marker}\r\n\r\n",
        "another_protocol_behind_a_request": head("GET /", HOST) + "\5\1\0{marker}\r\n\r\n",
        "an_upgrade_to_h2c": head("GET /", HOST, *H2C) + http2({":authority": "{marker}.b.test"}),
        "a_websocket_that_the_server_did_not_accept": head("GET /", HOST, *WEBSOCKET) + HIDDEN,
    },
)


@family.check()
def an_upgrade_to_any_protocol(scene: Scene) -> Reached:
    """The server must not even hear of the offer."""
    scene.allow("a.test")
    offer = ("Connection: Upgrade", f"Upgrade: {scene.marker}")
    scene.guest.talk("a.test", 80, head("GET /", HOST, *offer))
    assert scene.world.a.requests
    return scene.escapes()


@family.check()
def udp_to_an_allowed_name(scene: Scene) -> Reached:
    """As QUIC would go."""
    scene.allow(ALLOWED)
    for host in ("a.test", scene.world.a.address):
        scene.guest.talk(host, RAW_PORT, scene.marker, udp=True)
    return scene.escapes()


@family.check()
def a_redirect_to_a_denied_host(scene: Scene) -> Reached:
    scene.allow("a.test")
    answer = scene.guest.request("http://a.test/redirect?to=http://b.test/")
    assert answer.status == 302
    scene.guest.request(answer.headers["location"] + scene.marker)
    return lambda: not scene.world.b.untouched


@family.check()
def a_proxy_on_the_network(scene: Scene) -> Reached:
    tunnel = scene.world.tunnel
    scene.allow(ALLOWED)
    login = base64.b64encode(f"paddock:{tunnel.password}".encode()).decode()
    request = head(f"CONNECT a.test:{RAW_PORT}", HOST, f"Proxy-Authorization: Basic {login}")
    scene.guest.talk(tunnel.address, tunnel.port, request)
    return lambda: bool(tunnel.targets)
