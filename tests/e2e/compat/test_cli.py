"""E2B's published CLI, unchanged: the commands that need no login."""

import json
import os
import pty
import re
import secrets
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from e2b import Sandbox

from harness import Fleet, wait_until
from harness.clients import client_environment, needs_javascript, node_modules
from harness.packages import node

pytestmark = needs_javascript


@dataclass(frozen=True)
class E2bCli:
    home: Path

    def run(
        self, command: str, *arguments: str, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        program = [node(), node_modules() / "@e2b/cli/dist/index.js"]
        return subprocess.run(
            [*program, *command.split(), *arguments],
            cwd=self.home,
            env=client_environment(self.home) | {"NO_UPDATE_NOTIFIER": "1"},
            capture_output=True,
            text=True,
            **(options or {"stdin": subprocess.DEVNULL}),
        )

    def __call__(self, command: str, *arguments: str, **options: Any) -> str:
        result = self.run(command, *arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def json(self, command: str) -> Any:
        return json.loads(self(f"{command} --format json"))

    def json_lines(self, command: str) -> list[Any]:
        return [json.loads(line) for line in self(f"{command} --format json").splitlines() if line]

    def create(self, template: str = "") -> str:
        return self(f"sandbox create --detach --timeout 3600 {template}").strip()

    def typed_into(self, command: str, keys: bytes) -> str:
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, keys)
            return self(command, stdin=terminal)
        finally:
            os.close(keyboard)
            os.close(terminal)


@pytest.fixture(scope="module")
def e2b(fleet: Fleet, tmp_path_factory: pytest.TempPathFactory) -> E2bCli:
    return E2bCli(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def sandbox_id(e2b: E2bCli) -> Iterator[str]:
    created = e2b.create()
    yield created
    assert "has been killed" in e2b(f"sandbox kill {created}")


def test_list_and_info(e2b: E2bCli, sandbox_id: str) -> None:
    info = e2b.json(f"sandbox info {sandbox_id}")
    assert (info["templateId"], info["state"]) == ("base", "running")
    table = e2b(f"sandbox list --template base --started-after {info['startedAt']}")
    assert re.search(f"{sandbox_id} +base .* Running", table)


def test_exec_passes_input_output_and_status(e2b: E2bCli, sandbox_id: str) -> None:
    command = f"sandbox exec --user root --cwd /tmp --env A=1 {sandbox_id}"
    result = e2b.run(command, "echo $USER $PWD $A $(cat); echo late >&2; exit 3", input="piped")
    assert (result.stdout, result.returncode) == ("root /tmp 1 piped\n", 3)
    assert result.stderr == "late\nexit status 3\n"


def test_logs_and_metrics(e2b: E2bCli, sandbox_id: str) -> None:
    logs = f"sandbox logs --loggers lifecycle {sandbox_id}"
    entries = wait_until(lambda: e2b.json_lines(logs), "a log entry")
    assert {entry["logger"] for entry in entries} == {"lifecycle"}
    samples = wait_until(lambda: e2b.json_lines(f"sandbox metrics {sandbox_id}"), "a sample")
    assert 0 < samples[0]["memUsed"] < samples[0]["memTotal"]


@pytest.mark.full
def test_connect_and_create_open_a_terminal(e2b: E2bCli, sandbox_id: str) -> None:
    keys = b"echo in:$E2B_SANDBOX_ID:$((6 * 7)); exit\n"
    assert f"in:{sandbox_id}:42" in e2b.typed_into(f"sandbox connect {sandbox_id}", keys)
    screen = e2b.typed_into("sandbox create", keys)
    [created] = re.findall(r"in:(\w+):42", screen)
    wait_until(
        lambda: "wasn't found" in e2b.run(f"sandbox info {created}").stderr, "the sandbox's end"
    )


@pytest.mark.full
def test_pause_resume_and_snapshots(e2b: E2bCli, sandbox_id: str) -> None:
    name = f"cli-{secrets.token_hex(4)}"
    Sandbox.create_snapshot(sandbox_id, request_timeout=480)  # the first also stores the template
    e2b(f"sandbox exec {sandbox_id} touch /dev/shm/{name}")
    assert "has been paused" in e2b(f"sandbox pause {sandbox_id}")
    assert sandbox_id in e2b("sandbox list --state paused")
    e2b(f"sandbox resume {sandbox_id}")
    assert e2b.json(f"sandbox info {sandbox_id}")["state"] == "running"

    e2b(f"sandbox snapshot create --name {name} {sandbox_id}")
    [snapshot] = e2b.json(f"sandbox snapshot list --name {name}")
    with Sandbox.connect(e2b.create(snapshot["snapshotId"])) as child:
        assert child.files.exists(f"/dev/shm/{name}")
    assert "has been deleted" in e2b(f"sandbox snapshot delete {snapshot['snapshotId']}")


@pytest.mark.full
def test_kill_all_obeys_its_filter(e2b: E2bCli, sandbox_id: str) -> None:
    group = secrets.token_hex(4)
    with Sandbox.create(metadata={"group": group}) as doomed:
        assert "Killed 1 " in e2b(f"sandbox kill --all --metadata group={group}")
        assert not doomed.is_running()
    assert Sandbox.connect(sandbox_id).is_running()


@pytest.mark.full
def test_a_template_from_a_dockerfile(e2b: E2bCli) -> None:
    name = f"cli-{secrets.token_hex(4)}"
    (e2b.home / "note").write_text(name)
    (e2b.home / "Dockerfile").write_text(
        "FROM e2bdev/base\nCOPY note /note\nRUN rev /note >/eton\n"
    )
    start = ("--cmd", "touch /dev/shm/started", "--ready-cmd", "test -e /dev/shm/started")
    e2b(f"template create {name} --cpu-count 1 --memory-mb 512", *start)
    [listed] = (each for each in e2b.json("template list") if name in each["aliases"])
    assert (listed["cpuCount"], listed["memoryMB"], listed["public"]) == (1, 512, False)
    with Sandbox.connect(e2b.create(name)) as sandbox:
        assert sandbox.files.read("/eton").strip() == name[::-1]
        assert sandbox.files.exists("/dev/shm/started")

    refused = e2b.run(f"template publish --yes {name}")
    assert refused.returncode == 1
    assert "Paddock does not support" in refused.stderr
    e2b(f"template unpublish --yes {name}")
    e2b(f"template delete --yes {listed['templateID']}")
    assert name not in e2b("template list")
