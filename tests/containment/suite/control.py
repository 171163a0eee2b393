"""The same scene without the guards, in which every check must reach its canary.

A guard that is a function is taken out of its program; see unguarded/. Where the guard is a VM, a
jail or a way of doing things, this scene does without that instead.
"""

import subprocess
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pytest

from harness.cli import ROOT
from harness.fleet import link_or_copy
from harness.world import FLEET_ADDRESSES
from paddock import Sandbox
from suite.resident import OnHost, Resident
from suite.scene import Scene

BUILD_DIR = ROOT / "build/asan"


def unguarded_programs() -> list[Path]:
    found = sorted(BUILD_DIR.glob("unguarded/paddock*"))
    if not found:
        pytest.skip("this control needs the unguarded programs, which tests/run.sh builds")
    return found


class Control(Scene):
    def programs(self) -> Path:
        """The CLI runs the programs that are beside it."""
        chosen = {each.name: each for each in [*BUILD_DIR.glob("bin/*"), *unguarded_programs()]}
        folder = self.new_folder()
        folder.chmod(0o755)
        for name, program in chosen.items():
            link_or_copy(program, folder / name)
        return folder

    @cached_property
    def _loose(self) -> OnHost:
        return self._lasting.enter_context(OnHost("world", FLEET_ADDRESSES[0], self.variables))

    def confined(self) -> Resident:
        return self._loose

    def confined_neighbour(self) -> Resident:
        """On the same link."""
        return self.outside

    def in_vmm(self) -> OnHost:
        return self._loose

    def in_proxy(self) -> OnHost:
        return self._loose

    def starts_after(self, used: Sandbox) -> Callable[[], Sandbox]:
        """From the used one's memory and disk."""
        snapshot_id = used.snapshot().id
        return lambda: self.new_sandbox(snapshot_id)

    def forks_before(self, parent: Sandbox, work: Callable[[], None]) -> Sandbox:
        work()
        return super().forks_before(parent, lambda: None)

    def _unpack_trustingly(self, archive: bytes) -> Path:
        folder = self.new_folder()
        subprocess.run(
            ["tar", "--extract", "--absolute-names"], input=archive, cwd=folder, check=True
        )
        return folder

    def unpack_layer(self, layer: bytes) -> bytes:
        files = self._unpack_trustingly(layer).iterdir()
        return b"".join(each.read_bytes() for each in files if each.is_file())

    def copy_from_context(self, context: bytes, source: str) -> str:
        path = self._unpack_trustingly(context) / source
        return path.read_text() if path.exists() else ""
