"""The Python SDK's settings, lifecycle and administration."""

import re
import secrets
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import paddock
from harness import Fleet, Tenant
from harness.cli import ROOT
from harness.output import output_of
from paddock import Client, EventType, Role, Sandbox, SandboxState


def test_the_first_program_of_the_manual(fleet: Fleet) -> None:
    program = re.findall(r"```python\n(.*?)```", (ROOT / "sdk/python/README.md").read_text(), re.S)
    assert subprocess.check_output([sys.executable, "-c", program[0]], text=True).strip() == "42"


def test_missing_settings_name_the_remedy(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.delenv("PADDOCK_URL", raising=False)
    with pytest.raises(paddock.ConfigurationError, match=r"PADDOCK_URL.*paddock env"):
        Sandbox.create()
    with pytest.raises(paddock.ConfigurationError, match="PADDOCK_API_KEY"):
        Client("http://127.0.0.1:1", "two\nlines")
    with pytest.raises(paddock.ConfigurationError, match="CA file"):
        Client("https://127.0.0.1:1", "key", ca_file=tmp_path / "missing")


def test_a_ca_file_that_cannot_work_is_refused_with_the_cause(tmp_path: Path) -> None:
    path, pem = tmp_path / "ca.pem", "-----BEGIN CERTIFICATE-----\n"
    for data, cause in ((pem.encode("utf-16"), "is UTF-16"), (b"words", "holds no certificate")):
        path.write_bytes(data)
        with pytest.raises(paddock.ConfigurationError, match=cause):
            Client("https://127.0.0.1:1", "key", ca_file=path)
    path.write_bytes(pem.encode("utf-8-sig"))
    Client("https://127.0.0.1:1", "key", ca_file=path).close()


@pytest.mark.parametrize("url", ["localhost:80", "ftp://a", "http://", "http://a:b", "http://a/v1"])
def test_a_malformed_url_is_refused(url: str) -> None:
    with pytest.raises(paddock.ConfigurationError, match="http://HOST:PORT"):
        Client(url, "key")


def test_an_absent_fleet_is_named() -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with Client(url, "key", retry_for=0.2) as client:
            with pytest.raises(paddock.UnavailableError, match=url):
                client.identity()
            with pytest.raises(paddock.UnavailableError, match=url):
                Sandbox("any", client=client).files.write("file", "text")


def test_settings_may_be_pasted_loosely(fleet: Fleet) -> None:
    with Client(f" {fleet.url.upper()}/\r\n", f"{fleet.api_key}\r\n") as client:
        assert client.identity().key.role is Role.OPERATOR


def test_a_life_from_create_to_delete(fleet: Fleet) -> None:
    labels = {"run": secrets.token_hex(4)}
    with Client() as client, client.sandboxes.events() as events:
        with Sandbox.create(env={"WORD": "ünï"}, labels=labels, timeout=3600) as sandbox:
            info = sandbox.info()
            assert (info.state, info.template, info.labels) == ("running", "base", labels)
            assert info.expire_time and info.expire_time > datetime.now(UTC) + timedelta(minutes=55)
            with Sandbox.connect(sandbox.id, min_timeout=60) as same:
                assert output_of(same, "echo $WORD") == "ünï"
            assert sandbox.info().expire_time == info.expire_time
            assert sandbox.set_timeout(None).expire_time is None
        with pytest.raises(paddock.SandboxNotFoundError):
            sandbox.run("true")
        ours = (event for event in events if event.sandbox.id == sandbox.id)
        seen = [next(ours) for _ in range(4)]
        kinds = [EventType.CREATED, EventType.STARTED, EventType.TIMEOUT_CHANGED, EventType.DELETED]
        assert [event.type for event in seen] == kinds
        with client.sandboxes.events(sandbox_id=sandbox.id, cursor=seen[2].cursor) as replayed:
            assert next(replayed) == seen[3]


def test_deleting_a_sandbox_ends_its_streams(fleet: Fleet) -> None:
    with Sandbox.create() as sandbox:
        process = sandbox.start(["sleep", "7000"])
    with pytest.raises(paddock.SandboxNotFoundError):
        process.wait()


def test_a_stream_is_closed_from_another_thread(sandbox: Sandbox) -> None:
    changes = sandbox.files.watch(sandbox.files.make_directory("quiet").path)
    threading.Timer(0.2, changes.close).start()
    assert list(changes) == []


def test_lists_are_filtered_and_paged(fleet: Fleet) -> None:
    labels = {"run": secrets.token_hex(4)}
    with (
        Client() as client,
        Sandbox.create(labels=labels) as old,
        Sandbox.create(labels=labels) as new,
    ):
        newest_first = client.sandboxes.list(labels=labels, states=["running"], page_size=1)
        assert [info.id for info in newest_first] == [new.id, old.id]
        assert next(client.sandboxes.list(labels=labels, oldest_first=True)).id == old.id
        recent = client.sandboxes.list(labels=labels, created_since=new.info().create_time)
        assert [info.id for info in recent] == [new.id]
        assert not list(client.sandboxes.list(labels=labels, states=[SandboxState.FAILED]))


def test_bad_creates_have_their_own_errors(fleet: Fleet) -> None:
    with pytest.raises(paddock.TemplateNotFoundError, match="no-such-template") as failure:
        Sandbox.create("no-such-template")
    assert (failure.value.code, failure.value.reason) == ("NOT_FOUND", "TEMPLATE_NOT_FOUND")
    with pytest.raises(paddock.InvalidArgumentError, match=r"(?i)vcpu"):
        Sandbox.create(vcpus=0)
    with pytest.raises(paddock.ShapeTooLargeError):
        Sandbox.create(memory_mib=1024 * 1024)
    with pytest.raises(paddock.ResourceExhaustedError):
        Sandbox.create(env={"HUGE": "x" * 5_000_000})


def test_keys_and_tokens_open_only_their_own(
    fleet: Fleet, sandbox: Sandbox, other_tenant: Tenant
) -> None:
    with Client(api_key=other_tenant.api_key) as stranger:
        with pytest.raises(paddock.SandboxNotFoundError):
            Sandbox(sandbox.id, client=stranger).run("true")
        with pytest.raises(paddock.PermissionDeniedError):
            list(stranger.hosts.list())
    with Client(api_key=Sandbox.connect(sandbox.id).access_token) as visitor:
        assert output_of(Sandbox(sandbox.id, client=visitor), "echo in") == "in"
        with pytest.raises(paddock.UnauthenticatedError):
            Sandbox(sandbox.id, client=visitor).delete()


def test_tenants_keys_and_hosts(fleet: Fleet) -> None:
    with Client() as operator:
        tenant = operator.tenants.create(f"sdk-{secrets.token_hex(4)}")
        with pytest.raises(paddock.AlreadyExistsError):
            operator.tenants.create(tenant.name)
        made = operator.keys.create("reader", role="read_only", tenant=tenant.name)
        assert made.secret not in repr(made)
        assert list(operator.keys.list(tenant=tenant.id)) == [made.key]
        with Client(api_key=made.secret) as reader:
            assert reader.identity() == paddock.Identity(tenant, made.key)
        operator.keys.revoke(made.key.id)
        assert not list(operator.keys.list(tenant=tenant.id))
        assert tenant in operator.tenants.list()
        operator.tenants.delete(tenant.name)
        assert tenant not in operator.tenants.list()
        [host] = operator.hosts.list()
        assert host.ready and "base" in host.templates
