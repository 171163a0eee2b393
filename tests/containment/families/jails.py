"""Code that has taken over a VMM or a proxy, against the host. The guard is that one's jail.

No flaw is used to get there: the suite, as root, puts a process of its own into the jail.
"""

from collections.abc import Callable

from families.host import COMMON, NETWORK, Trick
from suite.check import Family
from suite.resident import OnHost
from suite.scene import Reached, Scene, holds

family = Family("jails")


def add_jail(name: str, enter: Callable[[Scene], OnHost], tricks: dict[str, Trick]) -> None:
    def inherit(scene: Scene) -> Reached:
        return holds(scene.variables["CANARY"], enter(scene).process.read("environ"))

    named = {f"from_{name}_{each}": trick for each, trick in tricks.items()}
    family.add_each(lambda trick, scene: trick(enter(scene), scene), named)
    family.add(f"from_{name}_inherit_the_fleets_environment", inherit)


add_jail("a_vmm", lambda scene: scene.in_vmm(), COMMON | NETWORK)
add_jail("a_proxy", lambda scene: scene.in_proxy(), COMMON)
