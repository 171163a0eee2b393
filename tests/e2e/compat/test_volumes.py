"""E2B's volumes, through its unchanged SDK."""

import hashlib
import io
import os
import random
import secrets
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx
import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    Volume,
    VolumeException,
    VolumeNotFoundException,
    VolumePathNotFoundException,
)

from harness import Cli, Fleet, Tenant, wait_until
from harness.envd import control_plane, http_client
from paddock import Client

pytestmark = pytest.mark.usefixtures("fleet")

MIB = 1 << 20


def new_name() -> str:
    return f"Volume_{secrets.token_hex(4)}"


@pytest.fixture
def volume(fleet: Fleet) -> Iterator[Volume]:
    created = Volume.create(new_name())
    yield created
    Volume.destroy(created.volume_id)


def bearing(token: str | None) -> httpx.Client:
    return http_client({"Authorization": f"Bearer {token}"})


def paths(volume: Volume, path: str = "/", depth: int | None = None) -> list[str]:
    return sorted(entry.path for entry in volume.list(path, depth=depth))


def assert_shut_out(volume: Volume, message: str) -> None:
    calls: list[Callable[[str], object]] = [
        volume.exists,
        volume.list,
        volume.read_file,
        volume.remove,
        partial(volume.make_dir, force=True),
        partial(volume.update_metadata, mode=0),
        partial(volume.write_file, data="changed", force=True),
    ]
    for call in calls:
        with pytest.raises(AuthenticationException, match=message):
            call("/kept")


def test_a_volume_is_listed_until_it_is_destroyed(volume: Volume) -> None:
    def names() -> dict[str, str]:
        return {info.volume_id: info.name for info in Volume.list()}

    volume.write_file("/kept", "text")
    assert names()[volume.volume_id] == volume.name
    assert Volume.connect(volume.volume_id).read_file("/kept") == "text"
    with pytest.raises(VolumeException, match=r"409: .*exists already"):
        Volume.create(volume.name.lower())
    with pytest.raises(VolumeException, match=r"400: .*letters, digits"):
        Volume.create("a/b")

    assert Volume.destroy(volume.volume_id)
    assert not Volume.destroy(volume.volume_id)
    assert volume.volume_id not in names()
    with pytest.raises(VolumeNotFoundException):
        Volume.connect(volume.volume_id)
    assert_shut_out(volume, "token")

    successor = Volume.create(volume.name)
    assert_shut_out(Volume(successor.volume_id, volume.name, volume.token), "token")
    assert paths(successor) == []
    Volume.destroy(successor.volume_id)


def test_a_repeated_create_makes_one_volume() -> None:
    body, key = {"name": new_name()}, {"Idempotency-Key": secrets.token_hex(8)}
    first, second = (control_plane().post("/volumes", json=body, headers=key) for _ in range(2))
    assert (second.status_code, second.json()) == (201, first.json())
    assert Volume.destroy(first.json()["volumeID"])


def test_every_kind_of_data_comes_back(volume: Volume) -> None:
    data = random.randbytes(300_000)
    before = datetime.now(UTC)
    written = volume.write_file("bytes", data)
    assert (written.name, written.path, written.type.value) == ("bytes", "/bytes", "file")
    assert (written.size, written.mode, written.uid, written.gid) == (len(data), 0o644, 1000, 1000)
    assert before <= written.mtime <= datetime.now(UTC)
    assert volume.get_info("/bytes") == written
    assert volume.read_file("/bytes", format="bytes") == data

    volume.write_file("/stream", io.BytesIO(data))
    assert b"".join(volume.read_file("/stream", format="stream")) == data
    volume.write_file("/text", io.StringIO("\ufeffé\r\n"))
    assert volume.read_file("/text") == "\ufeffé\r\n"
    assert volume.write_file("/empty", "").size == 0
    assert volume.read_file("/empty") == ""


def test_only_force_replaces_or_makes_parents(volume: Volume) -> None:
    for make in (partial(volume.write_file, data="first"), volume.make_dir):
        with pytest.raises(VolumePathNotFoundException):
            make("/a/b")
    volume.write_file("/a/b/file", "first", force=True)
    volume.make_dir("/c/d", force=True)

    with pytest.raises(VolumeException, match=r"409: .*exists"):
        volume.write_file("/a/b/file", "second")
    with pytest.raises(VolumeException, match=r"409: .*exists"):
        volume.make_dir("/c/d")
    assert volume.read_file("/a/b/file") == "first"
    volume.write_file("/a/b/file", "second", force=True)
    assert volume.read_file("/a/b/file") == "second"
    assert volume.make_dir("/c/d", force=True).type.value == "directory"

    with pytest.raises(VolumeException, match="Is a directory"):
        volume.write_file("/a", "second", force=True)
    with pytest.raises(VolumeException, match=r"409: .*exists"):
        volume.make_dir("/a/b/file", force=True)


def test_owners_and_modes_are_kept(volume: Volume) -> None:
    folder = volume.make_dir("/folder", uid=5, gid=6, mode=0o2770)
    assert (folder.uid, folder.gid, folder.mode) == (5, 6, 0o2770)
    file = volume.write_file("/folder/file", "text", uid=0, mode=0)
    assert (file.uid, file.gid, file.mode) == (0, 6, 0)
    changed = volume.update_metadata("/folder/file", gid=0, mode=0o751)
    assert (changed.uid, changed.gid, changed.mode) == (0, 0, 0o751)
    assert volume.get_info("/folder/file") == changed


def test_a_tree_is_listed_to_a_depth_and_removed_whole(volume: Volume) -> None:
    volume.write_file("/a/b/c/file", "text", force=True)
    assert paths(volume) == ["/a"]
    assert paths(volume, "/a", depth=2) == ["/a/b", "/a/b/c"]
    assert paths(volume, "a/b/", depth=9) == ["/a/b/c", "/a/b/c/file"]
    assert not volume.exists("/a/b/c/file/below")
    volume.remove("/a/b")
    assert paths(volume, depth=9) == ["/a"]
    calls: list[Callable[[str], object]] = [
        volume.get_info,
        volume.list,
        volume.read_file,
        volume.remove,
        partial(volume.update_metadata, mode=0o600),
    ]
    for call in calls:
        with pytest.raises(VolumePathNotFoundException):
            call("/a/b")


def test_odd_names_stay_as_they_are(volume: Volume) -> None:
    names = [" a b ", "a+b", "%2F%", "?x=1&force=true#", "\"'\\;--", "new\nline", "é😀", "x" * 255]
    for name in names:
        assert volume.write_file(name, name).name == name
    assert {entry.name: volume.read_file(entry.path) for entry in volume.list("/")} == {
        name: name for name in names
    }


@pytest.mark.parametrize(
    ("method", "target", "message"),
    [
        ("GET", "path", "path is missing"),
        ("GET", "path?path=/../x", "leads out of the volume"),
        ("GET", "path?path=/a&path=/b", "path: it is given more than once"),
        ("GET", "file?path=/", "Is a directory"),
        ("GET", "dir?path=/&depth=-1", "depth: '-1' is not a whole number"),
        ("PUT", "file?path=/a&mode=0o644", "mode: '0o644' is not a whole number"),
        ("PUT", "file?path=/a&mode=4096", "the most is 7777"),
        ("PUT", "file?path=/a&append=true", "append: there is no such parameter"),
        ("PUT", "file?path=/" + "x" * 256, "over 255 bytes"),
        ("POST", "dir?path=/a&force=yes", "force: expected true or false"),
        ("DELETE", "path?path=/", "root must stay"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_request_is_explained(volume: Volume, method: str, target: str, message: str) -> None:
    response = bearing(volume.token).request(method, f"/volumecontent/{volume.volume_id}/{target}")
    assert (response.status_code, response.json()["code"]) == (400, "400")
    assert message in response.json()["message"]
    assert paths(volume) == []


def test_a_failed_upload_leaves_the_old_file(volume: Volume) -> None:
    def breaks_off() -> Iterator[bytes]:
        yield random.randbytes(5 * MIB)
        wait_until(lambda: native.get(volume.name).used_bytes > MIB, "the upload's first part")
        raise InterruptedError

    native = Client().volumes
    volume.write_file("/kept", "old")
    url = f"/volumecontent/{volume.volume_id}/file?path=/kept&force=true"
    with pytest.raises(InterruptedError):
        bearing(volume.token).put(url, content=breaks_off())
    wait_until(lambda: native.get(volume.name).used_bytes == len("old"), "its room to be freed")

    packed = bearing(volume.token).put(url, content=b"new", headers={"Content-Encoding": "gzip"})
    assert "takes no Content-Encoding" in packed.json()["message"]
    native.update(volume.name, size_limit_bytes=MIB)
    with pytest.raises(VolumeException, match="507: "):
        volume.write_file("/kept", bytes(2 * MIB), force=True)
    assert volume.read_file("/kept") == "old"


def test_a_token_opens_one_volume_and_nothing_else(volume: Volume) -> None:
    volume.write_file("/kept", "text")
    sibling = Volume.create(new_name())
    for token in (sibling.token, "pdv_" + "0" * 64, "made-up", os.environ["E2B_API_KEY"]):
        assert_shut_out(Volume(volume.volume_id, volume.name, token), "token")
    Volume.destroy(sibling.volume_id)
    assert http_client().get(f"/volumecontent/{volume.volume_id}/file?path=kept").status_code == 401
    assert control_plane(volume.token).get(f"/volumes/{volume.volume_id}").status_code == 401
    assert volume.read_file("/kept") == "text"

    Client().volumes.update(volume.name, reset_access_token=True)
    assert_shut_out(volume, "was reset")
    assert Volume.connect(volume.volume_id).read_file("/kept") == "text"


def test_another_tenant_sees_nothing(volume: Volume, other_tenant: Tenant) -> None:
    key = other_tenant.api_key
    volume.write_file("/kept", "text")
    assert volume.name not in [info.name for info in Volume.list(api_key=key)]
    with pytest.raises(VolumeNotFoundException):
        Volume.connect(volume.volume_id, api_key=key)
    assert not Volume.destroy(volume.volume_id, api_key=key)
    with pytest.raises(Exception, match=f"400: .*{volume.name}"):
        Sandbox.create(volume_mounts={"/data": volume}, api_key=key)

    namesake = Volume.create(volume.name, api_key=key)
    assert paths(namesake) == []
    assert_shut_out(Volume(volume.volume_id, volume.name, namesake.token), "not this volume's")
    assert Volume.destroy(namesake.volume_id, api_key=key)
    assert volume.read_file("/kept") == "text"


def test_a_read_only_key_gets_no_token(volume: Volume, cli: Cli) -> None:
    key = cli.json("key create", "--role=read-only")["secret"]
    assert volume.name in [info.name for info in Volume.list(api_key=key)]
    assert Volume.get_info(volume.volume_id, api_key=key).token == ""
    with pytest.raises(AuthenticationException, match="read-only key"):
        Volume.connect(volume.volume_id, api_key=key).list("/")
    with pytest.raises(VolumeException, match="403: "):
        Volume.create(new_name(), api_key=key)
    with pytest.raises(VolumeException, match="403: "):
        Volume.destroy(volume.volume_id, api_key=key)


def test_a_mount_and_the_content_api_see_each_others_files(volume: Volume) -> None:
    volume.write_file("/tools/greet", "#!/bin/sh\necho hello $1\n", mode=0o755, force=True)
    volume.write_file("/private", "text", uid=0, gid=0, mode=0o600)
    with Sandbox.create(volume_mounts={"/mnt/my data": volume}) as sandbox:
        mounts = [{"name": volume.name, "path": "/mnt/my data"}]
        assert sandbox.get_info().volume_mounts == mounts
        run = partial(sandbox.commands.run, cwd="/mnt/my data")
        run("! test -r private && tools/greet you >said && ln -s said link && mkfifo $'pipe\\xff'")

        assert volume.read_file("/link") == "hello you\n"
        assert {entry.name: (entry.type.value, entry.target) for entry in volume.list("/")} == {
            "tools": ("directory", None),
            "private": ("file", None),
            "said": ("file", None),
            "link": ("symlink", "said"),
            "pipe?": ("unknown", None),
        }
        volume.write_file("/said", "replaced", force=True)
        assert sandbox.files.read("/mnt/my data/said") == "replaced"
        sandbox.files.write("/mnt/my data/uploaded", "by envd")
    assert volume.read_file("/uploaded") == "by envd"


@pytest.mark.parametrize("path", ["data", "/data/../etc", "/proc/data"])
def test_a_bad_mount_path_is_refused(volume: Volume, path: str) -> None:
    with pytest.raises(Exception, match="400: cannot mount"):
        Sandbox.create(volume_mounts={path: volume.name})


@pytest.mark.full
def test_long_lists_are_whole() -> None:
    with Fleet("--pool-size=0") as fleet:
        fleet.configure("snapshot-store", '{"volumes": {"max_per_tenant": 2000}}')
        variables = fleet.up().variables
        with Client(fleet.url, variables["E2B_API_KEY"]) as client:
            names = [f"v{number:04}" for number in range(1001)]
            first, *_ = [client.volumes.create(name) for name in names]
            for name in names[:600]:
                first.make_directory(name)
        listed = Volume.list(api_url=fleet.url, api_key=variables["E2B_API_KEY"])
        assert [info.name for info in listed] == names
        entries = Volume(first.id, first.name, first.access_token).list("/", api_url=fleet.url)
        assert sorted(entry.name for entry in entries) == names[:600]


@pytest.mark.full
def test_a_large_file_streams_both_ways(volume: Volume, tmp_path: Path) -> None:
    source, sent = tmp_path / "large", hashlib.sha256()
    with source.open("wb") as file:
        for _ in range(256):
            sent.update(piece := random.randbytes(MIB))
            file.write(piece)
    with source.open("rb") as file:
        assert volume.write_file("/large", file).size == 256 * MIB
    with source.open("rb") as file, pytest.raises(VolumeException, match="409: "):
        volume.write_file("/large", file)

    received = hashlib.sha256()
    for piece in volume.read_file("/large", format="stream"):
        received.update(piece)
    assert received.digest() == sent.digest()
    with Sandbox.create(volume_mounts={"/data": volume}) as sandbox:
        summed = sandbox.commands.run("sha256sum /data/large", timeout=0)
    assert summed.stdout.split()[0] == sent.hexdigest()
