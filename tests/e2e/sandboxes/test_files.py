"""Files and watches, through the Python SDK."""

import hashlib
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import paddock
from harness import Fleet, Process
from harness.flavours import in_both_flavours
from harness.output import output_of
from paddock import Client, FileEvent, FileEventType, FileType, Sandbox, Stream

pytestmark = in_both_flavours(pytest.mark.full)

MIB = 1024 * 1024


def test_a_file_makes_the_round_trip(sandbox: Sandbox) -> None:
    written = sandbox.files.write("new/folder/note.txt", "héllo\r\n", attributes={"kind": "note"})
    assert (written.path, written.name) == ("/home/user/new/folder/note.txt", "note.txt")
    assert (written.type, written.size, written.mode) == (FileType.REGULAR, 8, 0o644)
    assert sandbox.files.stat("~/new/folder/note.txt").attributes == {"kind": "note"}
    assert sandbox.files.read_text(written.path) == "héllo\r\n"
    assert output_of(sandbox, "stat -c %U new new/folder new/folder/*").split() == ["user"] * 3
    assert abs(written.modify_time.timestamp() - time.time()) < 120


@pytest.mark.parametrize(
    "name", ["a b", "-rf", "line\nbreak", "$(x);'\"", "日本語", "\udcff\udcfe"]
)
def test_any_name_works(sandbox: Sandbox, name: str) -> None:
    sandbox.files.write(f"names/{name}", b"")
    assert [file.name for file in sandbox.files.list("names")] == [name]
    assert sandbox.files.read_bytes(f"names/{name}") == b""
    sandbox.files.remove(f"names/{name}")


def test_upload_keeps_the_mode_and_download_is_all_or_nothing(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\necho ran\n")
    script.chmod(0o755)
    sandbox.files.upload(script, "script")
    assert output_of(sandbox, "./script") == "ran"
    assert sandbox.files.write("script", "changed").mode == 0o755
    sandbox.files.download("script", script)
    with pytest.raises(paddock.PathNotFoundError, match="missing"):
        sandbox.files.download("missing", script)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("script", "changed")]


@pytest.mark.parametrize(
    ("offset", "length", "expected"),
    [(3, None, b"3456789"), (3, 4, b"3456"), (8, 100, b"89"), (2, 0, b""), (10, None, b"")],
)
def test_a_part_is_read(sandbox: Sandbox, offset: int, length: int | None, expected: bytes) -> None:
    sandbox.files.write("digits", "0123456789")
    with sandbox.files.stream("digits", offset=offset, length=length) as pieces:
        assert b"".join(pieces) == expected


def test_a_file_that_claims_no_size_is_read_to_its_end(sandbox: Sandbox) -> None:
    assert sandbox.files.read_text("/proc/version").startswith("Linux version")


def test_a_broken_upload_leaves_what_was_there(sandbox: Sandbox) -> None:
    def source() -> Iterator[bytes]:
        yield b"x" * MIB
        raise OSError("the source broke")

    sandbox.files.write("broken/file", "old")
    with pytest.raises(OSError, match="the source broke"):
        sandbox.files.write("broken/file", source())
    assert sandbox.files.read_text("broken/file") == "old"
    assert [file.name for file in sandbox.files.list("broken")] == ["file"]


def test_a_tree_is_listed_moved_and_removed(sandbox: Sandbox) -> None:
    sandbox.files.make_directory("/tmp/tree/b/deep")
    output_of(sandbox, "cd /tmp/tree && touch a b/deep/c && ln -s .. b/up && ln -s gone z")
    listed = [(file.path, file.type) for file in sandbox.files.list("/tmp/tree", depth=2)]
    assert listed == [
        ("/tmp/tree/a", FileType.REGULAR),
        ("/tmp/tree/b", FileType.DIRECTORY),
        ("/tmp/tree/b/deep", FileType.DIRECTORY),
        ("/tmp/tree/b/up", FileType.DIRECTORY),
        ("/tmp/tree/z", FileType.BROKEN_LINK),
    ]
    assert len(list(sandbox.files.list("/tmp/tree", depth=50))) == 6
    assert sandbox.files.move("/tmp/tree/b", "/tmp/tree/x/y").path == "/tmp/tree/x/y"
    with pytest.raises(paddock.FailedPreconditionError):
        sandbox.files.remove("/tmp/tree/x/y")
    sandbox.files.remove("/tmp/tree/x/y", recursive=True)
    sandbox.files.remove("/tmp/tree/x/y", missing_ok=True)
    assert [file.name for file in sandbox.files.list("/tmp/tree", depth=9)] == ["a", "x", "z"]


def test_a_listing_may_be_larger_than_a_batch(sandbox: Sandbox) -> None:
    output_of(sandbox, "mkdir /dev/shm/many && cd /dev/shm/many && seq -w 3000 | xargs touch")
    names = [file.name for file in sandbox.files.list("/dev/shm/many")]
    assert names == [f"{number:04}" for number in range(1, 3001)]


def test_bad_paths_are_refused_and_block_nothing(sandbox: Sandbox) -> None:
    with pytest.raises(paddock.InvalidArgumentError, match="directory"):
        sandbox.files.read_bytes("/etc")
    with pytest.raises(paddock.InvalidArgumentError, match="directory"):
        sandbox.files.write("/etc", "x")
    with pytest.raises(paddock.InvalidArgumentError):
        sandbox.files.stat("/etc/passwd\0x")
    with pytest.raises(paddock.InvalidArgumentError):
        sandbox.files.stat("x" * 5000)
    with pytest.raises(paddock.PathNotFoundError):
        sandbox.files.watch("missing")
    with pytest.raises(paddock.UserNotFoundError):
        sandbox.files.write("x", "x", user="no-such-user")
    with sandbox.files.stream("/dev/zero") as endless:
        assert not next(endless).strip(b"\0")
        assert sandbox.files.exists("/etc/passwd")


def await_change(changes: Stream[FileEvent], kind: FileEventType, path: str) -> FileEvent:
    return next(change for change in changes if (change.type, change.path) == (kind, path))


def test_a_watch_follows_new_directories(sandbox: Sandbox) -> None:
    sandbox.files.make_directory("watched")
    with sandbox.files.watch("watched", recursive=True, describe_files=True) as changes:
        output_of(sandbox, "mkdir -p watched/a/b && touch watched/a/b/file")
        created = await_change(changes, FileEventType.CREATED, "a/b/file")
        assert created.file and created.file.path == "/home/user/watched/a/b/file"
        output_of(sandbox, "cd watched/a/b; echo x >file; chmod 600 file; mv file new; rm new")
        await_change(changes, FileEventType.WRITTEN, "a/b/file")
        await_change(changes, FileEventType.ATTRIBUTES_CHANGED, "a/b/file")
        await_change(changes, FileEventType.MOVED, "a/b/file")
        await_change(changes, FileEventType.CREATED, "a/b/new")
        await_change(changes, FileEventType.REMOVED, "a/b/new")


class Growth:
    """The most that the services' resident memory has grown, over the calls of `sample`."""

    def __init__(self, services: list[Process]) -> None:
        self._start = {service: self._resident_mib(service) for service in services}
        self.mib = {service.name: 0.0 for service in services}

    @staticmethod
    def _resident_mib(service: Process) -> float:
        return int(service.status()["RssAnon"].split()[0]) / 1024

    def sample(self) -> None:
        for service, start in self._start.items():
            grown = self._resident_mib(service) - start
            self.mib[service.name] = max(self.mib[service.name], grown)


def move_both_ways(sandbox: Sandbox, mebibytes: int, sample: Callable[[], None]) -> None:
    sent, received = hashlib.sha256(), hashlib.sha256()

    def source() -> Iterator[bytes]:
        generator = random.Random(mebibytes)
        for _ in range(mebibytes):
            sent.update(piece := generator.randbytes(MIB))
            sample()
            yield piece

    assert sandbox.files.write("large", source()).size == mebibytes * MIB
    with sandbox.files.stream("large") as pieces:
        for count, piece in enumerate(pieces):
            received.update(piece)
            if count < mebibytes // 4:  # a slow reader, behind which an unbounded queue would fill
                time.sleep(0.1)
            sample()
    assert received.digest() == sent.digest()
    sandbox.files.remove("large")


def test_a_file_larger_than_any_buffer_moves_both_ways(sandbox: Sandbox) -> None:
    move_both_ways(sandbox, 16, lambda: None)


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_two_gigabytes_move_in_little_memory(monkeypatch: pytest.MonkeyPatch) -> None:
    # A fleet of its own, because AddressSanitizer holds 256 MiB of freed memory by default.
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0:thread_local_quarantine_size_kb=0")
    with Fleet("--pool-size=0") as fleet:
        fleet.up()
        with (
            Client(fleet.url, fleet.api_key) as client,
            Sandbox.create(ephemeral=True, client=client) as sandbox,
        ):
            growth = Growth(fleet.processes("paddock-"))
            move_both_ways(sandbox, 2048, growth.sample)
    assert {"paddock-api-gateway", "paddock-host-worker", "paddock-pager"} <= growth.mib.keys()
    assert max(growth.mib.values()) < 16, growth.mib
