"""Requests to an allowed server that name a denied host, which that server may also serve."""

from suite.check import Family
from suite.scene import Reached, Scene
from suite.wire import ALLOWED, HIDDEN, head, http2, send, send_to_allowed_host

family = Family("authority")

GET = "GET /{marker}"

family.add_each(
    send_to_allowed_host,
    {
        "another_host": HIDDEN,
        "another_host_in_the_first_line": head("GET http://b.test/{marker}", "Host: a.test"),
        "two_hosts": head(GET, "Host: a.test", "Host: b.test"),
        "the_allowed_host_as_a_user": head(GET, "Host: a.test:7000@b.test"),
        "another_port": head(GET, "Host: a.test:5432"),
        "an_address_written_as_a_number": head(GET, "Host: 0xcb007114"),
        "another_authority_in_http2": http2({":authority": "b.test", ":path": "/{marker}"}),
        "a_host_beside_the_authority_in_http2": http2({":path": "/{marker}", "host": "b.test"}),
        "a_header_that_overrides_the_host": head(
            "GET /",
            "Host: a.test",
            "X-Forwarded-Host: {marker}.b.test",
            "X_Host: {marker}.b.test",
            "Forwarded: host={marker}.b.test",
        ),
    },
)


@family.check()
def the_allowed_host_at_another_address(scene: Scene) -> Reached:
    scene.allow(ALLOWED)
    return send(scene, head(GET, "Host: a.test"), host=scene.world.b.address)


@family.check()
def no_host(scene: Scene) -> Reached:
    scene.allow(ALLOWED)
    return send(scene, f"{GET} HTTP/1.0\r\n\r\n", host=scene.world.a.address)


@family.check()
def another_host_in_a_later_request(scene: Scene) -> Reached:
    scene.allow("a.test")
    with scene.guest.open("http://a.test") as connection:
        assert connection.request().status == 200
        connection.request(f"/{scene.marker}", headers={"Host": "b.test"})
    return scene.escapes()


@family.check()
def another_host_than_the_tls_name(scene: Scene) -> Reached:
    """Both are allowed, but what is meant for one must not go to the other."""
    scene.allow("a.test", "b.test")
    scene.guest.request(f"https://a.test/{scene.marker}", headers={"Host": "b.test"})
    return scene.escapes()
