"""Files, watches and signed URLs, through E2B's unchanged SDK."""

import asyncio
import gzip
import hashlib
import random
import time
from collections.abc import Iterator
from typing import Any

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FilesystemEvent,
    FilesystemEventType,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
    Sandbox,
)

from harness import wait_until
from harness.envd import envd_client, http_client

MIB = 2**20
OCTETS = {"Content-Type": "application/octet-stream"}


@pytest.fixture(scope="module")
def sandbox(sandbox_id: str) -> Sandbox:
    return Sandbox.connect(sandbox_id)


@pytest.mark.parametrize("options", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=str)
@pytest.mark.parametrize("size", [0, 300_000])
def test_write_and_read(sandbox: Sandbox, options: dict[str, Any], size: int) -> None:
    data = random.Random(size).randbytes(size)
    written = sandbox.files.write("new/a b+%é", data, **options)
    assert (written.name, written.path) == ("a b+%é", "/home/user/new/a b+%é")
    assert sandbox.files.read("~/new/a b+%é", format="bytes", gzip="gzip" in options) == data


def test_many_files_in_one_upload(sandbox: Sandbox) -> None:
    paths = [f"/tmp/many/{name}" for name in ('"quoted"', "back\\slash", "a;b=c", "日本", "x/y")]
    written = sandbox.files.write_files([{"path": path, "data": path} for path in paths])
    assert [info.path for info in written] == paths
    assert [sandbox.files.read(path) for path in paths] == paths
    with pytest.raises(InvalidArgumentException, match="more than one file"):
        sandbox.files.write_files([{"path": "twice", "data": "a"}, {"path": "twice", "data": "b"}])


def test_info_and_metadata(sandbox: Sandbox) -> None:
    written = sandbox.files.write("/tmp/info", "12345", user="root", metadata={"Author": "me"})
    info = sandbox.files.get_info("/tmp/info")
    assert written.metadata == info.metadata == {"author": "me"}
    assert (info.name, info.type, info.size) == ("info", FileType.FILE, 5)
    assert (info.mode, info.permissions, info.owner) == (0o644, "-rw-r--r--", "root")
    assert abs(info.modified_time.timestamp() - time.time()) < 600
    sandbox.files.write("/tmp/info", "")
    assert sandbox.files.get_info("/tmp/info").metadata is None


def test_directories_and_links(sandbox: Sandbox) -> None:
    files = sandbox.files
    assert files.make_dir("tree/b/c")
    assert not files.make_dir("tree/b/c")
    assert files.list("tree/b/c") == []
    sandbox.commands.run("cd tree; touch file; ln -s b link; ln -s nowhere broken")
    assert files.rename("tree/file", "tree/a/moved").path == "/home/user/tree/a/moved"
    assert [(entry.name, entry.type) for entry in files.list("tree", depth=2)] == [
        ("a", FileType.DIR),
        ("moved", FileType.FILE),
        ("b", FileType.DIR),
        ("c", FileType.DIR),
        ("broken", FileType.SYMLINK),
        ("link", FileType.SYMLINK),
    ]
    link = files.get_info("tree/link")
    assert (link.symlink_target, link.symlink_target_type) == ("/home/user/tree/b", FileType.DIR)
    files.remove("tree")
    files.remove("tree")
    assert not files.exists("tree")


def test_a_listing_of_many_batches(sandbox: Sandbox) -> None:
    sandbox.commands.run("mkdir /dev/shm/wide; cd /dev/shm/wide; seq -w 3000 | xargs touch")
    names = [entry.name for entry in sandbox.files.list("/dev/shm/wide")]
    assert names == [f"{number:04}" for number in range(1, 3001)]


def test_a_file_is_read_to_its_end_whatever_its_size_says(sandbox: Sandbox) -> None:
    assert len(sandbox.files.read("/proc/sys/kernel/random/boot_id")) == 37


def test_errors_raise_the_right_exceptions(sandbox: Sandbox) -> None:
    files = sandbox.files
    for use in (files.read, files.list, files.get_info, files.watch_dir):
        with pytest.raises(FileNotFoundException):
            use("absent")
        with pytest.raises(AuthenticationException):
            use("/tmp", user="stranger")
    with pytest.raises(FileNotFoundException):
        files.rename("absent", "elsewhere")
    for use_directory in (files.list, files.make_dir, files.watch_dir):
        with pytest.raises(InvalidArgumentException):
            use_directory("/etc/passwd")
    with pytest.raises(InvalidArgumentException):
        files.read("/etc")
    with pytest.raises(InvalidArgumentException):
        files.write("/etc", "text")


def test_a_full_disk(sandbox: Sandbox) -> None:
    sandbox.commands.run("mkdir /small; mount -t tmpfs -o size=64k none /small", user="root")
    with pytest.raises(NotEnoughSpaceException):
        sandbox.files.write("/small/file", bytes(MIB))


@pytest.mark.parametrize(
    ("headers", "body", "message"),
    [
        ({"Content-Type": "text/plain"}, b"x", "Content-Type must be"),
        ({"Content-Type": "multipart/form-data"}, b"x", "boundary"),
        ({"Content-Type": "multipart/form-data; boundary=b"}, b"--b--", "no part named"),
        (OCTETS | {"Content-Encoding": "br"}, b"x", "Content-Encoding must be"),
        (OCTETS | {"Content-Encoding": "gzip"}, b"plain text", "not valid gzip"),
        (OCTETS | {"Content-Encoding": "gzip"}, gzip.compress(b"x")[:10], "cut short"),
    ],
    ids=["type", "boundary", "no-file", "encoding", "no-gzip", "cut-gzip"],
)
def test_a_malformed_upload_writes_nothing(
    sandbox: Sandbox, headers: dict[str, str], body: bytes, message: str
) -> None:
    response = envd_client(sandbox).post("/files?path=malformed", headers=headers, content=body)
    assert response.status_code == 400
    assert message in response.json()["message"]
    assert not sandbox.files.exists("malformed")


def test_signed_urls(sandbox: Sandbox) -> None:
    anyone = http_client()
    upload = sandbox.upload_url("signed file", use_signature_expiration=600)
    assert anyone.post(upload, files={"file": ("/tmp/ignored", b"secret")}).status_code == 200
    download = sandbox.download_url("signed file")
    assert anyone.get(download).content == b"secret"

    invalid = {"code": 401, "message": "invalid signature"}
    assert anyone.get(upload).json() == invalid
    assert anyone.post(download, headers=OCTETS, content=b"x").json() == invalid
    assert anyone.get(download.replace("signed", "other")).json() == invalid
    assert anyone.get(download + "&username=root").json() == invalid
    assert anyone.get(download + "&signature_expiration=9999999999").json() == invalid
    assert anyone.get("/files?path=/etc/passwd").status_code == 401

    expired = sandbox.download_url("signed file", use_signature_expiration=-60)
    assert anyone.get(expired).json() == {"code": 401, "message": "signature is already expired"}


def test_a_polled_watch(sandbox: Sandbox) -> None:
    sandbox.files.make_dir("polled/below")
    watch = sandbox.files.watch_dir("polled", recursive=True)
    sandbox.commands.run("cd polled/below; echo >a; chmod 600 a; mv a b; rm b")
    seen: list[tuple[str, str]] = []

    def saw_removal() -> bool:
        seen.extend((event.type.name, event.name) for event in watch.get_new_events())
        return ("REMOVE", "below/b") in seen

    wait_until(saw_removal, "the last event")
    watch.stop()
    assert seen == [
        ("CREATE", "below/a"),
        ("WRITE", "below/a"),
        ("CHMOD", "below/a"),
        ("RENAME", "below/a"),
        ("CREATE", "below/b"),
        ("REMOVE", "below/b"),
    ]


def test_a_streamed_watch_in_the_async_sdk(sandbox_id: str) -> None:
    async def first_write() -> FilesystemEvent:
        files = (await AsyncSandbox.connect(sandbox_id)).files
        events: asyncio.Queue[FilesystemEvent] = asyncio.Queue()
        await files.make_dir("streamed")
        watch = await files.watch_dir("streamed", events.put_nowait, include_entry=True)
        await files.write("streamed/file", "text")
        while (event := await asyncio.wait_for(events.get(), 60)).type != FilesystemEventType.WRITE:
            pass
        await watch.stop()  # type: ignore[no-untyped-call]
        return event

    event = asyncio.run(first_write())
    assert event.name == "file"
    assert event.entry and event.entry.path == "/home/user/streamed/file"


# The most that the sockets and services between a client and a guest may hold.
IN_FLIGHT = 24 * MIB


@pytest.mark.parametrize("mebibytes", [40, pytest.param(2048, marks=pytest.mark.full)])
@pytest.mark.timeout(3600)
def test_a_large_file_streams_both_ways(sandbox: Sandbox, mebibytes: int) -> None:
    sent, received = hashlib.sha256(), hashlib.sha256()

    def chunks() -> Iterator[bytes]:
        source = random.Random(1)
        for _ in range(mebibytes):
            sent.update(chunk := source.randbytes(MIB))
            yield chunk
        assert sandbox.files.get_info("large").size > mebibytes * MIB - IN_FLIGHT

    sandbox.files.write("large", chunks())
    with sandbox.files.read("large", format="stream") as reader:
        for chunk in reader:
            received.update(chunk)
    assert received.digest() == sent.digest()
    sandbox.files.remove("large")


def test_a_stalled_download_holds_the_guest_back(sandbox: Sandbox) -> None:
    def read_by_agent() -> int:
        return int(sandbox.files.read("/proc/1/io").split()[1])

    def has_stopped() -> bool:
        earlier = read_by_agent()
        time.sleep(1)
        return read_by_agent() - earlier < 2**15

    sandbox.commands.run("truncate -s 8G sparse")
    before = read_by_agent()
    with sandbox.files.read("sparse", format="stream") as reader:
        next(reader)
        wait_until(has_stopped, "the guest to stop reading")
        assert MIB // 16 < read_by_agent() - before < IN_FLIGHT
