"""Volumes through the API and the SDK, with no sandbox."""

import random
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timezone
from threading import Event
from typing import Any

import pytest

import paddock
from harness import Fleet, Tenant, wait_until
from harness.api import METHODS, Api
from harness.packs import decrypted_blocks, storage_key, stored_files, unpacked
from harness.rpc import Rpc
from harness.scanning import found
from paddock import Client, Volume

MIB = 1 << 20

# A request that would work on a volume with the file /f, for each method that names a volume.
REQUESTS: dict[str, dict[str, Any]] = {
    "StatVolumeFile": {"path": b"f"},
    "ListVolumeFiles": {"path": b"/"},
    "ReadVolumeFile": {"path": b"f"},
    "WriteVolumeFile": {"target": {"path": b"f"}, "data": b"changed", "last": True},
    "MakeVolumeDirectory": {"path": b"d"},
    "MakeVolumeLink": {"path": b"l", "target": b"f"},
    "UpdateVolumeFile": {"path": b"f", "metadata": {"mode": {"value": 0}}},
    "MoveVolumeFile": {"source": b"f", "destination": b"g"},
    "RemoveVolumeFile": {"path": b"g"},
    "GetVolume": {},
    "UpdateVolume": {"reset_access_token": True},
    "DeleteVolume": {},
}
FILE_METHODS = [name for name in REQUESTS if "VolumeFileService" in METHODS[name].path]


@pytest.fixture(scope="module")
def api_key(fleet: Fleet) -> Iterator[str]:
    with fleet.temporary_tenant() as tenant:
        yield tenant.api_key


@pytest.fixture(scope="module")
def client(fleet: Fleet, api_key: str) -> Client:
    return Client(fleet.url, api_key)


@pytest.fixture(scope="module")
def rpc(fleet: Fleet, api_key: str) -> Rpc:
    return Rpc(fleet.url, api_key)


@pytest.fixture
def volume(client: Client) -> Iterator[Volume]:
    made = client.volumes.create("data")
    yield made
    with suppress(paddock.VolumeNotFoundError):
        made.delete()


def paths(volume: Volume) -> list[str]:
    return sorted(file.path for file in volume.list(depth=10))


def test_a_volume_from_create_to_delete(client: Client, rpc: Rpc, volume: Volume) -> None:
    with pytest.raises(paddock.AlreadyExistsError, match="'DATA' exists"):
        client.volumes.create("DATA")
    for name in ("", "a b", "a/b", "é", "x" * 129):
        with pytest.raises(paddock.InvalidArgumentError, match="letters, digits"):
            client.volumes.create(name)
    volume.write("f", "12345")
    seen = client.volumes.get("Data")
    assert (seen.id, seen.used_bytes, seen.file_count) == (volume.id, 5, 1)
    assert seen.access_token == volume.access_token

    others = [client.volumes.create(name) for name in ("Z", "a_1")]
    first = rpc("ListVolumes", page_size=2)
    second = rpc("ListVolumes", page_size=2, page_token=first.next_page_token)
    listed = [*first.volumes, *second.volumes]
    assert [each.name for each in listed] == ["a_1", "data", "Z"]
    assert not second.next_page_token and not any(each.access_token for each in listed)

    for each in (volume, *others):
        each.delete()
    again = client.volumes.create("data")
    assert paths(again) == []
    with pytest.raises(paddock.VolumeNotFoundError):
        volume.read_text("f")
    again.delete()


def test_files_and_their_metadata(volume: Volume) -> None:
    odd = "a b/'; DROP TABLE volumes; --\n\udcff"
    volume.write(odd, b"")
    volume.make_directory("own", mode=0o700, uid=7, gid=8)
    volume.write("own/new/f", "one", mode=0o640)
    replaced = volume.write("own/new/f", "two")
    assert (replaced.mode, replaced.uid, replaced.gid) == (0o640, 7, 8)
    moment = datetime(1969, 7, 20, 20, 17, 40, 5, timezone.utc)
    volume.set_metadata("own/new/f", uid=0, modify_time=moment)
    volume.make_link("latest", "own/new")
    volume.move("latest/f", "latest/deeper/g")

    file = volume.stat("own/new/deeper/g")
    assert (file.type, file.size, file.uid, file.gid) == ("regular", 3, 0, 8)
    assert file.modify_time == moment
    assert volume.read_text("latest/deeper/g") == "two"
    assert volume.stat("latest").link_target == "own/new"
    assert [each.path for each in volume.list("a b")] == [f"/{odd}"]
    volume.remove("own", recursive=True)
    volume.remove("own/new", missing_ok=True)
    assert paths(volume) == ["/a b", f"/{odd}", "/latest"]


def test_refusals_name_the_path_and_change_nothing(rpc: Rpc, volume: Volume) -> None:
    volume.write("d/f", "kept")
    cases: list[tuple[str, dict[str, Any], str]] = [
        ("ReadVolumeFile", {"path": b"no"}, "NOT_FOUND FILE_NOT_FOUND: cannot read /no: No such"),
        ("ReadVolumeFile", {"path": b"d"}, "FAILED_PRECONDITION: cannot read /d: Is a directory"),
        ("ListVolumeFiles", {"path": b"d/f"}, "cannot list /d/f: Not a directory"),
        ("StatVolumeFile", {"path": b"d/f/x"}, "NOT_FOUND FILE_NOT_FOUND: cannot find /d/f/x"),
        ("StatVolumeFile", {"path": b"../x"}, "INVALID_ARGUMENT: path leads out of the volume"),
        ("StatVolumeFile", {"path": b"a\0b"}, "INVALID_ARGUMENT: path"),
        ("StatVolumeFile", {"path": b"n" * 256}, "has over 255 bytes"),
        ("StatVolumeFile", {"path": b"n/" * 2048}, "1 to 4095 bytes"),
        ("RemoveVolumeFile", {"path": b"d"}, "cannot remove /d: Directory not empty"),
        ("RemoveVolumeFile", {"path": b"/", "recursive": True}, "root must stay"),
        ("MoveVolumeFile", {"source": b"d", "destination": b"d/e/d"}, "destination is inside it"),
        ("MoveVolumeFile", {"source": b"d/f", "destination": b"d"}, "put it at /d: Directory not"),
        ("MakeVolumeDirectory", {"path": b"d/f"}, "ALREADY_EXISTS"),
        ("MakeVolumeDirectory", {"path": b"x/y", "require_parent": True}, "FILE_NOT_FOUND"),
        ("MakeVolumeLink", {"path": b"d", "target": b"x"}, "Is a directory"),
        ("UpdateVolumeFile", {"path": b"d", "metadata": {"mode": {"value": 0o10000}}}, "7777"),
        ("WriteVolumeFile", {"target": {"path": b"d/f"}, "data": b"cut"}, "before its `last`"),
        ("WriteVolumeFile", {"target": {"path": b"d"}, "last": True}, "Is a directory"),
        ("WriteVolumeFile", {"target": {"path": b"d/f", "exclusive": True}, "last": True}, "EXIST"),
        ("WriteVolumeFile", {"last": True}, "must have a target"),
        ("UpdateVolume", {"size_limit_bytes": 1 << 63}, "volumes.max_size"),
    ]
    for method, fields, expected in cases:
        assert expected in rpc.refusal(method, volume=volume.id, **fields)
    assert "volume is required" in rpc.refusal("StatVolumeFile", path=b"/")
    assert paths(volume) == ["/d", "/d/f"]
    assert volume.read_text("d/f") == "kept"


def test_large_files_stream_and_the_limit_holds(client: Client, volume: Volume) -> None:
    data = random.Random(1).randbytes(9 * MIB + 1)
    client.volumes.update(volume.id, size_limit_bytes=16 * MIB)
    volume.write("large", data)
    assert volume.read_bytes("large") == data
    assert (
        b"".join(volume.stream("large", offset=MIB - 1, length=MIB + 2))
        == (data[MIB - 1 : 2 * MIB + 1])
    )
    assert b"".join(volume.stream("large", offset=len(data) + 1)) == b""
    with pytest.raises(paddock.VolumeFullError, match=f"limit of {16 * MIB} bytes"):
        volume.write("second", data)
    assert client.volumes.get(volume.id).used_bytes == len(data)


def test_a_repeated_call_is_done_once(rpc: Rpc, client: Client) -> None:
    made = rpc("CreateVolume", name="once", idempotency_key="create")
    assert rpc("CreateVolume", name="once", idempotency_key="create") == made
    assert "IDEMPOTENCY_KEY_REUSED" in rpc.refusal(
        "CreateVolume", name="twice", idempotency_key="create"
    )
    for name, fields in REQUESTS.items():
        if name == "WriteVolumeFile":
            fields = {**fields, "target": {**fields["target"], "idempotency_key": name}}
        elif "idempotency_key" in METHODS[name].descriptor.input_type.fields_by_name:
            fields = {**fields, "idempotency_key": name}
        else:
            continue
        assert rpc(name, volume="once", **fields) == rpc(name, volume="once", **fields), name
    assert "once" not in [each.name for each in client.volumes.list()]


def test_two_tenants_have_a_volume_data_and_neither_finds_the_others(
    fleet: Fleet, other_tenant: Tenant, rpc: Rpc, volume: Volume
) -> None:
    naming = {n for n, m in METHODS.items() if "volume" in m.descriptor.input_type.fields_by_name}
    assert naming == REQUESTS.keys()
    stranger = Rpc(fleet.url, other_tenant.api_key)
    theirs = Client(fleet.url, other_tenant.api_key).volumes.create("data")
    for each in (volume, theirs):
        each.write("f", each.id)

    for caller, own, foreign in ((rpc, volume, theirs), (stranger, theirs, volume)):
        expected = f"NOT_FOUND VOLUME_NOT_FOUND: volume '{foreign.id}' was not found"
        for name, fields in REQUESTS.items():
            assert caller.refusal(name, volume=foreign.id, **fields) == expected, name
        mounts = [{"volume": foreign.id, "path": "/data"}]
        assert caller.refusal("CreateSandbox", volume_mounts=mounts).startswith(
            "NOT_FOUND VOLUME_NOT_FOUND"
        )
        holder = Rpc(fleet.url, own.access_token)
        for name in FILE_METHODS:
            assert holder.refusal(name, volume=foreign.id, **REQUESTS[name]) == expected, name
        assert [each.id for each in caller("ListVolumes").volumes] == [own.id]

    for caller, own in ((rpc, volume), (stranger, theirs)):
        assert caller("ReadVolumeFile", volume="data", path=b"f").data == own.id.encode()
        # So that it was the id alone that the requests above were refused for.
        for name, fields in REQUESTS.items():
            caller(name, volume=own.id, **fields)


def test_a_token_opens_one_volumes_files_until_it_is_reset(
    fleet: Fleet, client: Client, volume: Volume
) -> None:
    sibling = client.volumes.create("sibling")
    holder = Rpc(fleet.url, volume.access_token)
    Client(fleet.url, volume.access_token).volumes.files("data").write("f", "by token")
    for name in FILE_METHODS:
        assert "VOLUME_NOT_FOUND" in holder.refusal(name, volume="sibling", **REQUESTS[name])
        holder(name, volume=volume.id, **REQUESTS[name])
    api = Api(fleet.url, volume.access_token)
    for name in ("GetVolume", "DeleteVolume", "ListVolumes", "CreateSandbox", "StatFile"):
        assert api.grpc_error(name, b"").code().name == "UNAUTHENTICATED", name
    assert api.call("StatVolumeFile", volume="data", path="Lw==").json["file"]["uid"] == 1000

    reset = client.volumes.update(volume.id, reset_access_token=True)
    for stale in (holder, Rpc(fleet.url, "pdv_" + "0" * 64)):
        assert stale.refusal("StatVolumeFile", volume="data", path=b"/").startswith("UNAUTH")
    assert Client(fleet.url, reset.access_token).volumes.files("data").exists("d")
    sibling.delete()


def test_a_read_only_key_gets_no_token(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    tenant.cli("volume", "create", "data")
    key = fleet.cli.json("key create", "--tenant", tenant.name, "--role", "read-only")["secret"]
    seen = Client(fleet.url, key).volumes.get("data")
    assert (seen.name, seen.access_token) == ("data", "")
    fleet.cli("tenant", "delete", tenant.name)


@pytest.mark.concurrent
def test_stalled_uploads_hold_up_no_other_tenant(fleet: Fleet, volume: Volume) -> None:
    go_on = Event()
    stalled: list[None] = []

    def stall() -> Iterator[bytes]:
        stalled.append(None)
        yield b"a"
        go_on.wait()
        yield b"b"

    tenant = fleet.new_tenant()
    other = Client(fleet.url, tenant.api_key).volumes.create("data")
    with ThreadPoolExecutor(60) as pool:
        uploads = [pool.submit(volume.write, f"f{n}", stall()) for n in range(60)]
        try:
            wait_until(lambda: len(stalled) == 60, "the uploads to start")
            other.write("f", "quick")
        finally:
            go_on.set()
    assert [each.result().size for each in uploads] == [2] * 60
    fleet.cli("tenant", "delete", tenant.name)


def test_nothing_is_stored_in_the_clear_and_nothing_outlasts_its_tenant(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    volume = Client(fleet.url, tenant.api_key).volumes.create(secrets.token_hex(16))
    markers = [secrets.token_hex(16) for _ in range(5)]
    folder, name, small, large, target = markers
    volume.write(f"{folder}/{name}", small)
    volume.write("large", large * 10_000)
    volume.make_link("link", target)
    with pytest.raises(paddock.PathNotFoundError):
        volume.read_bytes(name)
    key = storage_key(fleet, tenant.id)

    def packs() -> Iterator[bytes]:
        for path in stored_files(fleet):
            with suppress(FileNotFoundError):
                if path.name in keys:
                    yield path.read_bytes()

    def decrypted() -> Iterator[bytes]:
        return (
            data for pack in packs() for b in decrypted_blocks(pack, key) for data in unpacked(b)
        )

    keys = fleet.sql(f"SELECT key FROM packs WHERE tenant = '{tenant.id}'", name="store").split()
    assert found(decrypted(), markers) == {large}
    assert found((data for pack in packs() for data in unpacked(pack)), markers) == set()
    kept = [fleet.database("pg_dump", name="store"), fleet.log("snapshot-store")]
    kept += [fleet.log("api-gateway")]
    # A volume's own name is no secret, and shows that the search works.
    wanted = [*markers, volume.access_token, volume.name]
    assert found((text.encode() for text in kept), wanted) == {volume.name}

    fleet.cli("tenant", "delete", tenant.name)
    wait_until(lambda: not list(packs()), "the packs to go")
    wait_until(lambda: volume.id not in fleet.database("pg_dump", name="store"), "the rows to go")
    holder = Rpc(fleet.url, volume.access_token)
    assert holder.refusal("StatVolumeFile", volume=volume.id, path=b"/").startswith("UNAUTH")


@pytest.mark.full
def test_acknowledged_writes_outlive_the_store_and_damage_is_named() -> None:
    with Fleet("--pool-size=0") as fleet:
        fleet.up()
        client = Client(fleet.url, fleet.api_key, retry_for=120)
        volume = client.volumes.create("data")
        sizes = random.Random(1).choices([10, 20_000, 300_000, 5 * MIB], k=60)
        files = {f"f{n}": random.Random(n).randbytes(size) for n, size in enumerate(sizes)}
        with ThreadPoolExecutor(4) as pool:
            writes = [pool.submit(volume.write, *file, exclusive=True) for file in files.items()]
            for index in (5, 25):
                writes[index].result()
                fleet.restart("snapshot-store")
        assert [each.result().size for each in writes] == sizes
        assert all(volume.read_bytes(path) == data for path, data in files.items())
        assert not client.snapshots.verify().damage

        query = "SELECT key FROM packs WHERE tenant <> '' ORDER BY id DESC LIMIT 1"
        lost = fleet.sql(query, name="store")
        next(path for path in stored_files(fleet) if path.name == lost).unlink()
        result = fleet.cli("snapshot", "verify", check=False)
        assert result.returncode == 1
        assert f"Damaged: volume {volume.id}" in result.stdout and lost in result.stdout
        with pytest.raises(paddock.VolumeDamagedError, match=lost):
            for path in files:
                volume.read_bytes(path)
