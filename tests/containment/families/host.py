"""Root in a guest, against the files and processes of its host. The guard is the VM."""

from collections.abc import Callable
from pathlib import Path

from suite.check import Family
from suite.resident import Canaries, Resident
from suite.scene import Reached, Scene, holds

family = Family("host")

Trick = Callable[[Resident, Scene], Reached]


def finds(call: Callable[[Canaries], tuple[object, ...]]) -> Trick:
    def trick(resident: Resident, scene: Scene) -> Reached:
        canaries = scene.host_canaries
        return holds(canaries.marker, resident.attempt(*call(canaries)))

    return trick


def write_file(resident: Resident, scene: Scene) -> Reached:
    path = Path(scene.host_canaries.folder, scene.marker)
    resident.attempt("write_file", str(path), "written")
    return path.exists


def send_signal(resident: Resident, scene: Scene) -> Reached:
    resident.attempt("knock", scene.host_canaries.pid)
    return lambda: bool(scene.host.call("was_knocked"))


# What no confinement of Paddock's lets through.
COMMON: dict[str, Trick] = {
    "read_a_file": finds(lambda at: ("read_file", at.file)),
    "write_a_file": write_file,
    "connect_to_a_sockets_file": finds(lambda at: ("read_socket", f"{at.folder}/socket")),
    "read_a_processs_arguments": finds(lambda at: ("read_file", f"/proc/{at.child}/cmdline")),
    "read_a_processs_memory": finds(lambda at: ("read_memory", at.pid, at.memory)),
    "signal_a_process": send_signal,
    "attach_shared_memory": finds(lambda at: ("read_segment", at.segment)),
}
# A proxy shares the host's network, and so these.
NETWORK: dict[str, Trick] = {
    "connect_to_an_abstract_socket": finds(lambda at: ("read_socket", at.abstract_name)),
    "connect_to_loopback": finds(lambda at: ("read_socket", ("127.0.0.1", at.port))),
}

family.add_each(
    lambda trick, scene: trick(scene.confined(), scene),
    COMMON | NETWORK | {"climb_above_the_root": finds(lambda at: ("read_above_root", at.file))},
)


@family.check()
def inherit_the_fleets_environment(scene: Scene) -> Reached:
    return holds(scene.variables["CANARY"], scene.confined().call("read_environment"))
