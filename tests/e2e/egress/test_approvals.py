"""A request that a rule asks about goes once it is approved, as it was shown, and not before."""

import base64
import hashlib
import hmac
import json
from typing import Any

import pytest

import paddock
from egress.asking import ASK_POSTS, posts
from harness import Fleet, wait_until
from harness.guest import Guest
from harness.world import World
from harness.world.http import Request
from paddock import Client, Grant, OpenRange, Policy, Rule, Sandbox


def test_an_approval_releases_one_request(guest: Guest, world: World) -> None:
    token, cli = guest.new_secret("a.test"), guest.tenant.cli
    guest.allow(ASK_POSTS, "a.test", using=token)
    connection = guest.open("https://a.test")
    assert connection.request("/private", headers=token.bearer).status == 200
    connection.ask("/private?force=1", "POST", token.bearer, "one\x1b[2J\0\nid  forged")

    approval = cli("approval", "wait", guest.sandbox.id).stdout.strip()
    shown = cli("approval", "show", approval).stdout
    assert "POST https://a.test/private?force=1\n" in shown
    assert f"authorization: Bearer {token.placeholder}\n" in shown
    assert "| one\\x1b[2J\\x00\n| id  forged\n" in shown
    assert f"> sandbox {guest.sandbox.id}\n" in shown
    assert not posts(world)

    assert "status 200" in cli("approval", "approve", approval, "--wait").stdout
    assert connection.answer().text == "a.test"
    (sent,) = posts(world)
    assert (sent.body, sent.credentials) == (b"one\x1b[2J\0\nid  forged", {token.value})
    assert "its state is sent" in cli.fails("approval", "approve", approval)

    connection.ask("/private?force=1", "POST", token.bearer, sent.body.decode())
    again = guest.client.approvals.wait(timeout=120)
    assert again.id != approval and again.body_sha256 == hashlib.sha256(sent.body).hexdigest()
    cli("approval", "deny", again.id, "--comment", "once is enough")
    refusal = connection.answer()
    assert refusal.status == 403 and "was denied: once is enough" in refusal.text
    assert posts(world) == [sent]
    assert guest.logged(approval_id=approval).secrets == (token.name,)
    assert guest.logged(approval_id=again.id).verdict == "denied"
    draft = cli("policy", "suggest", guest.sandbox.id).stdout
    assert "rules:\n  - ask: a.test\n    ports: [443]\n    methods: [POST]\n" in draft


def test_without_a_decision_it_expires(guest: Guest, world: World) -> None:
    guest.client.network.set_ceiling(Policy([Rule(action="ask", hosts="a.test", timeout=1)]))
    try:
        guest.allow("a.test")
        refusal = guest.request("https://a.test/")
    finally:
        guest.client.network.set_ceiling(None)
    assert refusal.status == 403 and "nobody decided" in refusal.text
    late = next(guest.client.approvals.list())
    assert (late.state, late.rule) == ("expired", "tenant ceiling: rule 1")
    with pytest.raises(paddock.ApprovalNotPendingError):
        guest.client.approvals.approve(late)
    assert world.a.untouched


@pytest.mark.full
def test_a_long_body_arrives_as_it_was_shown(guest: Guest, world: World) -> None:
    guest.allow(ASK_POSTS)
    approvals = guest.client.approvals
    script = "head -c 3000000 /dev/urandom | curl -sS --data-binary @- https://a.test/"
    upload = guest.sandbox.start(["sh", "-c", script])
    asked = approvals.wait(timeout=120)
    shown = b"".join(approvals.body(asked))
    written = guest.tenant.cli.start("approval", "body", asked.id).communicate()[0]
    assert (len(shown), written) == (3000000, shown)
    approvals.approve(asked)
    assert upload.wait().stdout == "a.test"
    assert [each.body for each in posts(world)] == [shown]


@pytest.mark.full
def test_git_shows_why_a_fetch_and_a_long_push_were_denied(guest: Guest) -> None:
    token, approvals = guest.new_secret("a.test"), guest.client.approvals
    url = f"https://someone:{token.placeholder}@a.test/git/answer.git"
    guest.allow(ASK_POSTS, "a.test", using=token)
    clone = guest.sandbox.start(["git", "clone", "-q", url, "/tmp/denied"])
    approvals.deny(approvals.wait(timeout=120), "no fetch")
    result = clone.wait()
    assert result.exit_code != 0 and "was denied: no fetch" in result.stderr

    push = guest.sandbox.start(f"""
        set -e; cd "$(mktemp -d)"; git init -q
        head -c 1200000 /dev/urandom >large; git add large
        git -c user.name=T -c user.email=t@a.test commit -qm large
        git push -q {url} HEAD:refs/heads/denied
    """)
    probe = approvals.wait(timeout=120)
    assert probe.body_size == 4
    approvals.approve(probe)
    pack = approvals.wait(timeout=120)
    assert pack.body_size > 1200000
    approvals.deny(pack, "no push")
    result = push.wait()
    assert result.exit_code != 0 and "was denied: no push" in result.stderr


@pytest.mark.full
def test_a_sandbox_that_waits_is_not_paused_as_idle(guest: Guest, world: World) -> None:
    def create() -> Sandbox:
        policy = Policy([ASK_POSTS])
        return Sandbox.create(
            idle_timeout=6, wake_on_access=True, policy=policy, client=guest.client
        )

    with create() as waiting:
        waiting.run("curl -sS --data once -o /tmp/answer http://a.test/ >/dev/null 2>&1 &")
        asked = guest.client.approvals.wait(sandbox_id=waiting.id, timeout=120)
        with create() as later:
            wait_until(lambda: later.info().state == "paused", "a later one's pause")
        assert waiting.info().state == "running"
        guest.client.approvals.approve(asked)
        wait_until(lambda: waiting.info().state == "paused", "its own pause")
        assert waiting.run("cat /tmp/answer").stdout == "a.test"
    assert len(posts(world)) == 1


def test_nothing_that_a_sandbox_can_hold_approves(guest: Guest, world: World, fleet: Fleet) -> None:
    guest.allow(ASK_POSTS, "b.test")
    approvals = guest.client.approvals
    with guest.open("https://a.test") as connection:
        connection.ask("/", "POST")
        asked = approvals.wait(timeout=120)
        for key in (fleet.new_key(guest.tenant.id), guest.sandbox.access_token):
            with Client(fleet.url, key) as client, pytest.raises(paddock.PaddockError) as refusal:
                client.approvals.approve(asked)
            assert refusal.value.code in ("PERMISSION_DENIED", "UNAUTHENTICATED")
        call = guest.request("https://b.test/paddock.v1.ApprovalService/DecideApproval", "POST")
        assert "no sandbox may decide" in call.text
    ended = approvals.wait_for_end(asked, timeout=120)
    assert (ended.state, ended.decision) == ("not_sent", None)
    assert world.a.untouched and world.b.untouched


def verified(delivery: Request, secret: str) -> Any:
    headers = delivery.headers
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + delivery.body
    mac = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(mac).decode()}"
    return json.loads(delivery.body)


def test_a_webhook_is_told_in_signed_messages(guest: Guest, world: World) -> None:
    approvals, cli = guest.client.approvals, guest.tenant.cli
    guest.allow(ASK_POSTS)
    guest.grant(Grant(static_hosts={"private.test": world.private.address}))
    secret = cli("approval", "set-webhook", "chat", "https://private.test/hook").stdout.strip()
    try:
        assert "closed range" in wait_until(
            lambda: approvals.list_webhooks()[0].failure, "a failure"
        )
        assert world.private.untouched
        opened = OpenRange(world.private.address)
        guest.grant(Grant([opened], static_hosts={"private.test": world.private.address}))

        def message(kind: str) -> Any:
            told = (verified(each, secret) for each in list(world.private.requests))
            return next((each["data"] for each in told if each["type"] == kind), None)

        connection = guest.open("https://a.test")
        connection.ask("/push", "POST", {"X-Note": "hello"}, "the body")
        asked = wait_until(lambda: message("approval.asked"), "the message that asks")
        assert asked["request"]["url"] == "https://a.test/push"
        assert asked["request"]["headers"] == [{"name": "x-note", "value": "hello"}]
        assert base64.b64decode(asked["bodyStart"]) == b"the body"
        assert asked["chain"]["links"][-1]["id"] == guest.sandbox.id
        assert not posts(world)
        approvals.approve(asked["id"])
        assert wait_until(lambda: message("approval.ended"), "the last message")["status"] == 200
        wait_until(lambda: message("webhook.test"), "the first message to be tried again")
    finally:
        cli("approval", "delete-webhook", "chat")
