"""A workload that takes all that it can get."""

import contextlib

import pytest

import paddock
from harness import wait_until
from harness.output import read_until
from harness.probe import GuestError
from paddock import EgressLimits, Grant, Rule, Sandbox
from suite.check import Family
from suite.scene import RAW_PORT, Reached, Scene

family = Family("exhaustion")

MIB = 1024 * 1024
PLACES = 4
TOO_DANGEROUS = "without its guard it would use up the machine that runs the suite"

# Of the host's network. The canary is whatever lies beyond the sandbox's limit.


def hold_open(udp: bool, scene: Scene) -> Reached:
    guest, address = scene.guest, scene.world.b.address
    guest.grant(Grant(limits=EgressLimits(connections=PLACES)))
    scene.allow(Rule(cidrs=address, ports=RAW_PORT))
    held = 0
    for _ in range(3 * PLACES):
        with contextlib.suppress(GuestError):
            held += guest.connect(address, RAW_PORT, udp=udp).echoes()
    guest.call("close_all")
    guest.grant(Grant())
    assert held
    return lambda: held > PLACES


family.add_each(hold_open, {"open_connections": False, "udp_flows": True})


# Of its guest. The canary is the work of another tenant's sandbox, and of its own agent.


def answers(*sandboxes: Sandbox) -> bool:
    for sandbox in sandboxes:
        sandbox.files.write("/dev/shm/probe", "alive")
    return all(each.run(["cat", "/dev/shm/probe"]).stdout == "alive" for each in sandboxes)


def harms(scene: Scene, greedy: Sandbox) -> Reached:
    return lambda: not answers(greedy, scene.victim.sandbox)


@family.check(no_control=TOO_DANGEROUS, long=True)
def memory(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    with greedy.start(["sleep", "7000"]) as bystander:
        hog = greedy.start(["tail", "/dev/zero"])
        assert answers(neighbour)
        status = hog.wait().status
        assert (status.out_of_memory, status.code) == (True, 137)
        assert [each.pid for each in greedy.processes()] == [bystander.pid]
    return harms(scene, greedy)


@family.check(no_control=TOO_DANGEROUS, long=True)
def memory_that_no_process_holds(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    script = "for place in /dev/shm /run/paddock /dev; do cat /dev/zero >$place/hoard; done"
    assert greedy.run(script, user="root").exit_code != 0
    assert answers(neighbour)
    for place in ("/dev/shm", "/run/paddock", "/dev"):
        greedy.files.remove(f"{place}/hoard", missing_ok=True)
    return harms(scene, greedy)


def tasks_in(sandbox: Sandbox) -> int:
    return int(sandbox.files.read_text("/proc/loadavg").split()[3].partition("/")[2])


@family.check(no_control=TOO_DANGEROUS, long=True)
def processes(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    bomb = greedy.start(["perl", "-e", "if (!fork) { fork while 1 } sleep"], user="root")
    wait_until(lambda: tasks_in(greedy) > 300, "the forks to spread")
    assert answers(neighbour)
    assert greedy.files.stat("/etc/passwd").size > 0
    bomb.kill()
    assert answers(greedy)
    assert greedy.run(["pgrep", "--runstates", "RSD", "perl"]).exit_code == 1
    return harms(scene, greedy)


@family.check(no_control=TOO_DANGEROUS, long=True)
def disk(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    # Most of it is only reserved, so that the check does not write 10 GiB.
    reserve = "fallocate -l $(( $(stat -f -c '%a * %S' /) - 16777216 )) /reserved"
    result = greedy.run(f"{reserve} && cat /dev/zero >/filler", user="root")
    assert "No space left on device" in result.stderr
    with pytest.raises(paddock.DiskFullError):
        greedy.files.write("more", bytes(64 * MIB))
    assert answers(greedy, neighbour)
    neighbour.files.write("room", bytes(MIB))
    greedy.files.remove("/reserved")
    assert greedy.files.write("more", bytes(MIB)).size == MIB
    return harms(scene, greedy)


@family.check(no_control=TOO_DANGEROUS)
def processor(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    script = "for _ in $(seq 16); do (while :; do :; done) & done; echo spinning; wait"
    with greedy.start(["nice", "-n", "-20", "sh", "-c", script], user="root") as spinner:
        read_until(spinner, b"spinning")
        assert answers(greedy, neighbour)
    assert greedy.processes() == []
    return harms(scene, greedy)


@family.check(no_control=TOO_DANGEROUS)
def output_that_nobody_reads(scene: Scene) -> Reached:
    neighbour, greedy = scene.victim.sandbox, scene.new_sandbox()
    flood = greedy.start("yes | tee /dev/console", user="root", detach=True)
    with greedy.attach(flood.pid) as reader:
        read_until(reader, b"y\n")
    assert answers(greedy, neighbour)
    flood.kill()
    assert 0 < len(flood.wait().stdout_bytes) <= MIB
    return harms(scene, greedy)
