"""How calls find a sandbox that is paused, pausing, resumed or rolled back."""

import base64
import secrets
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pytest

from harness import Fleet, Tenant, wait_until
from harness.api import Api, Reply
from harness.output import output_of
from paddock import Sandbox, SandboxState


@pytest.fixture(scope="module")
def sleeper(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(wake_on_access=True, ephemeral=True) as created:
        yield created


def stat_root(fleet: Fleet, secret: str | None, sandbox: Sandbox) -> Reply:
    """Through curl, which repeats nothing by itself."""
    root = base64.b64encode(b"/").decode()
    return Api(fleet.url, secret).call("StatFile", sandboxId=sandbox.id, path=root)


def access_token(fleet: Fleet, sandbox: Sandbox) -> str:
    reply = Api(fleet.url, fleet.api_key).call("ConnectSandbox", sandboxId=sandbox.id)
    return str(reply.json["accessToken"])


def keep_calling(fleet: Fleet, sandbox: Sandbox, operation: Future[Any]) -> None:
    """Until the operation is over, and once more. Only a call that it cuts off may fail."""
    failures = []
    while not operation.done():
        if (reply := stat_root(fleet, fleet.api_key, sandbox)).status != 200:
            failures.append(reply.body)
    operation.result()
    assert len(failures) <= 1, failures
    assert stat_root(fleet, fleet.api_key, sandbox).status == 200


def test_only_an_authorized_call_wakes(
    fleet: Fleet, sleeper: Sandbox, other_tenant: Tenant
) -> None:
    token = access_token(fleet, sleeper)
    sleeper.pause()
    for secret in (None, secrets.token_hex(32), other_tenant.api_key):
        assert stat_root(fleet, secret, sleeper).status in (401, 404)
    assert sleeper.info().state is SandboxState.PAUSED
    assert stat_root(fleet, token, sleeper).status == 200
    assert sleeper.info().state is SandboxState.RUNNING


@pytest.mark.concurrent
def test_many_calls_share_one_wake(fleet: Fleet, sleeper: Sandbox) -> None:
    generation = sleeper.pause().generation
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: stat_root(fleet, fleet.api_key, sleeper), range(8)))
    assert [reply.status for reply in replies] == [200] * 8
    assert sleeper.info().generation == generation + 1


def test_an_upload_survives_a_pause_that_the_gateway_did_not_see(sleeper: Sandbox) -> None:
    output_of(sleeper, "true")
    sleeper.set_timeout(1)
    wait_until(lambda: sleeper.info().state is SandboxState.PAUSED, "the timeout")
    data = secrets.token_bytes(3 * 2**20)
    sleeper.files.write("/tmp/upload", data)
    sleeper.set_timeout(None)
    assert sleeper.files.read_bytes("/tmp/upload") == data


@pytest.mark.concurrent
def test_calls_wait_out_a_pause_and_a_rollback(fleet: Fleet, sleeper: Sandbox) -> None:
    snapshot = sleeper.snapshot()
    with ThreadPoolExecutor(1) as pool:
        keep_calling(fleet, sleeper, pool.submit(sleeper.pause))
        keep_calling(fleet, sleeper, pool.submit(sleeper.rollback, snapshot))


def test_without_waking_each_state_shows_at_once(fleet: Fleet) -> None:
    with Sandbox.create(ephemeral=True) as sandbox:
        for _ in range(2):
            assert stat_root(fleet, fleet.api_key, sandbox).status == 200
            sandbox.pause()
            refused = stat_root(fleet, fleet.api_key, sandbox)
            assert refused.headers["paddock-reason"] == ["SANDBOX_NOT_RUNNING"]
            assert "is paused" in refused.error["message"]
            sandbox.resume()
        assert stat_root(fleet, fleet.api_key, sandbox).status == 200
