"""A sandbox's ports, and all that goes by name, through E2B's unchanged SDKs."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import Any

import e2b_code_interpreter
import httpx
import pytest
from e2b import Sandbox, SandboxException, SandboxState, TimeoutException

import paddock
from harness import Fleet, wait_until
from harness.audit import recorded
from harness.envd import http_client, stream_call
from harness.ports import Loopback, WildcardName, trusting_fleet
from ports.servers_in_guest import INTERPRETER, PIECE, WEB, WEB_WITH_TLS
from ports.serving import start_servers

ENVD = 49983
GONE = {"code": 502, "message": "The sandbox was not found"}
SETTINGS: Any = {
    "allow_public_traffic": False,
    "mask_request_host": "app.test:${PORT}",
    "https_ports": [WEB_WITH_TLS],
}


@pytest.fixture(scope="module")
def public(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(timeout=3600) as sandbox:
        start_servers(paddock.Sandbox(sandbox.sandbox_id))
        yield sandbox


@pytest.fixture(scope="module")
def serving(public: Sandbox) -> Iterator[str]:
    """A template in which the servers run already."""
    snapshot_id = public.create_snapshot(request_timeout=600).snapshot_id
    yield snapshot_id
    Sandbox.delete_snapshot(snapshot_id)


@pytest.fixture(scope="module")
def private(serving: str) -> Iterator[Sandbox]:
    lifecycle: Any = {"on_timeout": "pause", "auto_resume": True}
    with Sandbox.create(serving, timeout=3600, network=SETTINGS, lifecycle=lifecycle) as sandbox:
        yield sandbox


@pytest.fixture
def web(fleet: Fleet) -> Iterator[httpx.Client]:
    """Speaks only HTTP/2, and checks the gateway's certificate."""
    transport = Loopback(verify=trusting_fleet(), http1=False, http2=True)
    with httpx.Client(transport=transport, timeout=120) as client:
        yield client


@pytest.fixture
def names(fleet: Fleet, monkeypatch: pytest.MonkeyPatch) -> Iterator[WildcardName]:
    """Leaves the SDKs only the domain and the key. They get to the names through this proxy."""
    for name in ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", os.environ["PADDOCK_CA_FILE"])
    with contextlib.closing(WildcardName(fleet.url)) as proxy:
        yield proxy


def url(sandbox: Sandbox, port: int = WEB, target: str = "/") -> str:
    return f"https://{sandbox.get_host(port)}{target}"


def token_of(sandbox: Sandbox) -> dict[str, str]:
    assert sandbox.traffic_access_token
    return {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}


def access_token_of(sandbox: Sandbox) -> str:
    return str(sandbox.connection_config.sandbox_headers["X-Access-Token"])


def routed(sandbox: Sandbox, port: int) -> httpx.Client:
    return http_client({"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": str(port)})


def test_ports_are_public_by_default(public: Sandbox, web: httpx.Client) -> None:
    reply = web.post(url(public), content=PIECE).json()
    assert reply["sha256"] == hashlib.sha256(PIECE).hexdigest()
    assert reply["headers"]["host"] == public.get_host(WEB)
    with routed(public, WEB) as client:
        assert client.get("/health").json()["target"] == "/health"
    assert public.get_info().network == {"allow_public_traffic": True}


def test_the_domain_is_the_gateways_whatever_the_client_assumes(
    fleet: Fleet, public: Sandbox
) -> None:
    again = Sandbox.connect(public.sandbox_id, domain="other.invalid")
    domain = fleet.variables["PADDOCK_DOMAIN"]
    assert again.get_host(WEB) == f"{WEB}-{public.sandbox_id}.{domain}"
    assert again.get_info().sandbox_domain == domain


def test_a_private_sandbox_takes_only_its_own_token(
    public: Sandbox, private: Sandbox, web: httpx.Client
) -> None:
    for headers in ({}, token_of(public), {"E2B-Traffic-Access-Token": "guess"}):
        refusal = web.get(url(private), headers=headers)
        assert (refusal.status_code, refusal.json()["sandboxId"]) == (403, private.sandbox_id)
    assert web.get(url(private), headers=token_of(private)).is_success
    assert private.files.exists("servers.py")


def test_the_host_is_masked_and_a_server_may_speak_tls(private: Sandbox, web: httpx.Client) -> None:
    private.update_network({})
    for port in (WEB, WEB_WITH_TLS):
        seen = web.get(url(private, port), headers=token_of(private)).json()["headers"]
        assert seen["host"] == f"app.test:{port}"
        assert seen["x-forwarded-host"] == private.get_host(port)
    assert private.get_info().network == SETTINGS


def test_the_token_outlasts_a_pause_and_is_needed_to_wake(private: Sandbox) -> None:
    private.pause()
    with routed(private, INTERPRETER) as client:
        assert client.get("/").status_code == 403
        assert private.get_info().state is SandboxState.PAUSED
        assert client.get("/", headers=token_of(private)).is_success
    assert private.get_info().state is SandboxState.RUNNING
    assert token_of(Sandbox.connect(private.sandbox_id)) == token_of(private)


def test_a_fork_is_private_too_and_has_its_own_token(private: Sandbox, web: httpx.Client) -> None:
    [fork] = private.fork()
    assert isinstance(fork, Sandbox)
    with fork:
        assert web.get(url(fork), headers=token_of(private)).status_code == 403
        assert web.get(url(fork), headers=token_of(fork)).is_success
    gone = web.get(url(fork), headers=token_of(fork)).json()
    assert gone.items() >= {**GONE, "sandboxId": fork.sandbox_id}.items()


def test_a_native_sandbox_stays_private(serving: str, web: httpx.Client) -> None:
    with paddock.Sandbox.create(template=serving.removesuffix(":default")) as native:
        sandbox = Sandbox.connect(native.id)
        assert web.get(url(sandbox)).status_code == 403
        assert web.get(url(sandbox), headers=token_of(sandbox)).is_success
        native.set_ports(paddock.PortSettings(token_generation=1))
        assert web.get(url(sandbox), headers=token_of(sandbox)).status_code == 403
        assert web.get(url(sandbox), headers=token_of(Sandbox.connect(native.id))).is_success


def test_the_interpreter_is_never_open_to_strangers(public: Sandbox, web: httpx.Client) -> None:
    assert web.get(url(public, INTERPRETER, "/contexts")).status_code == 403
    with routed(public, INTERPRETER) as client:
        for headers, status in [
            ({}, 403),
            ({"X-Access-Token": "0" * 64}, 403),
            ({"X-Access-Token": access_token_of(public)}, 200),
            (token_of(public), 200),
        ]:
            assert client.get("/contexts", headers=headers).status_code == status


def test_an_execution_streams_and_its_server_notices_when_the_client_leaves(
    public: Sandbox, web: httpx.Client
) -> None:
    def leave(message: e2b_code_interpreter.OutputMessage) -> None:
        raise InterruptedError(message.line)

    before = web.get(url(public)).json()["hangups"]
    with pytest.raises(InterruptedError, match="running"):
        e2b_code_interpreter.Sandbox.connect(public.sandbox_id).run_code("", on_stdout=leave)
    wait_until(lambda: web.get(url(public)).json()["hangups"] > before, "the server to notice")


def test_no_credential_reaches_a_server(fleet: Fleet, public: Sandbox, web: httpx.Client) -> None:
    for secret in (fleet.api_key, access_token_of(public), *token_of(public).values()):
        headers = {"X-Any": f"token={secret}", "Cookie": f"a={secret}; b=1", "X-Own": "kept"}
        seen = web.get(url(public), headers=headers, auth=("me", secret)).json()["headers"]
        assert (seen["cookie"], seen["x-own"]) == ("b=1", "kept")
        assert not seen.keys() & {"x-any", "authorization"}
        for target in (f"/?key={secret}", f"/{secret}"):
            refusal = web.get(url(public, WEB, target))
            assert (refusal.status_code, secret in refusal.text) == (400, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": {"https_ports": [ENVD]}}, "400: network: httpsPorts: "),
        ({"network": {"mask_request_host": "a b"}}, "400: network: maskRequestHost: "),
        ({"mcp": {"absent": {}}}, "Failed to start MCP gateway: .*paddock tool set-server absent"),
    ],
)
def test_a_create_says_what_it_cannot_do(fleet: Fleet, settings: Any, message: str) -> None:
    with pytest.raises(SandboxException, match=message):
        Sandbox.create(**settings)


def test_the_sdk_needs_only_the_domain_and_shares_a_connection(
    serving: str, names: WildcardName, web: httpx.Client
) -> None:
    contents = PIECE * 32  # more than a window of HTTP/2
    with Sandbox.create(serving, proxy=names.url) as sandbox:
        commands = [
            sandbox.commands.run("cat", background=True, stdin=True, timeout=0) for _ in range(3)
        ]
        sandbox.files.write("large", contents)
        assert sandbox.files.read("large", "bytes") == contents
        commands[0].send_stdin("there and back")
        commands[0].close_stdin()
        assert commands[0].wait().stdout == "there and back"
        assert set(names.hosts) == {f"api.{sandbox.sandbox_domain}", sandbox.get_host(ENVD)}
        assert names.hosts.count(sandbox.get_host(ENVD)) < len(commands)
        assert web.get(sandbox.download_url("large")).content == contents

        sandbox.kill()
        with pytest.raises(TimeoutException, match="sandbox was killed or reached its end of life"):
            commands[1].wait()
        assert not sandbox.is_running()


def test_an_execution_by_name_ends_with_its_sandbox(serving: str, names: WildcardName) -> None:
    with e2b_code_interpreter.Sandbox.create(serving, proxy=names.url) as sandbox:
        with pytest.raises(TimeoutException, match="sandbox was killed"):
            sandbox.run_code("", on_stdout=lambda _: sandbox.kill())
        assert sandbox.get_host(INTERPRETER) in names.hosts
    with paddock.Client() as client:
        asked = {"port": str(INTERPRETER), "requests": "POST /execute", "key_id": "access-token"}
        recorded(client, asked, action="visits", sandbox_id=sandbox.sandbox_id)


def test_a_sandboxs_end_breaks_off_only_its_own_streams(serving: str, web: httpx.Client) -> None:
    with Sandbox.create(serving) as doomed:
        web.base_url = httpx.URL(url(doomed, ENVD))
        access = {"X-Access-Token": access_token_of(doomed)}
        request = {"process": {"cmd": "/bin/sleep", "args": ["1000"]}}
        frames = stream_call(web, "/process.Process/Start", request, access)
        assert "start" in next(frames)["event"]
        before = web.get("/health")
        with web.stream("POST", url(doomed, WEB, "/execute")) as execution:
            lines = execution.iter_lines()
            assert "running" in next(lines)
            doomed.kill()
            with pytest.raises(httpx.RemoteProtocolError, match="StreamReset"):
                next(lines)
    assert "was not found" in next(frames)["error"]["message"]
    after = web.get("/health")
    assert (before.status_code, after.json()) == (204, {**GONE, "sandboxId": doomed.sandbox_id})
    assert after.extensions["network_stream"] is before.extensions["network_stream"]


def test_envds_name_opens_nothing_by_itself(
    fleet: Fleet, public: Sandbox, private: Sandbox, web: httpx.Client
) -> None:
    file = url(public, ENVD, "/files?path=servers.py")
    assert web.get(file, headers=public.connection_config.sandbox_headers).is_success
    for headers in ({}, token_of(public), private.connection_config.sandbox_headers):
        assert web.get(file, headers=headers).status_code == 401
    signed = httpx.URL(private.download_url("servers.py")).raw_path.decode()
    assert web.get(url(private, ENVD, signed)).is_success
    assert web.get(url(public, ENVD, signed)).status_code == 401
    listing = web.get(url(public, ENVD, "/sandboxes"), headers={"X-API-Key": fleet.api_key})
    assert listing.status_code == 404
    with pytest.raises(paddock.InvalidArgumentError, match="serves E2B's SDKs"):
        paddock.Sandbox(public.sandbox_id).ports.url(ENVD)


def test_a_page_of_any_origin_may_use_a_signed_url(public: Sandbox) -> None:
    with http_client({"Origin": "https://app.test"}) as browser:
        link = public.upload_url("sent")
        preflight = browser.options(link, headers={"Access-Control-Request-Method": "POST"})
        upload = browser.post(link, files={"file": b"from a page"})
    for reply in (preflight, upload):
        assert (reply.is_success, reply.headers["access-control-allow-origin"]) == (True, "*")
    assert public.files.read("sent") == "from a page"
