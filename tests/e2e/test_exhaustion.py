"""A workload that uses up its guest harms neither the agent nor a neighbour."""

from collections.abc import Iterator

import pytest

import paddock
from harness import Fleet, wait_until
from harness.output import read_until
from paddock import Sandbox

MIB = 1024 * 1024


@pytest.fixture
def greedy(fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create() as created:
        yield created


def assert_answers(*sandboxes: Sandbox) -> None:
    for sandbox in sandboxes:
        sandbox.files.write("/dev/shm/probe", "alive")
        assert sandbox.run(["cat", "/dev/shm/probe"]).stdout == "alive"


def test_memory(greedy: Sandbox, sandbox: Sandbox) -> None:
    with greedy.start(["sleep", "7000"]) as bystander:
        hog = greedy.start(["tail", "/dev/zero"])
        assert_answers(sandbox)
        status = hog.wait().status
        assert (status.out_of_memory, status.code) == (True, 137)
        assert_answers(greedy, sandbox)
        assert [each.pid for each in greedy.processes()] == [bystander.pid]


@pytest.mark.full
def test_memory_that_no_process_holds(greedy: Sandbox, sandbox: Sandbox) -> None:
    script = "for place in /dev/shm /run/paddock /dev; do cat /dev/zero >$place/hoard; done"
    assert greedy.run(script, user="root").exit_code != 0
    assert_answers(sandbox)
    for place in ("/dev/shm", "/run/paddock", "/dev"):
        greedy.files.remove(f"{place}/hoard", missing_ok=True)
    assert_answers(greedy)


def test_pids(greedy: Sandbox, sandbox: Sandbox) -> None:
    bomb = greedy.start(["perl", "-e", "if (!fork) { fork while 1 } sleep"], user="root")
    wait_until(lambda: tasks_in(greedy) > 300, "the forks to spread")
    assert_answers(sandbox)
    assert greedy.files.stat("/etc/passwd").size > 0
    bomb.kill()
    assert_answers(greedy)
    assert greedy.run(["pgrep", "--runstates", "RSD", "perl"]).exit_code == 1


def tasks_in(sandbox: Sandbox) -> int:
    return int(sandbox.files.read_text("/proc/loadavg").split()[3].partition("/")[2])


def test_disk(greedy: Sandbox, sandbox: Sandbox) -> None:
    # Most of it is only reserved, so that the test does not write 10 GiB.
    reserve = "fallocate -l $(( $(stat -f -c '%a * %S' /) - 16777216 )) /reserved"
    result = greedy.run(f"{reserve} && cat /dev/zero >/filler", user="root")
    assert "No space left on device" in result.stderr
    with pytest.raises(paddock.DiskFullError):
        greedy.files.write("more", bytes(64 * MIB))
    assert_answers(greedy, sandbox)
    sandbox.files.write("room", bytes(MIB))
    greedy.files.remove("/reserved")
    assert greedy.files.write("more", bytes(MIB)).size == MIB


def test_processor(greedy: Sandbox, sandbox: Sandbox) -> None:
    script = "for _ in $(seq 16); do (while :; do :; done) & done; echo spinning; wait"
    with greedy.start(["nice", "-n", "-20", "sh", "-c", script], user="root") as spinner:
        read_until(spinner, b"spinning")
        assert_answers(greedy, sandbox)
    assert greedy.processes() == []


def test_output_that_nobody_reads(greedy: Sandbox, sandbox: Sandbox) -> None:
    flood = greedy.start("yes | tee /dev/console", user="root", detach=True)
    with greedy.attach(flood.pid) as reader:
        read_until(reader, b"y\n")
    assert_answers(greedy, sandbox)
    flood.kill()
    assert 0 < len(flood.wait().stdout_bytes) <= MIB
