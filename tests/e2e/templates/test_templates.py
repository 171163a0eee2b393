"""A template from its build to its sandboxes, through the bare API, on an image that has nothing
but busybox. test_builds.py takes the short way through the same, with the CLI and the SDK."""

import hashlib
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from harness import Fleet, Tenant
from harness.builds import (
    CANCELLED,
    FAILED,
    SUCCEEDED,
    await_build,
    await_line,
    begin_build,
    build,
)
from harness.oci import busybox_image, tar
from harness.ports import visit
from harness.registry import Registry
from harness.rpc import Rpc
from harness.waiting import wait_until
from paddock import Sandbox
from paddock.v1 import templates_pb2

DOCKERFILE = """
FROM bare
WORKDIR /www
COPY index.html .
RUN cat /proc/sys/kernel/random/uuid > built && echo the step ran
ENV PORT=8000
"""
# It listens only after a while, and only on the guest's loopback.
SERVER = {
    "start_command": "cat /proc/sys/kernel/random/uuid > started; sleep 1.5; "
    "exec httpd -f -p 127.0.0.1:$PORT",
    "ready_command": "wget -q -O /dev/null http://127.0.0.1:$PORT/",
}


@pytest.fixture(scope="module")
def rpc(fleet: Fleet, registry: Registry) -> Rpc:
    registry.push("bare", busybox_image())
    return Rpc(fleet.url, fleet.api_key)


def upload(rpc: Rpc, data: bytes, **fields: Any) -> str:
    return str(rpc("WriteUpload", size=len(data), data=data, **fields).upload.key)


@pytest.fixture(scope="module")
def context(rpc: Rpc) -> str:
    return upload(rpc, tar({"index.html": "hello from the template"}))


@pytest.fixture(scope="module")
def web(rpc: Rpc, context: str) -> Iterator[Any]:
    built, log = build(rpc, "web", DOCKERFILE, context=context, **SERVER)
    assert built.state == SUCCEEDED, log
    assert "the step ran" in log
    yield built
    rpc("DeleteTemplate", template="web")


def first_requests(template: str, *paths: str, **options: Any) -> list[str]:
    """What a new sandbox's server answers, with no wait and no retry."""
    with Sandbox.create(template, **options) as sandbox, visit(sandbox.ports.url(8000)) as client:
        return [client.get(path).raise_for_status().text for path in paths]


@pytest.mark.full
def test_the_server_answers_a_new_sandboxs_first_request(web: Any) -> None:
    page, started = first_requests("web", "/", "/started")
    assert page == "hello from the template"
    assert first_requests("WEB:default", "/started") == [started], "it was started anew"
    assert web.origin.startswith("127.0.0.1:5000/bare@sha256:")


@pytest.mark.full
def test_a_sandbox_has_the_templates_config(web: Any, rpc: Rpc) -> None:
    with Sandbox.create(f"web:{web.id}") as sandbox:
        assert sandbox.run(["sh", "-c", "echo $PORT $PWD; ls /lib/*.so*; true"]).stdout == (
            "8000 /www\n"
        )
        (listed,) = rpc("ListSandboxes", template="web").sandboxes
        assert (listed.id, listed.build_id, listed.shape) == (sandbox.id, web.id, web.shape)


@pytest.mark.full
def test_an_unchanged_rebuild_runs_no_step(web: Any, rpc: Rpc, context: str, fleet: Fleet) -> None:
    sandboxes = fleet.sql("SELECT count(*) FROM sandboxes")
    again, log = build(rpc, "web:again", DOCKERFILE, context=context, **SERVER)
    assert again.state == SUCCEEDED, log
    assert fleet.sql("SELECT count(*) FROM sandboxes") == sandboxes
    assert (again.run_step_count, again.cached_step_count) == (0, web.run_step_count)
    assert "the step ran" not in log
    assert first_requests("web:again", "/built") == first_requests("web", "/built")


@pytest.mark.full
def test_a_failed_step_says_why_and_the_template_stays(web: Any, rpc: Rpc, context: str) -> None:
    broken = DOCKERFILE + "RUN echo no such luck >&2; exit 3\n"
    failed, _ = build(rpc, "web", broken, context=context, **SERVER)
    assert (failed.state, failed.run_step_count) == (FAILED, 1)
    failure = failed.failure
    assert (failure.reason, failure.step, failure.output) == ("STEP_FAILED", 5, "no such luck\n")
    assert failure.command == "RUN echo no such luck >&2; exit 3"
    assert rpc("GetTemplate", template="web").build.id == web.id
    assert "TEMPLATE_NOT_FOUND" in rpc.refusal("CreateSandbox", template=f"web:{failed.id}")


def test_the_ready_command_is_enforced(rpc: Rpc) -> None:
    failed, _ = build(
        rpc,
        "never",
        "FROM bare",
        start_command="echo warming up; sleep 1000",
        ready_command="echo not yet; false",
        ready_timeout={"seconds": 4},
    )
    failure = failed.failure
    assert (failure.reason, failure.phase) == ("NOT_READY", templates_pb2.BUILD_PHASE_START)
    assert (failure.command, failure.output) == ("echo not yet; false", "warming up\nnot yet\n")
    assert "no build of it has succeeded" in rpc.refusal("CreateSandbox", template="never")
    rpc("DeleteTemplate", template="never")


@pytest.mark.full
def test_another_tenant_sees_none_of_it(
    web: Any, context: str, other_tenant: Tenant, fleet: Fleet
) -> None:
    other = Rpc(fleet.url, other_tenant.api_key)
    for method, request in (
        ("CreateSandbox", {"template": "web"}),
        ("CreateSandbox", {"image": {"reference": web.origin.partition("@")[2]}}),
        ("ReadBuildLog", {"build_id": web.id}),
        ("GetUpload", {"key": context}),
    ):
        assert other.refusal(method, **request).startswith("NOT_FOUND"), method


def test_a_bad_upload_stores_nothing(rpc: Rpc) -> None:
    data = secrets.token_bytes(5000)
    key = "sha256:" + hashlib.sha256(data).hexdigest()
    for request, words in (
        ({"size": 5000, "data": data[::-1]}, "and not its key"),
        ({"size": 5001, "data": data}, "ended after 5000 of its 5001 bytes"),
        ({"size": 4999, "data": data}, "more than its size"),
        ({"size": 2**50}, "over the limit"),
        ({"data": data}, "must give the upload's size"),
    ):
        assert words in rpc.refusal("WriteUpload", key=key, **request)
    assert "UPLOAD_NOT_FOUND" in rpc.refusal("GetUpload", key=key)
    assert upload(rpc, data) == key
    assert rpc("GetUpload", key=upload(rpc, data, key="my-name")).upload.digest == key


@pytest.mark.full
@pytest.mark.concurrent
def test_another_shape_is_started_once_on_first_use(web: Any) -> None:
    with ThreadPoolExecutor() as pool:
        tasks = [pool.submit(first_requests, "web", "/started", memory_mib=160) for _ in range(3)]
        (started,) = {task.result()[0] for task in tasks}
    assert first_requests("web", "/started") != [started]
    assert first_requests("web", "/started", memory_mib=160) == [started]


@pytest.mark.full
@pytest.mark.parametrize(
    ("recipe", "reason", "words"),
    [
        ({"start_command": "echo boom; exit 7", "ready_command": "false"}, "START_FAILED", "7"),
        ({"dockerfile": 'FROM bare\nCMD ["/absent"]'}, "START_FAILED", "/absent"),
        ({"ready_command": "sleep 999", "ready_timeout": {"seconds": 2}}, "NOT_READY", "2 s"),
        (
            {"dockerfile": "FROM bare\nRUN sleep 999", "timeout": {"seconds": 8}},
            "BUILD_TIMED_OUT",
            "8 s",
        ),
        ({"dockerfile": "FROM template://absent"}, "TEMPLATE_NOT_FOUND", "absent"),
        ({"shape": {"vcpus": 999}}, "SHAPE_TOO_LARGE", "999"),
    ],
)
def test_failures_name_their_cause(rpc: Rpc, recipe: Any, reason: str, words: str) -> None:
    failed, log = build(rpc, "failing", **{"dockerfile": "FROM bare"} | recipe)
    assert (failed.state, failed.failure.reason) == (FAILED, reason), log
    assert words in failed.failure.message


@pytest.mark.full
def test_a_template_builds_on_a_template_and_on_the_stock_one(web: Any, rpc: Rpc) -> None:
    child, log = build(rpc, "child", template="web", steps=[{"run": {"command": "echo 1 > x"}}])
    assert (child.state, child.origin) == (SUCCEEDED, f"web:{web.id}"), log
    assert first_requests("child", "/", "/x") == ["hello from the template", "1\n"]

    variables = [{"name": "PATH", "value": "/opt:$PATH"}]
    stock, log = build(rpc, "stock", shape={}, steps=[{"env": {"variables": variables}}])
    assert (stock.state, stock.origin) == (SUCCEEDED, "base"), log
    with Sandbox.create("stock") as sandbox:
        script = "import os; print(os.environ['USER'], os.environ['PATH'][:6])"
        assert sandbox.run(["python3", "-c", script]).stdout == "user /opt:/\n"


@pytest.mark.full
def test_cancelling_ends_the_step_and_its_sandbox(rpc: Rpc, fleet: Fleet) -> None:
    before = set(fleet.vmms_by_sandbox())
    build_id = begin_build(rpc, "slow", "FROM bare\nRUN echo working; sleep 999")
    await_line(rpc, build_id, "working")
    (sandbox_id,) = set(fleet.vmms_by_sandbox()) - before
    vmm = fleet.vmm_of(sandbox_id)
    rpc("CancelBuild", build_id=build_id)
    assert await_build(rpc, build_id)[0].state == CANCELLED
    wait_until(lambda: not vmm.lives, "the build's VM to end")
