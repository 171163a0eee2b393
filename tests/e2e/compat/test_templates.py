"""Templates, their builds and their tags, through E2B's unchanged SDK."""

import contextlib
import hashlib
import os
import secrets
import selectors
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
import pytest
from e2b import (
    BuildException,
    BuildInfo,
    LogEntry,
    Sandbox,
    SandboxException,
    Template,
    TemplateBuildStatus,
    TemplateClass,
    TemplateException,
    wait_for_file,
    wait_for_port,
)
from e2b.exceptions import TemplateNotFoundException

from harness import Fleet, Tenant, wait_until
from harness.envd import control_plane, http_client
from harness.oci import Entry, Image, busybox_image, symlink, with_libraries
from harness.registry import PASSWORD, PRIVATE_REGISTRY, USERNAME, Registry
from harness.rpc import Rpc
from harness.world import World
from paddock import Client, Grant, OpenRange

IMAGE = "e2b/bash"
# Small guests boot and are saved sooner.
SMALL: dict[str, Any] = {"cpu_count": 1, "memory_mb": 128}
SERVE = "exec httpd -f -p 127.0.0.1:8080 -h $SITE"
PROFILE = "PATH=/usr/bin:/bin\nfor each in /etc/profile.d/*.sh; do . $each; done\n"
# It stands for a package manager that cannot reach its mirror for the packages.
APT_GET = '#!/bin/sh\necho "$@" >>/apt-calls\n[ "$2" = update ]\n'

pytestmark = pytest.mark.usefixtures("tenant")


def bash_image() -> Image:
    files = {
        **with_libraries("/bin/bash"),
        "bin/bash": symlink("/tools/bash"),
        "bin/apt-get": Entry(APT_GET.encode(), 0o755),
        "etc/profile": PROFILE,
    }
    return busybox_image(files, Env=["FROM_IMAGE=kept"], WorkingDir="/tools", User="4321")


@pytest.fixture(scope="module")
def tenant(fleet: Fleet, registry: Registry) -> Iterator[Tenant]:
    """The SDK acts for it."""
    registry.push(IMAGE, bash_image())
    with fleet.temporary_tenant() as author, pytest.MonkeyPatch.context() as patch:
        patch.setenv("E2B_API_KEY", author.api_key)
        yield author


@dataclass(frozen=True)
class Built:
    template: TemplateClass
    info: BuildInfo
    log: list[str]


def build(template: TemplateClass, name: str, **options: Any) -> Built:
    entries: list[LogEntry] = []
    info = Template.build(template, name, on_build_logs=entries.append, **SMALL | options)
    return Built(template, info, [entry.message for entry in entries])


def failure_of(template: TemplateClass) -> tuple[str | None, str]:
    """The step that a build fails in, and the message."""
    info = Template.build_in_background(template, new_name(), **SMALL)
    status = wait_until(
        lambda: (now := Template.get_build_status(info)).status.value != "building" and now,
        "the build's end",
        timeout=600,
    )
    assert status and status.status == TemplateBuildStatus.ERROR and status.reason
    assert [entry.level for entry in status.log_entries[-2:]] == ["info", "error"]
    return status.reason.step, status.reason.message


def new_name() -> str:
    return f"template-{secrets.token_hex(4)}"


def new_draft(name: str) -> str:
    """The path of a build that waits for its steps."""
    with control_plane() as api:
        reply = api.post("/v3/templates", json={"name": name})
    assert reply.status_code == 202, reply.text
    return f"/templates/{reply.json()['templateID']}/builds/{reply.json()['buildID']}"


def refusal(reply: httpx.Response) -> str:
    assert reply.json()["code"] == reply.status_code
    return f"{reply.status_code} {reply.json()['message']}"


@pytest.fixture(scope="module")
def web(tenant: Tenant, world: World, tmp_path_factory: pytest.TempPathFactory) -> Built:
    context = tmp_path_factory.mktemp("context")
    (context / "site/deep").mkdir(parents=True)
    (context / "site/index.html").write_text("front")
    (context / "site/deep/page.html").write_text("deep")
    (context / "site/deep/notes.txt").write_text("left out")
    (context / "site/link.html").symlink_to("nowhere")
    (context / "large").write_bytes(os.urandom(3 << 20))
    template = (
        Template(file_context_path=context)
        .from_image(IMAGE)
        .set_envs({"SITE": "$HOME/site", "PATH": "/opt/tools:$PATH"})
        .copy("site/**/*.html", "site")
        .copy("large", "/home/user/", user="root", mode=0o640, gzip=False)
        .run_cmd(f"echo $(whoami) in $PWD got $(wget -qO- http://{world.b.address} | wc -c)")
        .run_cmd("[[ $PATH == /opt/tools:* ]] && seq 150")
        .set_start_cmd(SERVE, "wget -qO- 127.0.0.1:8080")
    )
    world.forget()
    built = build(template, "My-Team/Web:V1", tags=["default"], min_free_disk_mb=20000)
    assert world.b.requests, "a build reaches the internet"
    return built


def test_a_sandbox_has_what_the_build_made_and_its_server_runs(web: Built) -> None:
    with Sandbox.create(web.info.template_id) as sandbox:

        def run(command: str) -> list[str]:
            return sandbox.commands.run(command).stdout.split()

        assert run("wget -qO- 127.0.0.1:8080/deep/page.html") == ["deep"]
        assert run("whoami; pwd; echo $FROM_IMAGE") == ["user", "/home/user", "kept"]
        assert run("find site ! -type d | sort; readlink site/link.html") == [
            *("site/deep/page.html", "site/index.html", "site/link.html"),
            "nowhere",
        ]
        assert run("stat -c '%U %a %s' large") == ["user", "640", str(3 << 20)]
        assert run("touch /code/a /usr/local/a; echo ${PATH%%:*}") == ["/opt/tools"]
        assert int(run("df -m / | tail -1")[3]) >= 20000
        assert "NOPASSWD" in sandbox.files.read("/etc/sudoers.d/user", user="root")
        assert " install ca-certificates sudo curl git " in sandbox.files.read("/apt-calls")

        info = sandbox.get_info()
        assert (info.template_id, info.cpu_count, info.memory_mb) == (web.info.template_id, 1, 128)


def test_the_log_has_every_line_once_under_the_callers_step_numbers(web: Built) -> None:
    assert "Step 2/5: COPY site/**/*.html site" in web.log
    assert any(line.startswith("user in /home/user got ") for line in web.log)
    assert any(line.startswith("Warning: the image lacks these") for line in web.log)
    assert [line for line in web.log if line.isdigit()] == [str(n + 1) for n in range(150)]

    first = Template.get_build_status(web.info).log_entries
    assert len(first) == 100
    assert Template.get_build_status(web.info, logs_offset=7).log_entries[:93] == first[7:]
    path = f"/templates/web/builds/{web.info.build_id}/status"
    with control_plane() as api:
        steps = [entry["step"] for entry in api.get(path).json()["logEntries"]]
        assert list(dict.fromkeys(steps)) == ["base", "1", "2", "3", "4", "5"]
        assert api.get(path, params={"level": "warn"}).json()["logEntries"] == []
        assert api.get(path, params={"limit": 2}).json()["logs"] == [e.message for e in first[:2]]


def test_an_unchanged_build_uploads_and_runs_nothing_and_tags_move(web: Built) -> None:
    name = new_name()
    first, second = (
        build(web.template, f"{name}:{tag}", min_free_disk_mb=20000) for tag in ("one", "two")
    )
    assert "Skipping upload of 'large', already cached" in second.log
    assert "The snapshot is cached" in second.log
    with pytest.raises(SandboxException, match="has no tag 'default'"):
        Sandbox.create(name)

    assigned = Template.assign_tags(f"any-team/{name}:one", ["Default", "v1.0"])
    assert (assigned.build_id, assigned.tags) == (first.info.build_id, ["default", "v1.0"])
    Template.remove_tags(name, "one")
    one, two = first.info.build_id, second.info.build_id
    tags = {each.tag: each.build_id for each in Template.get_tags(name)}
    assert tags == {"default": one, "v1.0": one, "two": two}

    def builds(**filters: Any) -> list[tuple[str, list[str]]]:
        pages, found = Template.list_builds(name, limit=1, **filters), []
        while pages.has_next:
            found += [(each.build_id, each.tags) for each in pages.next_items()]
        return found

    waiting = new_draft(f"{name}:three").rpartition("/")[2]
    assert builds() == [(waiting, []), (two, ["two"]), (one, ["default", "v1.0"])]
    assert builds(tags=["v1.0", "unknown"]) == [(one, ["default", "v1.0"])]
    assert builds(statuses=["waiting", "error"]) == [(waiting, [])]

    for given in (f"team/{name.upper()}:two", f"{name}:{one}"):
        with Sandbox.create(given) as sandbox:
            assert sandbox.files.read("site/index.html") == "front"
    assert [Template.delete(name), Template.exists(name), Template.delete(name)] == [
        True,
        False,
        False,
    ]


def test_info_and_lists_describe_a_template(web: Built) -> None:
    info = Template.get_info("my-team/web")
    assert (info.names, info.build_status, info.build_count) == (["web"], "ready", 1)
    assert info.default_build and info.default_build.build_id == web.info.build_id
    assert web.info.tags == ["v1", "default"]

    unbuilt = new_name()
    new_draft(unbuilt)
    pages, listed = Template.list(limit=1), {}
    while pages.has_next:
        listed |= {each.template_id: each for each in pages.next_items()}
    assert (listed["web"].build_id, listed["web"].memory_mb) == (web.info.build_id, 128)
    assert listed[unbuilt].build_status == TemplateBuildStatus.WAITING

    assert Template.exists("web") and Template.exists("base") and not Template.exists("nothing")
    assert Template.get_info("base").is_default and not info.is_default
    with control_plane() as api:
        assert api.get("/templates/web").json()["builds"][0]["buildID"] == web.info.build_id
        assert api.patch("/v2/templates/web", json={"public": False}).json() == {"names": ["web"]}


def test_the_list_that_has_no_pages_is_whole(fleet: Fleet) -> None:
    names = [f"many-{number:03}" for number in range(105)]
    owner = fleet.new_tenant()
    with control_plane(owner.api_key) as api:
        for name in names:
            assert api.post("/v3/templates", json={"name": name}).status_code == 202
        assert [each["templateID"] for each in api.get("/templates").json()] == names
    fleet.cli("tenant", "delete", owner.id)


def test_another_tenant_sees_and_changes_nothing(web: Built, other_tenant: Tenant) -> None:
    other: dict[str, Any] = {"api_key": other_tenant.api_key}
    assert not Template.exists("web", **other)
    assert not Template.delete("web", **other)
    with pytest.raises(TemplateNotFoundException):
        Template.get_info("web", **other)
    with pytest.raises(TemplateException, match="404"):
        Template.assign_tags("web", "stolen", **other)
    with pytest.raises(BuildException, match="404"):
        Template.get_build_status(web.info, **other)
    with control_plane(other_tenant.api_key) as api:
        reply = api.post(f"/v2{new_draft(new_name())}", json={"fromTemplate": "base"})
        assert refusal(reply).startswith("404 there is no build")
    assert Template.exists("web")


def test_an_upload_url_opens_one_upload_of_one_tenant(
    fleet: Fleet, tenant: Tenant, other_tenant: Tenant
) -> None:
    name, data = new_name(), os.urandom(100_000)
    key, other_key = secrets.token_hex(32), secrets.token_hex(32)
    new_draft(name)
    rpc = Rpc(fleet.url, tenant.api_key)
    with control_plane() as api, http_client() as anyone:
        offer = api.get(f"/templates/{name}/files/{key}")
        assert (offer.status_code, offer.json()["present"]) == (201, False)
        url = offer.json()["url"]
        place, _, token = url.partition("?token=")
        assert place == f"{fleet.url}/templates/{name}/files/{key}"
        prefix, _, expiry, signature, _ = token.split("_")

        def put(*parts: str) -> str:
            return refusal(anyone.put(place, params={"token": "_".join(parts)}, content=data))

        for forged in (
            (prefix, other_tenant.id, expiry, signature, key),
            (prefix, tenant.id, f"9{expiry}", signature, key),
            (prefix, tenant.id, expiry, "0" * 64, key),
            (prefix, tenant.id, expiry, signature, other_key),
            (prefix, "x"),
        ):
            assert put(*forged).startswith("401 the upload token is not genuine")
        assert put(tenant.api_key).startswith("401 the URL has no upload token")
        expired = rpc("CreateUploadToken", key=key, lifetime={"nanos": 1_000_000}).token
        wait_until(lambda: time.time() > int(expired.split("_")[2]) / 1000, "the token's end")
        assert put(expired).startswith("401 the upload token has expired")
        elsewhere = anyone.put(url.replace(key, other_key, 1), content=data)
        assert refusal(elsewhere).startswith("403 the upload token is for the key")
        assert "Content-Length" in refusal(anyone.put(url, content=iter([data])))
        assert "opens only WriteUpload" in Rpc(fleet.url, token).refusal("GetUpload", key=key)
        assert not api.get(offer.url).json()["present"]

        assert anyone.put(url, content=data).status_code == 200
        assert api.get(offer.url).json()["present"]
    assert rpc("GetUpload", key=key).upload.digest == f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert "UPLOAD_NOT_FOUND" in Rpc(fleet.url, other_tenant.api_key).refusal("GetUpload", key=key)
    assert "at most 1 h" in rpc.refusal("CreateUploadToken", key=key, lifetime={"seconds": 3601})
    assert signature not in fleet.log("api-gateway") + fleet.log("template-builder")


@pytest.mark.concurrent
def test_uploads_that_come_together_wait_for_their_turn(fleet: Fleet) -> None:
    """The JavaScript SDK sends the archives of all COPY steps at once, and repeats none."""
    running, most = 32, 256
    owner, key, gateway = fleet.new_tenant(), "0" * 64, httpx.URL(fleet.url)
    token = Rpc(fleet.url, owner.api_key)("CreateUploadToken", key=key).token
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as answered:
        uploads = [HTTPConnection(gateway.host, gateway.port) for _ in range(most + 1)]
        for upload in uploads:
            stack.callback(upload.close)
            upload.request(
                "PUT", f"/templates/a/files/{key}?token={token}", headers={"Content-Length": "1"}
            )
            answered.register(upload.sock, selectors.EVENT_READ, upload)
        refused = answered.select()[0][0].data
        assert f"may have {most} uploads at once" in refused.getresponse().read().decode()

        uploads.remove(refused)
        while len(uploads) > running + 2:
            uploads.pop().close()
        for upload in uploads:
            upload.send(b"a")
        assert {upload.getresponse().status for upload in uploads} == {200}
    fleet.cli("tenant", "delete", owner.id)


def test_a_deleted_tenants_upload_token_is_void(fleet: Fleet) -> None:
    gone, key = fleet.new_tenant(), "0" * 64
    token = Rpc(fleet.url, gone.api_key)("CreateUploadToken", key=key).token
    with http_client() as anyone:

        def put() -> int:
            return anyone.put(f"/templates/a/files/{key}?token={token}", content=b"a").status_code

        assert put() == 200
        fleet.cli("tenant", "delete", gone.id)
        wait_until(lambda: put() == 401, "the builder to forget the tenant")


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("POST", "/v3/templates", {}, "400 name is missing"),
        ("POST", "/v3/templates", {"name": "a b"}, "400 'a b' is not a template's name"),
        ("POST", "/v3/templates", {"name": "a:"}, "400 '' is not a tag"),
        ("POST", "/v3/templates", {"name": "base"}, "409 'base' is the name of a stock template"),
        ("POST", "/templates", {"dockerfile": "FROM a"}, "501 dockerfile: Paddock does not"),
        ("POST", "{build}", {"fromImage": "A B"}, "400 "),
        ("POST", "{build}", {"fromImage": "a", "fromImageRegistry": {"type": "aws"}}, "501 "),
        ("GET", "{build}/status?logsOffset=-1", None, "400 logsOffset: "),
        ("GET", "/templates/other/builds/{id}/status", None, "404 template 'other' has no build"),
        ("GET", "/templates/{name}/files/abc", None, "400 the files' hash must be"),
        ("GET", f"/templates/nothing/files/{'0' * 64}", None, "404 there is no template"),
        ("POST", "/templates/tags", {"target": "nothing", "tags": ["a"]}, "404 there is no"),
        ("DELETE", "/templates/{name}:v1", None, "400 give the template's name without ':v1'"),
        ("PATCH", "/v2/templates/{name}", {"public": True}, "501 Paddock does not support"),
    ],
)
def test_bad_requests_are_refused_with_their_cause(
    method: str, path: str, body: Any, expected: str
) -> None:
    name = new_name()
    draft = new_draft(name)
    path = path.format(name=name, build=draft, id=draft.rpartition("/")[2])
    with control_plane() as api:
        assert refusal(api.request(method, path, json=body)).startswith(expected)


def test_a_start_may_be_repeated_but_not_changed() -> None:
    path, body = new_draft(new_name()), {"fromTemplate": "nothing"}
    with control_plane() as api:
        assert [api.post(f"/v2{path}", json=body).status_code for _ in range(2)] == [202, 202]
        assert api.post(f"/v2{path}", json={"fromTemplate": "base"}).status_code == 409


def test_a_missing_base_fails_the_step_of_that_name() -> None:
    step, message = failure_of(Template().from_image("e2b/nothing"))
    assert step == "base" and "e2b/nothing" in message
    step, message = failure_of(Template().from_template("nothing").run_cmd("true"))
    assert step == "base" and "there is no template 'nothing'" in message


def test_a_failed_step_has_its_number_and_its_output(web: Built) -> None:
    failing = Template().from_image(IMAGE).set_envs({"A": "b"}).run_cmd("echo no $A; exit 3")
    step, message = failure_of(failing)
    assert step == "2"
    assert message.endswith("it exited with code 3. Its last output:\nno b\n")


@pytest.mark.full
def test_other_failures_name_their_causes(registry: Registry) -> None:
    assert failure_of(Template().from_image(IMAGE).run_cmd("id", user="nobody9")) == (
        "1",
        "failed to run command 'id': command failed: unauthenticated: invalid username: 'nobody9'",
    )
    step, message = failure_of(Template().from_image(IMAGE).set_start_cmd("exit 4", "false"))
    assert (step, message) == ("finalize", "the start command exited with 4")
    registry.push("e2b/no-bash", busybox_image())
    step, message = failure_of(Template().from_image("e2b/no-bash"))
    assert step == "base" and "/bin/bash, and the image has none" in message


@pytest.mark.full
def test_a_derived_template_starts_as_its_parent_did_and_a_forced_step_runs_again() -> None:
    parent = Template().from_image(IMAGE).set_user("root").set_workdir("/srv")
    build(parent.set_start_cmd("whoami >started", wait_for_file("started")), "parent")
    child = Template().from_template("parent").run_cmd("pwd")
    child = child.set_workdir("/home/user/app").skip_cache().run_cmd("echo $(whoami) in $PWD")
    for _ in range(2):
        log = build(child, "child").log
        assert "user in /home/user/app" in log
    assert "Step 1/3 (cached): RUN pwd" in log
    with Sandbox.create("child") as sandbox:
        assert sandbox.files.read("/srv/started") == "root\n"


@pytest.mark.full
def test_the_default_image_needs_no_registry(tmp_path: Path) -> None:
    (tmp_path / "index.html").write_text("hello")
    dockerfile = "FROM e2bdev/base\nCOPY index.html /home/user/site/\nRUN touch /by-root"
    template = Template(file_context_path=tmp_path).from_dockerfile(dockerfile)
    Template.build(template.set_start_cmd("python -m http.server", wait_for_port(8000)), "stock")
    with Sandbox.create("stock") as sandbox:
        command = "curl -s localhost:8000/site/; echo >>site/index.html && sudo rm /by-root"
        assert sandbox.commands.run(command).stdout == "hello"
        assert (sandbox.get_info().cpu_count, sandbox.get_info().memory_mb) == (2, 1024)


@pytest.mark.full
def test_a_private_image_takes_a_login(tenant: Tenant) -> None:
    with Registry(PRIVATE_REGISTRY, login=True) as private, Client() as operator:
        image = private.push("team/e2b", bash_image())
        operator.network.set_grant(Grant([OpenRange("127.0.0.2", (5000,))]), tenant=tenant.id)
        step, message = failure_of(Template().from_image(image, USERNAME, "made-up-and-wrong"))
        assert step == "base" and "refused the login of 'tester'" in message
        build(Template().from_image(image, USERNAME, PASSWORD), "private")
    assert Template.get_info("private").build_status == TemplateBuildStatus.READY
