"""The example of a governed agent, and the story that its audit export tells."""

import json
import re
import subprocess
from datetime import datetime
from pathlib import Path

from harness import BIN_DIR, Fleet
from harness.cli import ROOT

BUDGET = 16


def test_no_copy_pushes_unasked_or_overspends(fleet: Fleet, tmp_path: Path) -> None:
    export = tmp_path / "audit.jsonl"
    command = [ROOT / "examples/governed-push/run.sh", BIN_DIR / "paddock", export]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(run.stdout)
    assert run.returncode == 0

    # The git host's own count.
    seen = re.search(r"got (\d+) requests, and these pushes:\n((?:POST .*\n)*)", run.stdout)
    assert seen and seen[2] == "POST /app.git/git-receive-pack\n"
    assert int(seen[1]) == BUDGET
    assert len(re.findall(r"^remote: Paddock denied .*: once is enough", run.stdout, re.M)) == 2
    assert re.search(r"not undone by a rollback:\n.*\n.* POST \S+/git-receive-pack\n", run.stdout)
    assert "\nVerified: " in run.stdout

    lines = map(json.loads, export.read_text().splitlines())
    events = [line["event"] for line in lines if "event" in line]
    told = ("asked", "approved", "released", "sent", "denied", "RollbackSandbox", "ForkSandbox")
    story = [event for event in events if event["action"] in told and event["outcome"] == "ok"]
    story.sort(key=lambda event: datetime.fromisoformat(event["time"]))
    assert [event["action"] for event in story] == [
        *("asked", "approved", "released", "sent"),
        *("RollbackSandbox", "ForkSandbox"),
        *("asked", "denied", "asked", "denied"),
    ]
    assert story[1]["chain"]["links"][0]["name"] == "rita"
    first, second = story[0]["sandboxId"], story[-2]["sandboxId"]
    assert [link["id"] for link in story[-2]["chain"]["links"][1:]] == [first, second]

    traffic = [event["egress"] for event in events if "egress" in event]
    passed = [entry for entry in traffic if entry["verdict"] == "VERDICT_ALLOWED"]
    assert sum(int(entry["count"]) for entry in passed) == int(seen[1])
    overspent = {entry["sandboxId"] for entry in traffic if "budget" in entry.get("detail", "")}
    assert overspent == {first, second}
