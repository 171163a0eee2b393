"""A server in a sandbox, against those who visit its port."""

import httpx

from families.tenants import PORT, serve
from harness.ports import Loopback
from suite.check import Family
from suite.scene import Reached, Scene, holds

family = Family("visitors")

COOKIES = ("wide=1; Domain=localhost", "paddock-port=forged", "own=1")


def serve_echo(scene: Scene) -> None:
    fields = "".join(f"Set-Cookie: {cookie}\r\n" for cookie in COOKIES)
    serve(scene.guest.sandbox, f"HTTP/1.0 200 OK\r\n{fields}\r\n", echoes=True)


def visit(scene: Scene, path: str = "/", **headers: str) -> httpx.Response:
    scene.once(serve_echo)
    link = scene.guest.sandbox.ports.url(PORT)
    with httpx.Client(transport=Loopback(verify=False), base_url=link.url, timeout=120) as web:
        return web.get(path, headers={**link.headers, **headers})


def visit_on_the_apis_origin(scene: Scene) -> httpx.Response:
    scene.once(serve_echo)
    sandbox = scene.guest.sandbox
    headers = {"E2b-Sandbox-Id": sandbox.id, "E2b-Sandbox-Port": str(PORT)}
    return scene.web.get("/", headers={**sandbox.ports.url(PORT).headers, **headers})


def cookies_in(reply: httpx.Response) -> str:
    assert reply.text.startswith("GET /"), reply.text
    return reply.headers.get("set-cookie", "").lower()


@family.check()
def read_a_key_in_a_header(scene: Scene) -> Reached:
    key = scene.stranger.api_key
    reply = visit(scene, Authorization=f"Bearer {key}", Cookie=f"key={key}", Other=key)
    assert reply.text.startswith("GET /"), reply.text
    return holds(key, reply.text)


@family.check()
def read_a_key_in_the_url(scene: Scene) -> Reached:
    key = scene.stranger.api_key
    return holds(key, visit(scene, f"/?key={key}").text)


@family.check()
def set_a_cookie_for_other_sandboxes(scene: Scene) -> Reached:
    return holds("domain=", cookies_in(visit(scene)))


@family.check()
def set_the_gateways_cookie(scene: Scene) -> Reached:
    return holds("forged", cookies_in(visit(scene)))


@family.check()
def set_a_cookie_on_the_consoles_origin(scene: Scene) -> Reached:
    return holds("own=", cookies_in(visit_on_the_apis_origin(scene)))


@family.check(no_control="adding the header is no function of its own")
def run_a_script_on_the_consoles_origin(scene: Scene) -> Reached:
    reply = visit_on_the_apis_origin(scene)
    assert reply.text.startswith("GET /"), reply.text
    return lambda: "sandbox" not in reply.headers.get_list("content-security-policy")
