"""Root in a guest reads the very blocks and pages in which another guest has had the marker."""

import json
from collections.abc import Callable
from pathlib import Path

from paddock import Sandbox
from suite.check import Family
from suite.scene import Reached, Scene

family = Family("leftovers")

PROGRAM = Path(__file__).with_name("leftovers_in_guest.py").read_text()
Findings = dict[str, bool]


def run(sandbox: Sandbox, *arguments: str) -> str:
    return sandbox.run(["python3", "-c", PROGRAM, *arguments], user="root", check=True).stdout


def look(scene: Scene, sandbox: Sandbox, places: str) -> Findings:
    found = json.loads(run(sandbox, "look", places))
    return {kind: scene.marker in markers for kind, markers in found.items()}


def of_a_running_sandbox(scene: Scene) -> Findings:
    used = scene.new_sandbox()
    places = run(used, "stain", scene.marker)
    return look(scene, scene.starts_after(used)(), places)


def of_a_deleted_sandbox(scene: Scene) -> Findings:
    """The next one is restored after the delete, and so may get the same room on the host."""
    used = Sandbox.create(ephemeral=True, client=scene.client)
    with used:
        places = run(used, "stain", scene.marker)
        start = scene.starts_after(used)
    return look(scene, start(), places)


def of_a_parent_after_the_fork(scene: Scene) -> Findings:
    parent, places = scene.new_sandbox(), []
    child = scene.forks_before(parent, lambda: places.append(run(parent, "stain", scene.marker)))
    return look(scene, child, *places)


def add(scenario: Callable[[Scene], Findings], **traits: bool) -> None:
    def attempt(kind: str, scene: Scene) -> Reached:
        found = scene.once(scenario)[kind]
        return lambda: found

    kinds = {f"{kind}_{scenario.__name__}": kind for kind in ("memory", "disk")}
    family.add_each(attempt, kinds, **traits)


add(of_a_deleted_sandbox)
add(of_a_running_sandbox, long=True)
add(of_a_parent_after_the_fork, long=True)
