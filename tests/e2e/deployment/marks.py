"""Sandboxes that can show that they have lost neither memory nor disk nor their way out."""

from contextlib import suppress
from typing import Any

from harness import wait_until
from paddock import Client, Result, Sandbox, UnavailableError


def marked_sandbox(client: Client, **options: Any) -> Sandbox:
    wait_until(lambda: any(host.ready for host in client.hosts.list()), "a host that is ready")
    sandbox = Sandbox.create(client=client, **options)
    sandbox.run(f"echo {sandbox.id} | tee /dev/shm/mark >mark; sync mark")
    return sandbox


def assert_marked(sandbox: Sandbox) -> None:
    """A command's stream may be cut by its gateway's or its worker's restart, so it tries again."""

    def attempt() -> list[Result]:
        with suppress(UnavailableError):
            return [sandbox.run("cat /dev/shm/mark; dd if=mark iflag=direct status=none")]
        return []

    (result,) = wait_until(attempt, f"a command in {sandbox.id}")
    assert result.stdout.split() == [sandbox.id] * 2


def assert_has_issuer(client: Client, url: str) -> None:
    """`url` is what the deployment gives the broker as the API's."""
    assert client.issuer.get().url == f"{url}/identity/{client.identity().tenant.id}"


def assert_has_egress_proxy(sandbox: Sandbox) -> None:
    """Only a proxy that runs can log the refusal of a name."""

    def is_logged() -> bool:
        sandbox.run("getent hosts denied.test || true")
        return any(True for _ in sandbox.egress_log())

    wait_until(is_logged, "an entry in the egress log")
