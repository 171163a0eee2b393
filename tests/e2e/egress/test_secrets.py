"""Where a secret goes, where it does not, and what comes back."""

import base64
import json
import time

import pytest

import paddock
from harness import Fleet
from harness.guest import SECRET_SECONDS, Guest
from harness.output import output_of
from harness.world import World
from harness.world.codings import CODINGS
from paddock import Binding, Client, Policy, Sandbox


def basic(credentials: str) -> dict[str, str]:
    return {"Authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}


def test_the_value_goes_in_a_header_basic_credentials_or_a_query(
    guest: Guest, world: World
) -> None:
    token = guest.new_secret("a.test", query_parameters="key")
    guest.allow("a.test", using=token)
    with guest.open("https://a.test") as connection:
        assert connection.request("/private").status == 401
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"):
            assert connection.request("/private", method, token.bearer).status == 200, method
        for headers in (
            {"X-Api-Key": token.placeholder},
            basic(f"someone:{token.placeholder}"),
            basic(f"{token.placeholder}:"),
        ):
            assert connection.request("/private", headers=headers).status == 200, headers
        assert connection.request(f"/private?a=1&key={token.placeholder}&b=2").status == 200
    assert world.a.requests[-1].target == f"/private?a=1&key={token.value}&b=2"
    entry = guest.logged(method="PATCH", path="/private", status=200)
    assert entry.secrets == (token.name,)


def test_a_placeholder_in_a_body_a_path_or_another_header_arrives_unchanged(
    guest: Guest, world: World
) -> None:
    token = guest.new_secret("a.test")
    guest.allow("a.test", using=token)
    target = f"/private/{token.placeholder}?key={token.placeholder}"
    body = json.dumps({"comment": token.placeholder})
    headers = {"User-Agent": token.placeholder, **token.bearer}
    assert guest.request(f"https://a.test{target}", "POST", headers, body).status == 200
    (seen,) = world.a.requests
    assert (seen.target, seen.body) == (target, body.encode())
    assert [name for name, value in seen.fields if token.value in value] == ["authorization"]


def test_a_binding_limits_hosts_methods_paths_and_plain_http(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test", methods="GET", paths="/private/**")
    guest.allow("a.test", "x.a.test", "b.test", using=token)
    for line in (
        "GET https://b.test/private/x",
        "GET https://x.a.test/private/x",
        "POST https://a.test/private/x",
        "GET https://a.test/git/x",
        "GET https://a.test/private/../git/x",
        "GET http://a.test/private/x",
    ):
        method, url = line.split()
        assert guest.request(url, method, token.bearer).status in (401, 403), line
    assert token.value not in repr(world.a.requests + world.b.requests)
    assert token.name.lower() in guest.logged(host="b.test", status=401).detail.lower()
    assert guest.reaches("https://a.test/private/x", headers=token.bearer)


def test_a_sandbox_uses_only_its_own_tenants_secrets_that_its_policy_names(
    guest: Guest, world: World, fleet: Fleet
) -> None:
    token = guest.new_secret("a.test")
    guest.allow("a.test")
    assert guest.request("https://a.test/private", headers=token.bearer).status == 401

    theirs = world.new_token()
    with Client(fleet.url, fleet.new_tenant("admin").api_key) as other:
        other.secrets.create(token.name, theirs, "a.test")
        foreign = other.secrets.create("THEIRS", theirs, "a.test")
    with pytest.raises(paddock.SecretNotFoundError, match="THEIRS"):
        guest.allow("a.test", secrets="THEIRS")
    for call in (guest.client.secrets.get, guest.client.secrets.delete):
        with pytest.raises(paddock.SecretNotFoundError):
            call(foreign.id)
    guest.allow("a.test", using=token)
    guest.request("https://a.test/private", headers=token.bearer)
    assert world.a.requests[-1].credentials == {token.value}


def test_a_header_rule_needs_nothing_from_the_guest(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test")
    headers = {"Authorization": f"Bearer ${{secrets.{token.name}}}", "X-Team": "blue"}
    guest.allow("a.test", "b.test", set_headers={"a.test": headers, "b.test": headers})
    assert guest.reaches("https://a.test/private", headers={"X-Team": "red"})
    assert [value for name, value in world.a.requests[0].fields if name == "x-team"] == ["blue"]
    assert not guest.reaches("https://b.test/private")
    assert token.value not in repr(world.b.requests)


def test_an_echo_is_scrubbed_across_chunks_and_compression(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test", "h1.a.test")
    guest.allow("a.test", "h1.a.test", using=token)
    urls = [
        f"'https://{host}/echo?coding={coding}&piece={piece}'"
        for host in ("a.test", "h1.a.test")
        for coding in CODINGS
        for piece in (0, 7)
    ]
    curl = f"curl -sS --compressed -D /tmp/heads -w '\\n' -u me:{token.placeholder}"
    answers = output_of(guest.sandbox, f"{curl} {' '.join(urls)}").splitlines()
    assert [token.value in request.credentials for request in world.a.requests] == [True] * 20
    assert [json.loads(answer)["headers"]["accept"] for answer in answers] == ["*/*"] * 20

    heads = guest.sandbox.files.read_text("/tmp/heads")
    assert heads.count("x-echo: Basic") == 20
    sent = world.a.requests[0].headers["authorization"].split()[1]
    for text in (*answers, heads):
        assert token.value not in text
        assert sent not in text


def test_rotation_and_revocation_take_effect_within_a_second(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test")
    guest.allow("a.test", using=token)
    connection, events = guest.open("https://a.test"), guest.open("https://a.test")
    assert connection.request("/private", headers=token.bearer).status == 200

    rotated = world.new_token()
    assert guest.client.secrets.update(token.name, rotated).version == 2
    time.sleep(SECRET_SECONDS)
    echo = connection.request("/echo", "POST", token.bearer, body=token.value)
    assert world.a.requests[-1].credentials == {rotated}
    assert rotated not in echo.text and token.value not in echo.text

    events.ask("/events", headers=token.bearer)
    events.receive_until(b"open")
    guest.client.secrets.delete(token.name)
    time.sleep(SECRET_SECONDS)
    world.forget()
    world.a.emit("too late")
    assert b"too late" not in events.rest()
    assert connection.request("/private", headers=token.bearer).status in (401, 403)
    assert rotated not in repr(world.a.requests)


def test_a_rate_is_shared_by_all_sandboxes(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test", requests_per_minute=1, allow_plain_http=True)
    guest.allow("a.test", using=token)
    with Sandbox.create(allow="a.test", secrets=token.name, client=guest.client) as second:
        curl = f"curl -s -o /dev/null -w %{{response_code}} --oauth2-bearer ${token.name}"
        assert output_of(second, f"{curl} http://a.test/private") == "200"
    assert guest.request("https://a.test/private", headers=token.bearer).status == 429
    assert len(world.a.requests) == 1
    assert guest.reaches("https://a.test/")


def test_no_call_returns_a_value_or_points_it_at_a_new_host(guest: Guest, world: World) -> None:
    secrets, value = guest.client.secrets, world.new_token()
    made = secrets.create("Mixed_Case", value, Binding("A.test.", "get"), labels={"a": "b"})
    assert (made.kind, made.version, made.labels) == ("token", 1, {"a": "b"})
    assert (made.binding.hosts, made.binding.methods) == (("a.test",), ("GET",))
    assert secrets.get("mixed_case") == made
    assert made in secrets.list()
    with pytest.raises(paddock.AlreadyExistsError):
        secrets.create("MIXED_CASE", value, "a.test")
    with pytest.raises(paddock.PaddockError, match="value"):
        secrets.update(made.id, binding=["a.test", "b.test"])
    assert secrets.update(made.id, value, binding="b.test").binding.hosts == ("b.test",)

    for bad in (f"{value}\r\nX-Injected: 1", ""):
        with pytest.raises(paddock.InvalidArgumentError) as failure:
            secrets.create("BAD", bad, "a.test")
        assert value not in str(failure.value)
    with pytest.raises(paddock.InvalidArgumentError):
        secrets.create("BAD", value, "*")
    with pytest.raises(paddock.SecretNotFoundError):
        Sandbox.create(policy=Policy(secrets="BAD"), client=guest.client)
