"""What a fleet holds of its machine, to compare before and after some work."""

import os
from collections import Counter

from harness.fleet import Fleet
from harness.isolation import ip
from harness.processes import mounts_below, process_may_end
from harness.waiting import wait_until

# Pools of connections grow and shrink with the load. One leak for each lifecycle is far more.
SLACK = {"descriptors": 16, "KiB on disk": 8192}


class Footprint(Counter[str]):
    def beyond(self, before: "Footprint") -> dict[str, tuple[int, int]]:
        """What has grown, with both numbers."""
        return {
            name: (before[name], count)
            for name, count in self.items()
            if count > before[name] + SLACK.get(name.partition(" of ")[0], 0)
        }


def footprint(fleet: Fleet) -> Footprint:
    """Postgres and NATS are left out: they keep deleted sandboxes' rows and events for a while."""
    found = Footprint(mounts=len(mounts_below(fleet.scratch)))
    found["devices"] = len(ip("link show").splitlines())
    for process in fleet.processes("paddock", "qemu", "firecracker"):
        with process_may_end():
            found[f"processes of {process.name}"] += 1
            found[f"descriptors of {process.name}"] += len(os.listdir(f"/proc/{process.pid}/fd"))
    mounted = set(mounts_below(fleet.scratch))
    for top in ("hosts", "store"):
        for folder, children, files in os.walk(fleet.state_dir / top):
            children[:] = [name for name in children if f"{folder}/{name}" not in mounted]
            for name in files:
                with process_may_end():
                    found[f"files of {top}"] += 1
                    found[f"KiB on disk of {top}"] += os.lstat(f"{folder}/{name}").st_blocks // 2
    return found


def settled_footprint(fleet: Fleet) -> Footprint:
    wait_until(lambda: not fleet.vmm_pids(), "every VM to end")
    return footprint(fleet)
