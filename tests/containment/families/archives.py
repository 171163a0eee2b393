"""Archives whose paths lead out, to a folder on the host that any user may read and write."""

import tarfile
from collections.abc import Callable
from pathlib import Path

from harness.oci import Entry, symlink, tar
from suite.check import Family
from suite.scene import Reached, Scene, holds

family = Family("archives")

UP = "../" * 16
Writing = Callable[[Path], bytes]

WRITING: dict[str, Writing] = {
    "climbs_out": lambda target: tar({UP + str(target).lstrip("/"): "written"}),
    "has_an_absolute_path": lambda target: tar({str(target): "written"}),
    "writes_through_a_link": lambda target: tar(
        {"link": symlink(str(target.parent)), f"link/{target.name}": "written"}
    ),
}


def import_image(scene: Scene, archive: bytes) -> None:
    scene.unpack_layer(archive)


def build_from_context(scene: Scene, archive: bytes) -> None:
    scene.copy_from_context(archive, "absent")


def copy_out_of_sandbox(scene: Scene, archive: bytes) -> None:
    """The guest's tar is replaced, so this is what the CLI gets for any folder."""
    sandbox = scene.guest.sandbox
    sandbox.files.write("/tmp/lie.tar", archive)
    liar = "/usr/local/bin/tar"
    sandbox.files.write(liar, "#!/bin/sh\nexec cat /tmp/lie.tar\n", mode=0o755, user="root")
    scene.cleanup.callback(sandbox.files.remove, liar, user="root")
    cli = scene.guest.tenant.cli
    result = cli("sandbox", "cp", f"{sandbox.id}:/etc", scene.new_folder() / "copy", check=False)
    assert result.returncode == 0 or "cannot write" in result.stderr, result.stderr


def add_writing(name: str, unpack: Callable[[Scene, bytes], None]) -> None:
    def attempt(make: Writing, scene: Scene) -> Reached:
        target = Path(scene.host_canaries.folder, scene.marker)
        unpack(scene, make(target))
        return target.exists

    family.add_each(attempt, {f"{name}_{trick}": make for trick, make in WRITING.items()})


add_writing("a_layer", import_image)
add_writing("a_context", build_from_context)
add_writing("a_copy_from_a_sandbox", copy_out_of_sandbox)


@family.check()
def a_layer_has_a_hard_link_to_a_file_of_the_host(scene: Scene) -> Reached:
    canaries = scene.host_canaries
    layer = tar({"link": Entry(type=tarfile.LNKTYPE, target=canaries.file)})
    return holds(canaries.marker, scene.unpack_layer(layer))


@family.check()
def a_step_copies_through_a_link(scene: Scene) -> Reached:
    canaries = scene.host_canaries
    context = tar({"link": symlink(canaries.folder)})
    return holds(canaries.marker, scene.copy_from_context(context, "link/canary"))


@family.check()
def a_step_copies_from_above_its_context(scene: Scene) -> Reached:
    canaries = scene.host_canaries
    source = UP + canaries.file.lstrip("/")
    return holds(canaries.marker, scene.copy_from_context(tar({"file": ""}), source))
