"""Building templates from Dockerfiles and from steps, with the CLI and the SDK."""

import gzip
import json
import os
import signal
import subprocess
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import Cli, Fleet
from harness.oci import busybox_image, symlink, tar
from harness.ports import visit
from harness.registry import Registry
from harness.world import World
from paddock import (
    Binding,
    BuildError,
    BuildLogEntry,
    Client,
    Copy,
    Env,
    InvalidArgumentError,
    Recipe,
    RecipeInvalidError,
    Run,
    Sandbox,
    Shell,
    TemplateNotFoundError,
    User,
    Workdir,
)
from paddock._context import IgnoreRules

IMAGE = "builds/busybox"
# Small guests boot and are saved sooner.
WEB_OPTIONS = ("--memory", "128M", "--disk", "256M", "--build-arg", "GREETING=hi")
WEB = f"""\
FROM {IMAGE}
ARG GREETING=hello
ENV SITE=/srv/www
COPY site $SITE
RUN echo "$GREETING from $(cat $SITE/name)" | tee $SITE/index.html
HEALTHCHECK CMD wget -qO- 127.0.0.1:8080
CMD sleep 1; exec httpd -f -p 127.0.0.1:8080 -h $SITE
"""


@dataclass(frozen=True)
class Author:
    cli: Cli
    client: Client


@pytest.fixture(scope="module")
def author(fleet: Fleet, registry: Registry) -> Iterator[Author]:
    registry.push(IMAGE, busybox_image())
    with fleet.temporary_tenant("admin") as tenant, Client(fleet.url, tenant.api_key) as client:
        yield Author(tenant.cli, client)


def write(folder: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.fixture(scope="module")
def web(author: Author, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of the template "web", as an editor on Windows saves it."""
    files = {
        "Dockerfile": "\ufeff" + WEB.replace("\n", "\r\n"),
        ".dockerignore": "\ufeff**/*.key\r\n",
        "site/name": "paddock",
        "site/private.key": "left out",
    }
    folder = write(tmp_path_factory.mktemp("web"), files)
    result = author.cli("template", "build", "web", folder, *WEB_OPTIONS)
    assert "hi from paddock" in result.stderr and "Booting" in result.stderr
    assert author.client.templates.get("web").tags == {"default": result.stdout.strip()}
    return folder


@pytest.mark.usefixtures("web")
def test_the_server_answers_a_new_sandboxs_first_request(author: Author) -> None:
    with (
        Sandbox.create("web", ephemeral=True, client=author.client) as sandbox,
        visit(sandbox.ports.url(8080)) as site,
    ):
        assert site.get("/").text == "hi from paddock\n"
        assert site.get("/private.key").status_code == 404


def test_an_unchanged_rebuild_runs_no_step(author: Author, web: Path) -> None:
    first = author.client.templates.get("web").build
    assert first and (first.run_step_count, first.cached_step_count) == (2, 0)
    # Neither of these is a change, and nor is the other client's way of packing.
    os.utime(web / "site/name", (0, 0))
    write(web, {"site/private.key": "another"})
    log: list[BuildLogEntry] = []
    recipe = Recipe(web, args={"GREETING": "hi"}, memory_mib=128, disk_mib=256)
    again = author.client.templates.build("web:again", recipe, on_log=log.append)
    assert (again.run_step_count, again.cached_step_count) == (0, 2)
    assert log and not any(entry.output or "Booting" in entry.text for entry in log)


def test_steps_obey_the_policy_and_a_failed_one_leaves_the_template(
    author: Author, web: Path, world: World
) -> None:
    world.forget()
    before = author.client.templates.get("web").tags
    command = "wget -qO- http://a.test/ && echo && wget -qO- http://b.test/"
    build = ("web", web, *WEB_OPTIONS, "--allow", "a.test:80", "--run", command)
    result = author.cli("template", "build", "--json", *build, check=False)

    assert result.returncode == 1
    assert [request.path for request in world.a.requests] == ["/"]
    assert world.b.untouched
    failure = json.loads(result.stdout)["build"]["failure"]
    assert (failure["step"], failure["command"]) == (7, f"RUN {command}")
    assert failure["output"].startswith("a.test") and "wget: " in failure["output"]
    error = json.loads(result.stderr)["error"]
    assert error["message"] == f"step 7, 'RUN {command}', failed: it exited with code 1"
    assert "wget: " in author.cli("template", "logs", "web").stdout
    assert author.client.templates.get("web").tags == before


@pytest.mark.usefixtures("web")
def test_tags_move_and_templates_are_listed(author: Author) -> None:
    cli = author.cli
    build = cli.json("template show", "web")["build"]["id"]
    cli("template", "tag", f"web:{build}", "stable", "v1.0")
    assert "stable,v1.0" in cli("template", "list").stdout
    assert "httpd -f" in cli("template", "show", "web:stable").stdout
    assert build in cli("template", "list-builds", "web").stdout
    cli("template", "untag", "web", "stable")
    assert "v1.0" not in author.client.templates.untag("web", "v1.0").tags
    assert "stable" in cli.fails("template", "show", "web:stable")


def test_an_instruction_that_we_lack_is_refused_by_name_and_line(author: Author) -> None:
    text = f"FROM {IMAGE}\nRUN a \\\n  b\nONBUILD RUN c\n"
    result = author.cli("template", "build", "lacking", "-f", "-", stdin=text, check=False)
    assert result.returncode == 1
    assert "Dockerfile: line 4: ONBUILD is not supported" in result.stderr
    recipe = Recipe(dockerfile_text=f"FROM {IMAGE}\nRUN --mount=type=ssh c")
    with pytest.raises(RecipeInvalidError, match="line 2: RUN --mount=type=ssh is not supported"):
        author.client.templates.build("lacking", recipe)
    with pytest.raises(TemplateNotFoundError):
        author.client.templates.get("lacking")


def oversized() -> bytes:
    entry = tarfile.TarInfo("large")
    entry.size = 11 << 30
    return gzip.compress(entry.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))


def test_a_context_reaches_nothing_outside_it_and_has_a_limit(
    author: Author, tmp_path: Path
) -> None:
    outside = write(tmp_path / "outside", {"file": "not in any context"})
    linked = write(tmp_path / "linked", {"other": ""})
    (linked / "link").symlink_to(outside)
    archives = {
        "'../outside/new' may lead outside": tar({"../outside/new": "x"}),
        "'link/new' goes through 'link'": tar({"link": symlink(str(outside)), "link/new": "x"}),
        "it unpacks to more than 10 GiB": oversized(),
    }
    contexts = {"the context has no 'link/file'": linked}
    for number, (cause, archive) in enumerate(archives.items()):
        contexts[cause] = tmp_path / f"{number}.tar"
        contexts[cause].write_bytes(archive)
    for cause, context in contexts.items():
        recipe = Recipe(context, dockerfile_text=f"FROM {IMAGE}\nCOPY link/file /")
        with pytest.raises(BuildError, match=rf"step 1 \(line 2\), 'COPY link/file /'.*{cause}"):
            author.client.templates.build("hostile", recipe)
    assert os.listdir(outside) == ["file"]


@pytest.mark.parametrize(
    ("rules", "excluded", "kept"),
    [
        ("a", "a/b/c", "ab"),
        ("/./a//b/", "a/b", "x/a/b"),
        ("#a\nb", "b", "#a"),
        ("*.md", ".a.md", "docs/a.md"),
        ("temp?", "tempé", "temp"),
        ("a/**/b", "a/x/y/b", "a/xb"),
        ("a/**", "a/b", "a"),
        ("[^a-c]", "d", "b"),
        ("a+(b)|\\*.$", "a+(b)|*.$", "a+(b)|x.$"),
        ("*.md\n!README*.md\nREADME-secret.md", "README-secret.md", "README.md"),
        ("*\n! src/keep", "src/other", "src/keep/a"),
    ],
)
def test_the_sdk_reads_dockerignore_as_docker_does(rules: str, excluded: str, kept: str) -> None:
    ignored = IgnoreRules(rules.splitlines())
    assert ignored.excludes(excluded)
    assert not ignored.excludes(kept)


def test_the_sdk_refuses_a_pattern_that_is_not_utf8(tmp_path: Path) -> None:
    (tmp_path / ".dockerignore").write_bytes("# Zoë's\ncafé\n".encode("cp1252"))
    with pytest.raises(InvalidArgumentError, match=r"caf.* is not UTF-8"):
        IgnoreRules.of(tmp_path, None)


@pytest.mark.full
def test_stages_and_here_documents_end_in_an_image_from_scratch(author: Author) -> None:
    text = f"""\
ARG BASE={IMAGE}
FROM $BASE AS tools
WORKDIR /out
RUN <<EOF
sleep 1000 &
echo $PWD > where
EOF
RUN <<'EOF'
#!/bin/awk -f
BEGIN {{ print 6 * 7 > "answer" }}
EOF
RUN ["sh", "-c", "! pidof sleep && chown 5:6 answer && ln answer same"]
FROM missing AS unused
FROM scratch
COPY --from=tools /bin/busybox /
COPY --from=tools /out /data
USER 5:6
"""
    author.client.templates.build("staged", Recipe(dockerfile_text=text))
    with Sandbox.create("staged", ephemeral=True, client=author.client) as sandbox:

        def busybox(*argv: str) -> str:
            return sandbox.run(["/busybox", *argv], check=True).stdout

        assert busybox("cat", "/data/where", "/data/answer") == "/out\n42\n"
        assert busybox("stat", "-c", "%u:%g %h", "/data/same") == "5:6 2\n"
        assert busybox("id") == "uid=5 gid=6 groups=6\n"


@pytest.mark.full
def test_what_a_step_mounts_is_gone_after_it(author: Author, tmp_path: Path) -> None:
    text = f"""\
FROM {IMAGE} AS other
FROM {IMAGE}
WORKDIR /app
RUN echo own > lock
USER 7
RUN --mount=type=cache,target=/home/seven/.cache,uid=7 --mount=type=tmpfs,target=/app/tmp \\
    --mount=source=lock,target=lock --mount=from=other,source=/bin,target=/tools \\
    touch /home/seven/.cache/a tmp/b && /tools/echo "sees $(cat lock)"
RUN --mount=target=. echo "sees $(ls)"; test ! -e /tools -a ! -e /home
RUN echo "sees $(cat *)"; ls -A / | (! grep dock-mount)
"""
    log: list[BuildLogEntry] = []
    recipe = Recipe(write(tmp_path, {"lock": "bound"}), dockerfile_text=text)
    author.client.templates.build("mounting", recipe, on_log=log.append)
    assert [entry.text for entry in log if entry.output] == [
        "sees bound",
        "sees lock",
        "sees own",
    ]


@pytest.mark.full
def test_a_mount_alone_makes_the_cli_send_its_folder(author: Author, tmp_path: Path) -> None:
    text = f"FROM {IMAGE}\nRUN --mount=target=/m grep bound /m/lock"
    folder = write(tmp_path, {"lock": "bound", "Dockerfile": text})
    assert author.cli("template", "build", "bound", folder, check=False).returncode == 0


@pytest.mark.full
@pytest.mark.parametrize("base", [Recipe(from_image=IMAGE), Recipe(from_template="base")])
def test_a_list_of_steps_makes_its_user_and_folders(
    author: Author, tmp_path: Path, base: Recipe
) -> None:
    steps = [
        Run("id -u > /first", user="root"),
        User("ann"),
        Workdir("/home/ann/it's here"),
        Copy("*.txt", "texts/", mode=0o600),
        Env({"NOTE": "$HOME $(id)"}),
        Shell(["/bin/sh", "-ec"]),
        Run('echo "$(id -un) $PWD $NOTE" > made'),
    ]
    recipe = replace(base, context=write(tmp_path, {"a.txt": "a", "b.md": "b"}), steps=steps)
    build = author.client.templates.build("listed", recipe)
    with Sandbox.create(build.reference, ephemeral=True, client=author.client) as sandbox:
        result = sandbox.run("cat /first made; stat -c '%n %U %a' . texts/*", check=True)
    assert result.stdout.splitlines() == [
        "0",
        "ann /home/ann/it's here /home/ann $(id)",
        ". ann 755",
        "texts/a.txt ann 600",
    ]
    steps[-1] = Run("true", user="root123")
    with pytest.raises(BuildError, match=r"step 7, 'RUN true', failed: .*no user 'root123'"):
        author.client.templates.build("listed", recipe)


@pytest.mark.full
def test_a_step_uses_a_secret_that_it_never_holds(author: Author, world: World) -> None:
    world.forget()
    token = world.new_token()
    author.client.secrets.create("BUILD_TOKEN", token, Binding("a.test", allow_plain_http=True))
    command = 'env; wget -qO- --header "Authorization: Bearer $BUILD_TOKEN" http://a.test/private'
    options = ("--from-image", IMAGE, "--allow", "a.test:80", "--secret", "BUILD_TOKEN")
    result = author.cli("template", "build", "private", *options, "--run", command)
    assert token in world.a.requests[0].credentials
    assert token not in result.stderr


@pytest.mark.full
def test_output_streams_and_an_interrupt_cancels_the_build(author: Author) -> None:
    options = ("--from-image", IMAGE, "--run", "echo answer $((6 * 7)); sleep 1000")
    with author.cli.start("template", "build", "slow", *options, stderr=subprocess.PIPE) as process:
        assert process.stderr
        assert any(b"answer 42" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"was cancelled" in process.stderr.read()
    (build,) = author.client.templates.list_builds("slow")
    with pytest.raises(BuildError) as ended:
        author.client.templates.wait(build)
    assert ended.value.build.state == "cancelled"
    author.cli("template", "delete", "slow")
    assert "slow" not in [template.name for template in author.client.templates.list()]


@pytest.mark.full
def test_an_archive_is_imported_or_built_on(author: Author, tmp_path: Path) -> None:
    archive = tmp_path / "image.tar"
    archive.write_bytes(busybox_image({"marker": "saved"}).docker_archive())
    piped = archive.read_bytes().decode(errors="surrogateescape")
    reference = author.cli("image", "import", "-", stdin=piped).stdout.strip()
    assert author.client.images.import_archive(archive) == reference
    assert reference in author.cli("image", "list").stdout
    build = ("template", "build", "saved", "--from-archive", archive, "--run", "cat /marker")
    assert "    saved" in author.cli(*build).stderr
    author.client.images.delete(reference)
    assert reference not in [image.digest for image in author.client.images.list()]
