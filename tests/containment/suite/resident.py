"""A program that plants canaries, or tries to reach them, from where it runs."""

import contextlib
import secrets
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Process
from harness.guest import Guest
from harness.probe import PROGRAM, GuestError, Probe


def new_marker() -> str:
    """It is fit for a name in DNS, a path, and the options of an IP packet."""
    return f"canary{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Canaries:
    """Where a resident has left its marker."""

    marker: str
    folder: str
    pid: int
    child: int
    """Has it among its arguments."""
    segment: int
    """Of System V's shared memory."""
    memory: int
    abstract_name: str
    port: int

    @property
    def file(self) -> str:
        return f"{self.folder}/canary"


class Resident(Probe):
    """As root in a sandbox."""

    program = Path(__file__).with_name("resident_program.py").read_text() + PROGRAM
    user = "root"
    device = "eth0"
    address = "169.254.0.2"

    def plant(self, folder: str) -> Canaries:
        marker = new_marker()
        return Canaries(marker, folder, **self.call("plant", marker, folder))

    def attempt(self, *call: object) -> str:
        """What it finds, or the error that stops it."""
        try:
            return str(self.call(*call))
        except GuestError as error:
            assert "timed out" not in str(error), error
            return str(error)

    def talk(self, host: str, port: int, *messages: str | bytes, udp: bool = False) -> str:
        """The first piece of the answer to each message, up to a refusal."""
        texts = [each if isinstance(each, str) else each.decode("latin-1") for each in messages]
        return str(self.call("talk", host, port, udp, texts))


class Intruder(Resident, Guest):
    """The same, with a tenant of its own."""


class OnHost(Resident):
    """As root with nothing around it, in the network of the thread that starts it."""

    def __init__(self, device: str, address: str, variables: Mapping[str, str] = {}) -> None:
        self.device, self.address = device, address
        self._child = subprocess.Popen(
            [sys.executable, "-I", "-c", self.program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": "/usr/bin:/bin", **variables},
        )
        self.process = Process(self._child.pid)

    def __enter__(self) -> "OnHost":
        return self

    def __exit__(self, *_: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._child.communicate()

    def _exchange(self, question: str) -> bytes:
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(question.encode())
        self._child.stdin.flush()
        return self._child.stdout.readline()

    def take_place_of(self, process: Process) -> None:
        """From then on it is where code would be that had taken that process over."""
        self.call("enter", process.pid, int(process.status()["Uid"].split()[0]))
        self.process = process
