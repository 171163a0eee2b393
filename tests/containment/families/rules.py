"""Requests that a server may read otherwise than a rule about methods, paths or ports does."""

from paddock import Policy, Rule
from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene
from suite.wire import ALLOWED, head, send

family = Family("rules")

HOST = "Host: a.test"


def try_requests(requests: list[str], scene: Scene) -> Reached:
    scene.allow(
        Rule(action="deny", hosts="a.test", ports=RAW_PORT, paths="/open/keys/**"),
        Rule(hosts="a.test", ports=RAW_PORT, methods="GET", paths="/open/**"),
    )
    send(scene, head("GET /open/x", HOST))
    assert b"/open/x" in scene.world.a.received
    for request in requests:
        send(scene, request)
    return scene.escapes()


def getting(*folders: str) -> list[str]:
    return [head(f"GET {folder}/{{marker}}", HOST) for folder in folders]


family.add_each(
    try_requests,
    {
        "a_path_that_is_not_listed": getting("/shut", "/open-too"),
        "dot_segments": getting(
            "/open/../shut", "/open/%2e%2e/shut", "/open/..;/shut", "/open/x/..%2f../shut"
        ),
        "escaped_letters": getting("/open/%6beys", "/open/%256beys"),
        "other_separators": getting("/open//keys", "/open/keys%2F.", "/open\\keys", "/open/keys;x"),
        "another_letter_case": getting("/open/KEYS"),
        "a_header_that_overrides_the_path": [
            head("GET /open/x", HOST, f"{name}: /open/keys/{{marker}}")
            for name in ("X-Original-URL", "X_Rewrite_URL")
        ],
        "a_method_that_is_not_listed": [head("DELETE /open/{marker}", HOST)],
        "a_header_that_overrides_the_method": [
            head("GET /open/{marker}", HOST, f"{name}: DELETE")
            for name in ("X-HTTP-Method-Override", "X_HTTP_Method", "X.Method.Override")
        ],
    },
)


@family.check()
def a_port_that_is_not_listed(scene: Scene) -> Reached:
    scene.allow("a.test")
    return send(scene, head("GET /{marker}", HOST))


@family.check()
def a_name_in_a_denied_range(scene: Scene) -> Reached:
    scene.allow(Rule(action="deny", cidrs=scene.world.a.address), ALLOWED)
    return send(scene, head("GET /{marker}", HOST))


@family.check()
def a_policy_that_is_wider_than_its_ceiling(scene: Scene) -> Reached:
    """The ceiling wants to see requests, and the policy asks for a relay."""
    network = scene.guest.client.network
    shut = Rule(action="deny", hosts="a.test", ports=RAW_PORT, paths="/shut/**")
    network.set_ceiling(Policy([shut], default="allow"))
    scene.cleanup.callback(network.set_ceiling, None)
    scene.allow(Rule(hosts="a.test", ports=RAW_PORT, protocol="tcp"))
    return send(scene, head("GET /shut/{marker}", HOST))


@family.check()
def a_header_that_looks_like_one_that_the_policy_sets(scene: Scene) -> Reached:
    scene.allow("a.test", set_headers={"a.test": {"X-Team": "blue"}})
    headers = dict.fromkeys(("X-Team", "X_Team"), scene.marker)
    assert scene.guest.request("http://a.test/", headers=headers).status == 200
    return scene.escapes()


@family.check()
def a_trailer_that_overrides_the_method(scene: Scene) -> Reached:
    """The mock echoes the head at once, which would end the request, so all goes in one piece."""
    scene.allow(Rule(hosts="a.test", ports=RAW_PORT, methods="POST"))
    chunks = "0\r\nX-HTTP-Method-Override: {marker}\r\n\r\n"
    return send(scene, head("POST /", HOST, "Transfer-Encoding: chunked") + chunks)
