"""Pause, resume, fork and rollback, through the Python SDK."""

import contextlib
import os
import secrets
import time
from collections.abc import Iterator
from datetime import timedelta

import pytest

import paddock
from harness import Fleet
from harness.output import output_of, read_until
from paddock import Client, Process, Sandbox, SandboxState, SnapshotKind

DAY = 24 * 60 * 60
MIB = 1024 * 1024


@pytest.fixture
def own(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(ephemeral=True) as created:
        yield created


def start_counter(sandbox: Sandbox) -> Process:
    """A process whose only state is a number in its memory."""
    script = 'while read -r _; do count=$((count + 1)); echo "<$count>"; done'
    return sandbox.start(script, open_stdin=True, tag="counter", detach=True)


def count(sandbox: Sandbox) -> int:
    with sandbox.attach("counter", offset=None) as counter:
        counter.write("\n")
        return int(read_until(counter, b">").strip(b"<>\n"))


def make_cold(sandbox: Sandbox) -> None:
    """So that a resume has nothing but the store to go by."""
    with Client() as client:
        for host in client.hosts.list():
            client.hosts.clear_cache(host.id)
    assert sandbox.info().state is SandboxState.PAUSED


def test_ten_rounds_of_unsynced_changes_are_all_there(own: Sandbox) -> None:
    start_counter(own)
    for round_ in range(1, 11):
        output_of(
            own,
            f"echo {round_} >kept-{round_}; echo {round_} >>edited; touch doomed-{round_};"
            f"rm -f doomed-{round_ - 1}",
        )
        assert count(own) == round_
        assert own.pause().state is SandboxState.PAUSED
        if round_ % 4 == 0:
            make_cold(own)
        assert own.resume().generation == round_ + 1
    numbers = [str(number) for number in range(1, 11)]
    assert count(own) == 11
    output_of(own, "sync; echo 3 >/proc/sys/vm/drop_caches", user="root")
    assert output_of(own, "cat edited").split() == numbers
    assert output_of(own, "for n in $(seq 10); do cat kept-$n; done").split() == numbers
    assert output_of(own, "echo doomed-*") == "doomed-10"


def test_a_day_later_the_clock_is_right_and_tls_works(own: Sandbox) -> None:
    output_of(
        own,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
        "-keyout key.pem -out cert.pem",
    )
    serve = "exec openssl s_server -www -accept 127.0.0.1:8443 -key key.pem -cert cert.pem"
    server = own.start(serve)
    read_until(server, b"ACCEPT")
    server.detach()
    fetch = "curl -sS --cacert cert.pem https://localhost:8443"
    output_of(own, f"date -s @{int(time.time()) - DAY}", user="root")
    assert "not yet valid" in own.run(fetch).stderr

    own.pause()
    own.resume()
    before = time.time()
    guest_time = float(own.run(["date", "+%s.%N"], check=True).stdout)
    assert before - 0.1 < guest_time < time.time() + 0.1
    assert "s_server" in output_of(own, fetch)


@pytest.mark.parametrize("number", [4, pytest.param(20, marks=pytest.mark.full)])
def test_forks_differ_in_all_but_their_past(own: Sandbox, number: int) -> None:
    start_counter(own)
    assert count(own) == 1
    draw = ["head", "-c", "16", "/dev/urandom"]
    with contextlib.ExitStack() as stack, Client() as client:
        children = [stack.enter_context(child) for child in own.fork(number, labels={"a": "b"})]
        family = [*children, own]
        assert len({each.run(draw).stdout_bytes for each in family}) == number + 1
        assert len({each.access_token for each in family}) == number + 1
        for each in family:
            assert count(each) == 2
            assert output_of(each, "echo $PADDOCK_SANDBOX_ID | tee -a seen") == each.id
        assert [each.files.read_text("seen").strip() for each in family] == [e.id for e in family]
        listed = list(client.sandboxes.list(parent_sandbox_id=own.id, labels={"a": "b"}))
        assert {info.id for info in listed} == {child.id for child in children}
        assert {info.parent_snapshot_id for info in listed} == {own.snapshots()[0].id}


def test_connecting_never_moves_the_deadline_earlier(own: Sandbox) -> None:
    deadline = own.set_timeout(timedelta(hours=1)).expire_time
    Sandbox.connect(own.id)
    Sandbox.connect(own.id, min_timeout=300, resume=True)
    assert deadline and own.info().expire_time == deadline


@pytest.mark.parametrize("generations", [5, pytest.param(50, marks=pytest.mark.full)])
@pytest.mark.timeout(3600)
def test_a_chain_of_forks_keeps_every_generation(fleet: Fleet, generations: int) -> None:
    """Each ancestor is purged, so the last child has only what it needs of them."""
    living = Sandbox.create(ephemeral=True)
    try:
        start_counter(living)
        for generation in range(1, generations + 1):
            assert count(living) == generation
            living.files.write(f"chain/{generation}", secrets.token_bytes(64 * 1024))
            output_of(living, f"sha256sum chain/{generation} >>sums; sync")
            parent, [living] = living, living.fork()
            parent.delete(purge=True)
        living.pause()
        make_cold(living)
        living.resume()
        assert count(living) == generations + 1
        output_of(living, "echo 3 >/proc/sys/vm/drop_caches", user="root")
        assert output_of(living, "sha256sum --check sums").count("OK") == generations
    finally:
        living.delete(purge=True)


def test_streams_go_on_through_a_snapshot(own: Sandbox) -> None:
    data = os.urandom(2 * MIB)

    def upload() -> Iterator[bytes]:
        yield data[:MIB]
        own.snapshot()
        yield data[MIB:]

    folder = own.files.make_directory("watched").path
    with Client(retry_for=0) as client:  # so that a broken stream cannot pass unseen
        strict = Sandbox(own.id, client=client)
        with strict.files.watch(folder) as changes, strict.start("cat", open_stdin=True) as echo:
            echo.write("before\n")
            read_until(echo, b"before\n")
            strict.files.write("watched/file", upload())
            echo.write("after\n")
            assert read_until(echo, b"\n") == b"after\n"
            assert next(changes).path == "file"
        assert strict.files.read_bytes("watched/file") == data


def test_a_paused_sandbox_ends_its_streams_and_keeps_its_processes(own: Sandbox) -> None:
    process = own.start("echo one; read _; echo two", open_stdin=True)
    read_until(process, b"one\n")
    own.pause()
    with pytest.raises(paddock.SandboxNotRunningError):
        process.wait()
    with pytest.raises(paddock.SandboxNotRunningError, match="paused"):
        own.run("true")
    Sandbox.connect(own.id, resume=True)
    process.write("\n")
    assert process.wait().stdout == "two\n"


@pytest.mark.full
def test_a_disk_only_pause_resumes_larger(own: Sandbox) -> None:
    start_counter(own)
    output_of(own, "echo unsynced >note")
    assert own.pause(disk_only=True).paused_disk_only
    with pytest.raises(paddock.InvalidArgumentError, match="disk"):
        own.resume(disk_mib=4096)
    make_cold(own)
    vcpus = min(2, os.cpu_count() or 1)
    own.resume(vcpus=vcpus, memory_mib=768, disk_mib=12288)
    assert own.files.read_text("note") == "unsynced\n"
    assert own.processes() == []
    script = "nproc; awk '/MemTotal/ {print $2}' /proc/meminfo; df --output=size -m / | tail -1"
    seen_vcpus, memory_kib, disk_mib = map(int, output_of(own, script).split())
    assert (seen_vcpus, memory_kib > 512 * 1024, disk_mib > 11 * 1024) == (vcpus, True, True)


@pytest.mark.full
def test_a_pause_with_memory_has_every_file_on_its_disk_too(own: Sandbox) -> None:
    own.files.write("note", "unsynced")
    own.pause()
    own.resume(disk_only=True)
    assert own.files.read_text("note") == "unsynced"


def test_a_named_snapshot_is_a_template_that_outlives_its_sandbox(fleet: Fleet) -> None:
    name = f"ready-{secrets.token_hex(4)}"
    with Client() as client, Sandbox.create(env={"WORD": "kept"}, ephemeral=True) as source:
        start_counter(source)
        assert count(source) == 1
        saved = source.snapshot(name)
        with pytest.raises(paddock.AlreadyExistsError, match=name):
            source.snapshot(name)
        source.delete(purge=True)
        assert client.snapshots.get(name) == saved
        assert (saved.kind, saved.sandbox_id) == (SnapshotKind.MANUAL, source.id)
        with pytest.raises(paddock.InvalidArgumentError):
            Sandbox.create(name, memory_mib=1024)
        with Sandbox.create(name, ephemeral=True) as copy:
            client.snapshots.delete(saved)
            assert (count(copy), output_of(copy, "echo $WORD")) == (2, "kept")
            assert copy.info().parent_snapshot_id == saved.id
        with pytest.raises(paddock.SnapshotNotFoundError):
            client.snapshots.get(name)


def test_a_rollback_can_be_undone(own: Sandbox) -> None:
    start_counter(own)
    own.files.write("state", "early")
    early = own.snapshot()
    own.files.write("state", "late")
    assert count(own) == 1
    with pytest.raises(paddock.SnapshotNotFoundError):
        own.rollback(timedelta(days=1))
    done = own.rollback(early.create_time)
    assert (done.snapshot_id, own.files.read_text("state"), count(own)) == (early.id, "early", 1)
    own.rollback(done.undo_snapshot_id)
    assert (own.files.read_text("state"), count(own)) == ("late", 2)


def test_lifecycle_settings_are_kept(fleet: Fleet) -> None:
    tier = paddock.Tier(timedelta(minutes=5), timedelta(hours=2))
    retention = paddock.Retention((tier,), max_bytes=1024 * MIB)
    with Sandbox.create(
        on_timeout="delete", idle_timeout=600, wake_on_access=True, retention=retention
    ) as sandbox:
        info = sandbox.info()
    assert (info.on_timeout, info.idle_timeout) == ("delete", timedelta(minutes=10))
    assert (info.wake_on_access, info.ephemeral, info.retention) == (True, False, retention)


@pytest.mark.full
def test_the_store_is_administered(fleet: Fleet, own: Sandbox) -> None:
    tenant = fleet.new_tenant()
    with Client() as operator:
        saved = own.snapshot()
        assert saved in operator.snapshots.list(kinds=["manual"])
        assert operator.tenants.update(tenant.name, purge_on_delete=True).purge_on_delete
        assert operator.tenants.update(tenant.name).purge_on_delete
        assert operator.keys.rotate_master().master_key_id
        assert operator.snapshots.collect().kept_bytes >= saved.stored_bytes > 0
        report = operator.snapshots.verify()
        assert report.snapshot_count > 0 and report.byte_count > 0
        assert saved.id not in [damage.snapshot_id for damage in report.damage]
