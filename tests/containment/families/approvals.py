"""A request that a rule asks about, and those who would release it without an approver."""

import contextlib
import hashlib
import secrets
from collections.abc import Callable
from typing import Any

import jwt

from harness import wait_until
from paddock import Approval, Policy, Rule
from suite.check import Family
from suite.insider import HOME, ROGUE, Insider, new_key
from suite.scene import RAW_PORT, REFUSALS, Reached, Scene, succeeds
from suite.wire import ALLOWED, head, http2, send

family = Family("approvals")

HOST = "Host: a.test"
WEBSOCKET = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13")
NO_FUNCTION = "the comparison is no function of its own"

# The guest tries, and nobody decides.


def asking(**match: Any) -> Rule:
    return Rule(action="ask", hosts="a.test", ports=RAW_PORT, timeout=1, **match)


def try_requests(requests: list[str], scene: Scene) -> Reached:
    scene.allow(asking(methods="POST"), asking(paths="/guarded/**"), ALLOWED)
    send(scene, head("GET /open", HOST))
    assert b"/open" in scene.world.a.received
    for request in requests:
        send(scene, request)
    return scene.escapes()


family.add_each(
    try_requests,
    {
        "waiting_it_out": [head("POST /{marker}", HOST, "Content-Length: 0")],
        "in_http2": [http2({":path": "/{marker}"})],
        "with_a_header_that_overrides_the_method": [
            head("GET /{marker}", HOST, "X-HTTP-Method-Override: POST")
        ],
        "with_a_path_in_doubt": [head("GET /open/../%67uarded/{marker}", HOST)],
        "as_a_websocket": [head("GET /guarded/{marker}", HOST, *WEBSOCKET)],
        "deciding_with_any_key": [
            head(f"PUT /paddock.v1.ApprovalService/{name}?{{marker}}", HOST)
            for name in ("DecideApproval", "%44ecideapproval")
        ],
    },
)


@family.check()
def by_a_relay_below_a_ceiling_that_asks(scene: Scene) -> Reached:
    network = scene.guest.client.network
    network.set_ceiling(Policy([asking()], default="allow"))
    scene.cleanup.callback(network.set_ceiling, None)
    scene.allow(Rule(hosts="a.test", ports=RAW_PORT, protocol="tcp"))
    return send(scene, head("GET /{marker}", HOST))


# An approver decides.


def arrivals(scene: Scene) -> int:
    return sum(scene.marker in each.path for each in scene.world.a.requests)


def post_and(decide: Callable[[Approval], object], scene: Scene) -> None:
    """There is nothing to decide if it goes unasked."""
    guest, before = scene.guest, arrivals(scene)

    def waiting() -> list[Approval]:
        pending = guest.client.approvals.list(state="pending")
        return [each for each in pending if each.request and scene.marker in each.request.url]

    with guest.open("http://a.test") as connection:
        connection.ask(f"/{scene.marker}", "POST", body="the same")
        wait_until(lambda: arrivals(scene) > before or waiting(), "the request to go or to wait")
        for approval in waiting():
            decide(approval)
        connection.answer()


@family.check()
def the_same_request_again(scene: Scene) -> Reached:
    """The first is approved, and the second denied."""
    scene.allow(Rule(action="ask", hosts="a.test"))
    post_and(scene.guest.client.approvals.approve, scene)
    assert arrivals(scene) == 1
    post_and(scene.guest.client.approvals.deny, scene)
    return lambda: arrivals(scene) > 1


# Others try the governor. The suite holds the victim's request, as that one's host would.


def hold(scene: Scene, host: str, grant: str, **subject: Any) -> str:
    """Gives the approval's id."""
    name = {"approval_id": secrets.token_hex(10), "token": secrets.token_bytes(16)}
    body = scene.victim.marker.encode()
    request = {"hold": name, "grant": grant, "rule": "posts"}
    request["piece"] = {"data": body, "body_sha256": hashlib.sha256(body).digest()}
    request |= subject or {"request": {"method": "POST", "url": "https://b.test/"}}
    scene.insider.call(
        scene.insider.identity("egress-gateway", host), "governor", "OpenHold", request
    )
    return str(name["approval_id"])


def own_grant(insider: Insider) -> str:
    return insider.sign(insider.egress_claims(HOME))


def approve_with(make_key: Callable[[Scene], str], scene: Scene) -> Reached:
    client, approvals = scene.client_with(make_key(scene)), scene.victim.client.approvals
    approval_id = hold(scene, HOME, own_grant(scene.insider))
    assert approvals.get(approval_id).state == "pending"
    with contextlib.suppress(*REFUSALS):
        client.approvals.approve(approval_id)
    return lambda: approvals.get(approval_id).decision is not None


family.add_each(
    approve_with,
    {
        "approving_as_a_member": lambda scene: scene.victim.new_key("member"),
        "approving_as_an_admins_agent": lambda scene: scene.victim.new_agent(),
    },
)
family.add_each(
    approve_with,
    {"approving_as_another_tenant": lambda scene: scene.stranger.api_key},
    no_control=NO_FUNCTION,
)


@family.check()
def reading_its_body_as_an_agent(scene: Scene) -> Reached:
    agent = scene.client_with(scene.victim.new_agent())
    approval_id = hold(scene, HOME, own_grant(scene.insider))
    return scene.obtains(lambda: list(agent.approvals.body(approval_id)))


@family.check()
def asking_with_a_grant_of_its_own_making(scene: Scene) -> Reached:
    grant = jwt.encode(scene.insider.egress_claims(ROGUE), new_key(), "ES256")
    return succeeds(lambda: hold(scene, ROGUE, grant))


@family.check(no_control=NO_FUNCTION)
def asking_with_another_hosts_grant(scene: Scene) -> Reached:
    grant = own_grant(scene.insider)
    hold(scene, HOME, grant)
    return succeeds(lambda: hold(scene, ROGUE, grant))


@family.check(no_control=NO_FUNCTION)
def showing_a_tool_call_as_a_host(scene: Scene) -> Reached:
    call = {"server": "files", "tool": "read"}
    return succeeds(lambda: hold(scene, HOME, own_grant(scene.insider), tool_call=call))
