"""One host's worker: guests that turn on it, its warm pool, and its snapshots of templates."""

import contextlib
import json
import os
import signal

import pytest

from harness import Fleet, Process, wait_until
from paddock import Client, Sandbox, SandboxNotRunningError


@pytest.fixture(scope="module")
def host():
    with Fleet("--pool-size=1") as own:
        own.configure("host-worker", "guest.silence_timeout: 15s\npool.extra: 0")
        yield own.up()


@pytest.fixture(scope="module")
def client(host):
    with Client(host.url, host.api_key) as connected:
        yield connected


@pytest.fixture(scope="module")
def neighbour(client):
    with Sandbox.create(client=client) as sandbox:
        yield sandbox


def assert_fails_alone(host, client, neighbour, provoke, cause):
    sandbox = Sandbox.create(client=client)
    pid = host.vmm_of(sandbox.id).pid
    worker = host.pid("host-worker-1")
    with sandbox:
        with pytest.raises(SandboxNotRunningError, match=cause):
            provoke(sandbox, pid)
        wait_until(lambda: sandbox.info().state == "failed", "the sandbox to fail")
        assert not Process(pid).lives
        assert neighbour.run("echo alive").stdout == "alive\n"
        assert host.pid("host-worker-1") == worker
        return sandbox.info().failure


def test_a_guest_that_sends_nothing_fails_alone(host, client, neighbour):
    def provoke(sandbox, pid):
        os.kill(pid, signal.SIGSTOP)
        sandbox.run("true")

    assert "silent" in assert_fails_alone(host, client, neighbour, provoke, "silent")


def test_a_kernel_panic_is_the_stated_cause(host, client, neighbour):
    def provoke(sandbox, _):
        sandbox.run("echo c > /proc/sysrq-trigger", user="root")

    assert "Kernel panic" in assert_fails_alone(host, client, neighbour, provoke, "has failed")


def test_a_pooled_vm_that_died_is_not_handed_out(host, client):
    (pooled,) = host.wait_for_pool()
    os.kill(pooled.pid, signal.SIGKILL)
    with Sandbox.create(client=client) as sandbox:
        assert sandbox.run("echo alive").stdout == "alive\n"


def test_clones_of_one_snapshot_differ_in_randomness_and_know_the_time(client):
    probe = "head -c 16 /dev/urandom | od -An -tx1; date +%s; hostname"
    outputs = []
    for skip_pool in (False, True, True):
        with Sandbox.create(client=client, skip_pool=skip_pool) as sandbox:
            created = sandbox.info().create_time.timestamp()
            noise, now, name = sandbox.run(probe).stdout.splitlines()
            assert int(now) >= int(created)
            assert name == sandbox.id
            outputs.append(noise)
    assert len(set(outputs)) == len(outputs)


def snapshot_digests(host):
    digests = []
    for path in (host.host_dir() / "worker/snapshots").glob("*.json"):
        with contextlib.suppress(FileNotFoundError):
            digests.append(json.loads(path.read_text())["digest"])
    return digests


@pytest.mark.full
def test_a_replaced_template_is_booted_again_while_its_sandboxes_run_on(host, client, neighbour):
    path = host.images_dir / "templates/base/template.json"
    template = json.loads(path.read_text())
    template["digest"] = "second"
    template["env"]["EDITION"] = "second"
    path.unlink()  # It may be a link to the shared images.
    path.write_text(json.dumps(template))

    with Sandbox.create(client=client) as sandbox:
        assert sandbox.run("echo $EDITION").stdout == "second\n"
    wait_until(lambda: snapshot_digests(host) == ["second"], "the older snapshot to go")
    assert neighbour.run("echo $EDITION.; python3 -c 'print(1)'").stdout == ".\n1\n"
