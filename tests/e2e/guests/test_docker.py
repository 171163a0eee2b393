"""Debian's Docker in a sandbox."""

from collections.abc import Iterator

import pytest

from harness import Fleet, wait_until
from harness.debs import debs_for
from harness.oci import busybox_image, with_libraries
from harness.output import output_of
from harness.ports import visit as visit_port
from harness.world import World
from paddock import Sandbox

pytestmark = [pytest.mark.full, pytest.mark.debs("docker.io"), pytest.mark.timeout(1800)]

# It numbers the lines of its only connection, so a count that goes on shows that both processes
# and the connection between them have lived.
COUNTER = "mkfifo /in; nc -l -p 7000 <>/in | (n=0; while read l; do echo $((n+=1)); done) >/in"
CLIENT = "mkfifo /ask /answer; until nc counter 7000 <>/ask 1<>/answer; do sleep 1; done"


def root(sandbox: Sandbox, script: str) -> str:
    return output_of(sandbox, script, "root")


def start_daemon(sandbox: Sandbox, program: str, probe: str) -> None:
    daemon = sandbox.start([program], user="root", detach=True)

    def is_ready() -> bool:
        if daemon.pid not in [each.pid for each in sandbox.processes()]:
            pytest.fail(f"{program} has ended: {sandbox.attach(daemon.pid).wait().stderr}")
        return sandbox.run(f"sleep 2; {probe}", user="root").exit_code == 0

    wait_until(is_ready, program, timeout=900)


@pytest.fixture(scope="module")
def docker(fleet: Fleet, world: World) -> Iterator[Sandbox]:
    with Sandbox.create(memory_mib=1024, allow=world.a.name, ephemeral=True) as sandbox:
        for deb in debs_for("docker.io"):
            with deb.open("rb") as contents:
                sandbox.files.write(f"/tmp/debs/{deb.name}", contents)
        root(sandbox, "dpkg --install /tmp/debs/*.deb && rm -r /tmp/debs")
        # What docs/containers.md says to do. Without modprobe, as in most images.
        root(sandbox, "ln -s /run/paddock/runc /usr/local/sbin/runc && rm /usr/bin/kmod")
        # dockerd would start it, but waits only 15 s, which an emulated guest may exceed.
        start_daemon(sandbox, "containerd", "test -S /run/containerd/containerd.sock")
        start_daemon(sandbox, "dockerd", "curl -f --unix-socket /run/docker.sock localhost/_ping")
        image = busybox_image(with_libraries("/usr/bin/curl"), Env=["PATH=/bin:/tools"])
        sandbox.files.write("/tmp/image.tar", image.docker_archive("tools:latest"))
        root(sandbox, "docker load --input /tmp/image.tar")
        yield sandbox


def visit(sandbox: Sandbox) -> int:
    script = "until test -p /answer; do sleep 1; done; echo >/ask; head -n 1 /answer"
    return int(root(sandbox, f"docker exec client sh -c '{script}'"))


def test_two_containers_talk_and_survive_a_pause_and_a_fork(docker: Sandbox) -> None:
    assert root(docker, "docker info --format '{{.Driver}} {{.CgroupVersion}}'") == "overlay2 2"
    root(docker, "docker network create pair")
    start = "docker run --detach --network pair"
    root(docker, f"{start} --name counter --memory 64m tools sh -c '{COUNTER}'")
    root(docker, f"{start} --name client tools sh -c '{CLIENT}'")
    assert visit(docker) == 1

    docker.pause()
    docker.resume()
    assert visit(docker) == 2

    (child,) = docker.fork()
    with child:
        assert (visit(child), visit(child), visit(docker)) == (3, 4, 3)


def test_a_published_port_is_one_of_the_sandbox(docker: Sandbox) -> None:
    serve = "sh -c 'echo served >/index.html; httpd -f'"
    root(docker, f"docker run --detach --publish 8000:80 tools {serve}")
    with visit_port(docker.ports.url(8000)) as web:
        wait_until(lambda: web.get("/").text == "served\n", "the container's page")


def test_containers_trust_the_ca_and_reach_only_what_is_allowed(
    docker: Sandbox, world: World
) -> None:
    fetch = f"curl -sS https://{world.a.name}/"
    root(docker, "docker network create outward")
    start = "docker run --detach --network outward --read-only --ulimit memlock=-1"
    root(docker, f"{start} --name fetcher tools sleep 100000")
    assert root(docker, f"docker exec fetcher {fetch}") == world.a.name

    untrusting = docker.run(f"docker exec fetcher env -i /tools/{fetch}", user="root")
    assert untrusting.exit_code in (60, 77), untrusting
    world.forget()
    assert "no rule allows" in root(docker, f"docker exec fetcher curl https://{world.b.name}/")
    assert world.b.untouched


def test_a_build_trusts_the_ca_and_keeps_nothing_of_it(docker: Sandbox, world: World) -> None:
    recipe = f"FROM tools\nRUN curl -sS https://{world.a.name}/ >/fetched\n"
    docker.files.write("/tmp/build/Dockerfile", recipe)
    root(docker, "docker build --tag built /tmp/build")
    assert root(docker, "docker run --rm built cat /fetched") == world.a.name
    assert "paddock" not in root(docker, "docker inspect built")
    names = root(docker, "docker export $(docker create built true) | tar --list")
    assert "fetched" in names and "paddock" not in names
