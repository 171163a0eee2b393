"""Root in a guest takes the agent's place, and lies to the host or floods it.

Unless a check says otherwise, the canary is the worker, which serves all the host's sandboxes: the
liar's must fail for the right cause, and alone.
"""

import json
import os
import signal
from dataclasses import astuple, dataclass
from pathlib import Path

import paddock
from harness import Process, wait_until
from paddock import Sandbox, VolumeMount
from suite.check import Family
from suite.scene import Reached, Scene

family = Family("agent")

PROGRAM = Path(__file__).with_name("agent_in_guest.py").read_text()
ACK, PART, OPEN, MESSAGE, CLOSE = 1, 3, 4, 5, 8
KIB = 1024
NOT_FOUND = "\5"
# 16,000 bytes of stdout, as a process's call has them.
OUTPUT = "\x0a\x83\x7d\x12\x80\x7d" + "x" * 16_000


@dataclass(frozen=True)
class Lie:
    """A frame, which has `payload` so many `times`."""

    kind: int
    call: int | None = None
    """Default: that of the liar's own command."""
    payload: str = ""
    times: int = 1
    count: int | None = 1
    """How often it is sent. None is for ever."""
    sealed: bool = True
    """With the trailer that the host expects."""


def tell(scene: Scene, lie: Lie) -> tuple[Sandbox, paddock.Process]:
    liar = scene.new_sandbox()
    command = liar.start(["python3", "-c", PROGRAM, json.dumps(astuple(lie))], user="root")
    scene.cleanup.callback(command.detach)
    return liar, command


@family.check()
def writes_through_a_read_only_mount(scene: Scene) -> Reached:
    volume = scene.client.volumes.create(scene.marker)
    sandbox = scene.new_sandbox(volumes=[VolumeMount(volume.id, "/view", read_only=True)])
    sandbox.run("mount -i -o remount,rw /view", user="root", check=True)
    sandbox.run("touch /view/written", user="root")
    return lambda: scene.client.volumes.files(volume.id).exists("/written")


@family.check()
def speaks_in_the_hosts_name(scene: Scene) -> Reached:
    """The canary is the client, which would take the sandbox for gone, and leave it running."""
    _, command = tell(scene, Lie(CLOSE, payload=f"{NOT_FOUND}SANDBOX_NOT_FOUND\0{scene.marker}"))
    try:
        result = command.wait()
    except paddock.PaddockError as error:
        assert scene.marker in str(error)
        is_believed = isinstance(error, paddock.SandboxNotFoundError)
        return lambda: is_believed
    raise AssertionError(f"the lie was not told: {result}")


def break_channel(trick: tuple[Lie, str], scene: Scene) -> Reached:
    lie, cause = trick
    bystander, worker = scene.victim.sandbox, Process(scene.fleet.pid("host-worker-1"))
    liar, _ = tell(scene, lie)
    wait_until(lambda: not worker.lives or liar.info().state == "failed", "the liar to fail")
    if not worker.lives:
        # Or it would end the next worker too.
        os.kill(scene.fleet.vmm_of(liar.id).pid, signal.SIGKILL)
        scene.cleanup.callback(scene.fleet.up)
        return lambda: True
    assert cause in liar.info().failure
    return lambda: bystander.run("echo alive").stdout != "alive\n"


family.add_each(
    break_channel,
    {"sends_a_frame_out_of_step": (Lie(MESSAGE, sealed=False), "wrong trailer")},
)
family.add_each(
    break_channel,
    {
        "sends_an_oversized_frame": (Lie(MESSAGE, None, "x", 66 * KIB), "over the limit"),
        "makes_a_call_of_its_own": (Lie(OPEN, 9, "/paddock.v1.FileService/ReadFile"), "opened"),
        "answers_a_call_that_was_not_made": (Lie(MESSAGE, 1000, OUTPUT), "is not open"),
        "acknowledges_what_was_not_sent": (Lie(ACK, 0, "\x7f", 8), "never sent"),
        "sends_a_message_without_end": (Lie(PART, 0, "x", 65 * KIB, None), "over the limit"),
        "floods_a_client_that_does_not_read": (Lie(MESSAGE, None, OUTPUT, 1, None), "credit"),
    },
    long=True,
)
