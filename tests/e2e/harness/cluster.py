"""A fleet whose hosts have joined it, each from a network namespace of its own.

Every host has a link to a bridge in the tests' namespace, where the other services listen. With a
`World`, it has a second one to the mocks. No namespace has a default route.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.fleet import Fleet
from harness.isolation import ip, leave_network
from harness.processes import process_may_end
from harness.waiting import wait_until
from harness.world import World


def new_namespace() -> int:
    """A descriptor that holds it."""

    def enter() -> int:
        leave_network()
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter).result()


def unused_network() -> int:
    """A number N such that no other cluster has 10.200.N.0/24."""
    taken = ip("address show")
    return next(number for number in range(256) if f" 10.200.{number}." not in taken)


class Host(Fleet):
    """A machine's share of a fleet. Its services are host-worker-1 and so on, whatever its id.

    It is down until `join`. `cli` runs in its namespace, and has no way to the API.
    """

    def __init__(self, cluster: "Cluster", number: int) -> None:
        super().__init__(name="host")
        self.id = f"node-{number}"
        self.address = f"10.200.{cluster.network}.{number + 1}"
        # What the mocks of a World see as the source of its sandboxes' traffic.
        self.outside_address = f"198.18.{cluster.network}.{4 * number + 2}"
        self._cluster = cluster
        self._link = f"{cluster.bridge}-{number}"
        self._namespace = new_namespace()
        self._namespace_path = f"/proc/{os.getpid()}/fd/{self._namespace}"
        self.wrapper = ("nsenter", f"--net={self._namespace_path}")
        self.cli = self.cli.under(*self.wrapper)
        self.launcher = self.launcher.under(*self.wrapper)
        ip(
            f"link add {self._link} type veth peer name control netns {self._namespace_path}",
            f"link set {self._link} master {cluster.bridge} up",
        )
        self.ip(f"address add {self.address}/24 dev control", "link set control up")
        if cluster.world:
            self._wire_to(cluster.world, f"198.18.{cluster.network}.{4 * number + 1}")

    def ip(self, *commands: str) -> None:
        command = [*self.wrapper, "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(commands), text=True, check=True)

    def _wire_to(self, world: World, far_end: str) -> None:
        commands = (
            f"link add {self._link} type veth peer name outside netns {self._namespace_path}",
            f"address add {far_end}/30 dev {self._link}",
            f"link set {self._link} up",
        )
        world.inside(lambda: ip(*commands))
        self.ip(
            f"address add {self.outside_address}/30 dev outside",
            "link set outside up",
            f"route add 203.0.113.0/24 via {far_end}",
        )
        self.configure("egress-gateway", json.dumps(world.gateway_settings))

    def join_arguments(self, token: str, *options: str) -> list[str]:
        usual = (f"--name={self.id}", f"--images-dir={self.images_dir}", "--pool-size=0")
        return ["host", "join", *usual, *options, token]

    def join(self, *options: str) -> "Host":
        """Returns once the fleet can place sandboxes on it."""
        token = self._cluster.fleet.cli.json("host create-token")["secret"]
        self.launcher(*self.join_arguments(token, *options))
        return self

    def up(self, *options: str) -> "Host":
        """Starts whatever is not running. It does not wait for the fleet to hear of that."""
        self.launcher("up", *options)
        return self

    def host_dir(self, host: int = 1) -> Path:
        return self.state_dir / f"hosts/{self.id}"

    def cut(self) -> None:
        """Drops all traffic to and from the fleet, without a word to either side."""
        ip(f"link set {self._link} down")

    def heal(self) -> None:
        ip(f"link set {self._link} up")

    def lose(self) -> None:
        """As if the machine had lost its power and its VMs' disks. `up` brings it back empty."""

        def is_dead() -> bool:
            living = self.processes()
            for process in living:
                with process_may_end():
                    os.kill(process.pid, signal.SIGKILL)
            return not living

        wait_until(is_dead, f"the end of {self.id}")
        self.down()
        shutil.rmtree(self.host_dir())

    def close(self) -> None:
        try:
            super().close()
        finally:
            # A namespace would take its links along only at some later moment.
            self.ip("link delete control", *["link delete outside"] * bool(self._cluster.world))
            os.close(self._namespace)


class Cluster:
    """It is down until `up`. `fleet` has the API, and no host of its own."""

    def __init__(self, *options: str, hosts: int, world: World | None = None) -> None:
        """`options` go to the `paddock up` of `fleet`."""
        assert not ip("route show default"), "the tests are not in a namespace of their own"
        self.world = world
        self.network = unused_network()
        self.address = f"10.200.{self.network}.1"
        self.bridge = f"pd{secrets.token_hex(3)}"
        self.hosts: list[Host] = []
        # Without a hardware address of its own, a bridge changes its as links come and go.
        ip(
            f"link add {self.bridge} address 02:00:00:00:00:01 type bridge",
            f"address add {self.address}/24 dev {self.bridge}",
            f"link set {self.bridge} up",
        )
        self._parts = contextlib.ExitStack()
        self._parts.callback(ip, f"link delete {self.bridge}")
        fleet = Fleet("--hosts=0", f"--address={self.address}", *options)
        self.fleet = self._parts.enter_context(fleet)
        for _ in range(hosts):
            self.add_host()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *failure: object) -> None:
        self._parts.__exit__(*failure)  # type: ignore[arg-type]

    def add_host(self) -> Host:
        """One more machine, which has yet to join."""
        self.hosts.append(Host(self, len(self.hosts) + 1))
        self._parts.push(self.hosts[-1])
        return self.hosts[-1]

    def up(self, *join_options: str) -> "Cluster":
        """Starts the fleet, and has all hosts join it."""
        self.fleet.up()
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda host: host.join(*join_options), self.hosts))
        return self

    def host(self, host_id: str) -> Host:
        return next(host for host in self.hosts if host.id == host_id)
