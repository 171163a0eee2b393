"""Two template-builders on a fleet of their own: what they share, and what is left afterwards."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness import Fleet
from harness.builds import SMALL, SUCCEEDED, await_build, await_line, begin_build, build
from harness.oci import Image, Layer, busybox_image, tar
from harness.processes import Process
from harness.registry import BUILDER_SETTINGS, Registry
from harness.rpc import Rpc
from harness.sanitizers import sanitizer_report
from harness.waiting import wait_until

pytestmark = pytest.mark.full

BUILDER = "template-builder"
SETTINGS = BUILDER_SETTINGS | {"lease": "3s", "builds.concurrency": 1, "expiry_interval": "200ms"}


@pytest.fixture(scope="module")
def own(registry: Registry) -> Iterator[Fleet]:
    registry.push("bare", busybox_image())
    with Fleet("--pool-size=0") as fleet:
        fleet.configure(BUILDER, json.dumps(SETTINGS))
        yield fleet.up()


def rows(fleet: Fleet, rest: str, database: str = "builder") -> int:
    return int(fleet.sql(f"SELECT count(*) FROM {rest}", database))


@contextmanager
def second_replica(fleet: Fleet) -> Iterator[None]:
    """The gateway does not know it, so it gets work only from the queue."""
    command = Process(fleet.pid(BUILDER)).read("cmdline").split("\0")[:-1]
    log = fleet.scratch / "second.log"
    with log.open("wb") as output:
        replica = subprocess.Popen([*command, "--listen=127.0.0.1:0"], stderr=output)
    try:
        wait_until(lambda: "listening" in log.read_text(), "the second replica")
        yield
    finally:
        replica.terminate()
        replica.wait()
    assert not sanitizer_report(log.read_text())
    assert replica.returncode == 0, log.read_text()


def test_a_build_survives_the_death_of_its_replica(own: Fleet) -> None:
    rpc = Rpc(own.url, own.api_key)
    dockerfile = "FROM bare\nRUN echo first\nRUN echo second; sleep 10; touch /done"
    build_id = begin_build(rpc, "web", dockerfile, ready_command="test -e /done")
    await_line(rpc, build_id, "second")
    with second_replica(own):
        own.kill(BUILDER)
        wait_until(lambda: rows(own, "builds WHERE end_time IS NOT NULL"), "the end", timeout=300)
    own.up()
    built, log = await_build(rpc, build_id)
    assert built.state == SUCCEEDED, log
    assert (log.count("first"), log.count("second")) == (1, 2)
    wait_until(lambda: not own.vmm_pids(), "the dead replica's sandbox to go")


def test_two_replicas_convert_an_image_once(own: Fleet, registry: Registry) -> None:
    rpc = Rpc(own.url, own.api_key)
    layer = Layer({"file": "converted once"})
    image = {"reference": registry.push("shared", Image(layer))}
    # While the store stands still, the first conversion cannot end.
    store = own.pid("snapshot-store")
    with second_replica(own):
        os.kill(store, signal.SIGSTOP)
        try:
            pulls = [rpc("PullImage", image=image).build.id for _ in range(2)]
            waiting = "build_log WHERE position('Waiting for a conversion' IN entry) > 0"
            wait_until(lambda: rows(own, waiting), "one to wait for the other")
        finally:
            os.kill(store, signal.SIGCONT)
        ended = [await_build(rpc, pull)[0] for pull in pulls]
    assert [each.state for each in ended] == [SUCCEEDED] * 2
    assert sorted(each.stored_bytes > 0 for each in ended) == [False, True]
    assert registry.downloads(layer.blob) == 1


def fill(fleet: Fleet, api_key: str) -> Rpc:
    """Gives a tenant an upload, an image, a cached step, a template and its memory."""
    rpc = Rpc(fleet.url, api_key)
    context = tar({"file": "private"})
    key = rpc("WriteUpload", size=len(context), data=context).upload.key
    built, log = build(rpc, "web", "FROM bare\nCOPY file /", context=key, shape=SMALL)
    assert built.state == SUCCEEDED, log
    return rpc


def stored(fleet: Fleet, tenant_id: str) -> int:
    return rows(fleet, f"snapshots WHERE tenant = '{tenant_id}' AND root IS NOT NULL", "store")


def test_deleting_a_tenant_erases_its_templates(own: Fleet) -> None:
    tenant = own.new_tenant()
    fill(own, tenant.api_key)
    assert stored(own, tenant.id) == 4
    own.cli("tenant", "delete", tenant.name)
    wait_until(lambda: not stored(own, tenant.id), "the store to drop them")
    wait_until(lambda: rows(own, f"builder_tenants WHERE id = '{tenant.id}' AND erased"), "erasure")
    for table in ("templates", "builds", "uploads", "conversions", "held_snapshots"):
        assert not rows(own, f"{table} WHERE tenant_id = '{tenant.id}'")


def test_what_is_unused_leaves_the_store_and_the_template_still_runs(own: Fleet) -> None:
    tenant = own.new_tenant()
    rpc = fill(own, tenant.api_key)
    ages = {f"{kind}.max_age": "1s" for kind in ("uploads", "images", "cache", "builds")}
    own.configure(BUILDER, json.dumps(SETTINGS | ages))
    own.restart(BUILDER, signal.SIGTERM)
    wait_until(lambda: stored(own, tenant.id) == 2, "the upload and the image to go")
    assert not rpc("ListImages").images

    sandbox_id = tenant.cli("sandbox", "create", "--template=web").stdout.strip()
    rpc("DeleteTemplate", template="web")
    wait_until(lambda: not rows(own, f"held_snapshots WHERE tenant_id = '{tenant.id}'"), "release")
    assert tenant.cli("sandbox", "exec", sandbox_id, "--", "cat", "/file").stdout == "private"
    tenant.cli("sandbox", "delete", "--purge", sandbox_id)
    wait_until(lambda: not stored(own, tenant.id), "the template's snapshots to go")
