"""Sandboxes straight from images, which a real registry serves."""

import gzip
import os
import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Cli, Fleet, Tenant
from harness.oci import Entry, Image, Layer, busybox_image, busybox_layer, folder, symlink
from harness.registry import PASSWORD, PRIVATE_REGISTRY, USERNAME, Registry
from paddock import Client, Grant, OpenRange, PaddockError, RegistryCredentials, Sandbox

DISK_MIB = 20_000


def unique_image(**config: object) -> Image:
    """One that no other test has converted."""
    return Image(Layer({"mark": os.urandom(16)}), **config)  # type: ignore[arg-type]


def failure_of(
    client: Client, image: str, login: RegistryCredentials | None = None
) -> PaddockError:
    with pytest.raises(PaddockError) as caught:
        Sandbox.create(image=image, registry_credentials=login, client=client)
    return caught.value


@pytest.fixture(scope="module")
def tenant(fleet: Fleet) -> Tenant:
    return fleet.new_tenant()


@pytest.fixture(scope="module")
def client(fleet: Fleet, tenant: Tenant) -> Iterator[Client]:
    with Client(fleet.url, tenant.api_key) as connected:
        yield connected


@pytest.fixture(scope="module")
def image() -> Image:
    first = {
        "srv/app": folder(owner=1234),
        "srv/app/old": "removed by the next layer",
        "cache/old": "hidden by the next layer",
        "usr/share/greeting": "hello",
        "share": symlink("/usr/share"),
    }
    second = {
        "srv/app/.wh.old": "",
        "cache/.wh..wh..opq": "",
        "cache/new": "",
        "share/linked": Entry(type=tarfile.LNKTYPE, target="usr/share/greeting"),
        **{f"many/file-{number}": "" for number in range(1000)},
    }
    layers = (busybox_layer(), Layer(first), Layer(second, "zstd"))
    return Image(*layers, Env=["GREETING=it's $HOME"], WorkingDir="/srv/app", User="1234:56")


@pytest.fixture(scope="module")
def running(client: Client, registry: Registry, image: Image) -> Iterator[Sandbox]:
    registry.push("tools/busybox:v1", unique_image(architecture="s390x"), image)
    with Sandbox.create(image="tools/busybox:v1", disk_mib=DISK_MIB, client=client) as created:
        yield created


def test_a_busybox_only_image_runs_with_its_env_workdir_and_user(running: Sandbox) -> None:
    result = running.run('echo "$GREETING"; pwd; id -u; id -g; touch mine', check=True)
    assert result.stdout.splitlines() == ["it's $HOME", "/srv/app", "1234", "56"]


def test_linux_sees_what_the_layers_mean(running: Sandbox) -> None:
    script = "test ! -e old && ls /cache && stat -c %h /usr/share/linked && ls /many | wc -l"
    assert running.run(script, check=True).stdout.split() == ["new", "2", "1000"]


def test_the_disk_grows_and_takes_changes(running: Sandbox) -> None:
    script = """set -e
        stat -f -c '%b %S' /
        rm /many/file-1*; mkdir /many/more; dd if=/dev/urandom of=/many/more/data bs=1M count=4
        sync; cat /sys/fs/ext4/vda/errors_count"""
    blocks, size, errors = map(int, running.run(script, user="root", check=True).stdout.split())
    assert 0.95 * DISK_MIB < blocks * size / 2**20 <= DISK_MIB
    assert errors == 0


@pytest.mark.concurrent
def test_an_image_is_converted_once_however_many_ask(client: Client, registry: Registry) -> None:
    wanted = unique_image()
    names = [registry.push(f"popular-{number % 2}", wanted) for number in range(4)]
    with ThreadPoolExecutor() as pool:
        pinned = list(pool.map(client.images.pull, names))
    assert pinned == [f"{name}@{wanted.manifest.digest}" for name in names]
    assert registry.downloads(wanted.layers[0].blob) == 1


def test_a_tag_moves_and_a_digest_stays(client: Client, registry: Registry) -> None:
    old, new = unique_image(), unique_image()
    pinned = client.images.pull(registry.push("moving", old))
    registry.push("moving", new)
    assert client.images.pull("moving", pull_policy="if_missing") == pinned
    assert client.images.pull("moving").endswith(new.manifest.digest)
    assert client.images.pull(pinned).endswith(old.manifest.digest)


def test_archives_need_no_registry(client: Client, tmp_path: Path) -> None:
    layout, saved = unique_image(User="ann"), unique_image(User="bob")
    (tmp_path / "oci.tar").write_bytes(layout.oci_archive())
    (tmp_path / "docker.tar.gz").write_bytes(gzip.compress(saved.docker_archive()))
    assert client.images.import_archive(tmp_path / "oci.tar") == layout.manifest.digest
    assert client.images.import_archive(tmp_path / "docker.tar.gz") == saved.config.digest
    users = {each.digest: each.config.user for each in client.images.list()}
    assert (users[layout.manifest.digest], users[saved.config.digest]) == ("ann", "bob")


@pytest.mark.full
def test_an_archive_runs(tenant: Tenant, tmp_path: Path) -> None:
    (tmp_path / "saved.tar").write_bytes(busybox_image({"note": "saved"}).docker_archive())
    digest = tenant.cli("image", "import", tmp_path / "saved.tar").stdout.strip()
    assert tenant.cli("run", "--image", digest, "--", "cat", "/note").stdout == "saved"


def test_a_missing_image_says_so(cli: Cli, client: Client, registry: Registry) -> None:
    registry.push("present:v1", unique_image())
    for name in ("absent", "present:v2"):
        failure = failure_of(client, name)
        assert (failure.code, failure.reason) == ("NOT_FOUND", "IMAGE_NOT_FOUND")
    assert "the image absent: 127.0.0.1 has no such image" in cli.fails(
        "run", "--image=absent", "true"
    )


def test_a_wrong_architecture_says_so(client: Client, registry: Registry) -> None:
    failure = failure_of(client, registry.push("foreign", unique_image(architecture="s390x")))
    assert failure.reason == "IMAGE_WRONG_ARCHITECTURE"
    assert "built for linux/s390x" in str(failure)


def test_a_private_registry_takes_a_grant_and_a_login(
    fleet: Fleet, tenant: Tenant, client: Client
) -> None:
    login, wrong = (
        RegistryCredentials(USERNAME, PASSWORD),
        RegistryCredentials(USERNAME, "made-up-and-wrong"),
    )
    with Registry(PRIVATE_REGISTRY, login=True) as private, Client() as operator:
        name = private.push("team/app", unique_image())
        assert failure_of(client, name, login).reason == "REGISTRY_FORBIDDEN"

        operator.network.set_grant(Grant([OpenRange("127.0.0.2", (5000,))]), tenant=tenant.id)
        for given, words in ((None, "wants a login"), (wrong, "refused the login of 'tester'")):
            failure = failure_of(client, name, given)
            assert failure.reason == "IMAGE_LOGIN_REFUSED"
            assert words in str(failure)
        pinned = client.images.pull(name, registry_credentials=login)

        # What one tenant has converted gives another nothing.
        assert failure_of(operator, pinned).reason == "REGISTRY_FORBIDDEN"
        assert failure_of(operator, pinned.partition("@")[2]).reason == "IMAGE_NOT_FOUND"
    assert PASSWORD not in fleet.log("template-builder") + fleet.log("scheduler")


def test_a_bad_layer_is_refused_and_leaves_nothing(client: Client, registry: Registry) -> None:
    before = {each.digest for each in client.images.list()}
    failure = failure_of(client, registry.push("escaping", Image(Layer({"../outside": "text"}))))
    assert failure.reason == "IMAGE_INVALID"
    assert "layer 1: the path '../outside' leads outside the image" in str(failure)

    rotten = unique_image()
    name = registry.push("rotten", rotten)
    stored = registry.blob_file(rotten.layers[0].blob)
    stored.write_bytes(stored.read_bytes()[::-1])
    assert "does not match its digest" in str(failure_of(client, name))
    assert {each.digest for each in client.images.list()} == before
