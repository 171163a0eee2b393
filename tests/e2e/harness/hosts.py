import shutil
import subprocess

from harness.cli import BIN_DIR
from harness.fleet import Fleet


def lose_host(fleet: Fleet, host_id: str) -> None:
    """Ends a host's worker, helper and VMs without warning, and removes its disk."""
    number = int(host_id.removeprefix("host-"))
    fleet.kill(f"host-worker-{number}")
    fleet.kill(f"host-helper-{number}")
    config = fleet.state_dir / f"services/host-helper-{number}/config.yaml"
    subprocess.run([BIN_DIR / "paddock-host-helper", "teardown", "--config", config], check=True)
    shutil.rmtree(fleet.host_dir(number))
