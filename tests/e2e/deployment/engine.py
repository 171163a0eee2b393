"""Runs the services of docker-compose.yml with runc, the runtime below Docker.

Each has the namespaces, cgroups, user, capabilities and mounts that the file gives it. Their
network is a bridge in the tests' namespace, with no route out.
"""

import contextlib
import graphlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from deployment.image import make_image
from deployment.runtime_spec import Service, runtime_spec
from harness import Process, wait_until
from harness.cli import ROOT
from harness.cluster import new_namespace, unused_network
from harness.isolation import ip
from harness.sanitizers import sanitizer_report
from harness.tools import tool
from paddock import Client

COMPOSE = "docker-compose=5.5.1"
WITH_DATABASE = (
    "scheduler",
    "snapshot-store",
    "credential-broker",
    "governor",
    "template-builder",
    "tool-gateway",
)
HOST_SERVICES = ("host-helper", "egress-gateway", "host-worker")


def read_services(*overrides: Path) -> dict[str, Service]:
    files = [f"--file={path}" for path in (ROOT / "docker-compose.yml", *overrides)]
    command = [tool(COMPOSE, "docker-compose"), *files, "--profile=*", "config", "--format=json"]
    return dict(json.loads(subprocess.check_output(command))["services"])


class Engine:
    """As a context manager it ends with everything removed, VMs included."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="paddock-compose-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.root = self.folder / "image"
        self._name = f"pd{secrets.token_hex(3)}"
        self._network = unused_network()
        self._namespaces: dict[str, int] = {}
        # It names a host's cgroups, which must not be those of a real one on this machine.
        self.host_dir = f"/var/lib/paddock-host/{self._name}"
        own = {"environment": {"PADDOCK_HOST_DIR": self.host_dir, "PADDOCK_POOL_SIZE": "0"}}
        override = self.folder / "override.json"
        override.write_text(json.dumps({"services": dict.fromkeys(HOST_SERVICES, own)}))
        self.services = read_services(override)
        self.logs = {name: self.folder / f"{name}.log" for name in self.services}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> "Engine":
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, self.folder)
            make_image(self.root)
            self._make_machine(cleanup)
            self._make_network(cleanup)
            cleanup.callback(self._remove_all)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._cleanup:
            logs = {name: self.log(name) for name in self.logs}
        for name, log in logs.items():
            if failure:
                print(f"--- {name}\n{log[-4000:]}")
            assert not sanitizer_report(log), f"{name}:\n{sanitizer_report(log)}"

    def _make_machine(self, cleanup: contextlib.ExitStack) -> None:
        """What stands for the machine's own folders. Its mounts are shared, as systemd has them."""
        machine = self.folder / "machine"
        machine.mkdir()
        subprocess.run(["mount", "--bind", "--make-private", machine, machine], check=True)
        cleanup.callback(subprocess.run, ["umount", "--lazy", machine], check=True)
        subprocess.run(["mount", "--make-shared", machine], check=True)

    def _make_network(self, cleanup: contextlib.ExitStack) -> None:
        assert not ip("route show default"), "the tests are not in a namespace of their own"
        ip(f"link add {self._name} address 02:00:00:00:00:01 type bridge")
        cleanup.callback(ip, f"link delete {self._name}")
        ip(f"address add 10.200.{self._network}.1/24 dev {self._name}", f"link set {self._name} up")
        self._write_names()

    def _write_names(self) -> None:
        lines = ["127.0.0.1 localhost"]
        for name, service in self.services.items():
            aliases = (service.get("networks", {}).get("default") or {}).get("aliases", ())
            lines.append(" ".join([self.address(name), name, *aliases]))
        (self.root / "etc/hosts").write_text("\n".join(lines) + "\n")

    def _remove_all(self) -> None:
        for name in list(self._namespaces):
            self.remove(name)
        helper = self.services["host-helper"]["command"]
        self.run("host-helper", helper[0], "teardown", *helper[1:])

    def define(self, name: str, service: Service) -> None:
        """Replaces a service that is not running."""
        self.services[name] = service
        self._write_names()

    def database_url(self, service: str) -> str:
        """For a service that lacks Compose's variables."""
        keys = f"/etc/paddock/services/{service}"
        return (
            f"postgresql://postgres.paddock.internal/{service}?user={service}&sslmode=verify-full"
            f"&sslrootcert={keys}/ca.crt&sslcert={keys}/tls.crt&sslkey={keys}/tls.key"
        )

    def variables(self) -> dict[str, str]:
        """Those that make the CLI the fleet's operator."""
        key = (self.volume("credentials") / "secrets/operator.key").read_text().strip()
        return {"PADDOCK_URL": f"http://{self.address('api-gateway')}:8717", "PADDOCK_API_KEY": key}

    def client(self) -> Client:
        return Client(*self.variables().values(), retry_for=120)

    def _number(self, name: str) -> int:
        return list(self.services).index(name) + 2

    def address(self, name: str) -> str:
        return f"10.200.{self._network}.{self._number(name)}"

    def volume(self, name: str) -> Path:
        return self.folder / "volumes" / name

    def machine_folder(self, path: str) -> Path:
        """What a container gets when it mounts this folder of its machine's."""
        folder = self.folder / "machine" / path.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _source_of(self, volume: Any) -> Path:
        if volume["source"].startswith("/sys/"):
            return Path(volume["source"])
        if volume["type"] == "bind":
            return self.machine_folder(volume["source"])
        path = self.volume(volume["source"])
        if not path.exists():  # a new volume takes after the image's folder
            like = (self.root / volume["target"].lstrip("/")).stat()
            path.mkdir(like.st_mode & 0o777, parents=True)
            os.chown(path, like.st_uid, like.st_gid)
        return path

    def _plug_in(self, name: str) -> str:
        """Returns the path of a new network namespace."""
        self._namespaces[name] = new_namespace()
        path = f"/proc/{os.getpid()}/fd/{self._namespaces[name]}"
        link = f"{self._name}-{self._number(name)}"
        hardware = f"02:00:00:00:00:{self._number(name):02x}"
        ip(f"link add {link} type veth peer name eth0 address {hardware} netns {path}")
        if self.services[name].get("network_mode") != "none":
            ip(f"link set {link} master {self._name} up")
            commands = f"address add {self.address(name)}/24 dev eth0\nlink set eth0 up"
            inside = ["nsenter", f"--net={path}", "ip", "-batch", "-"]
            subprocess.run(inside, input=commands, text=True, check=True)
        return path

    def _runc(self, verb: str, name: str, *options: str) -> list[str]:
        return ["runc", f"--root={self.folder}/runc", verb, *options, f"{self._name}-{name}"]

    def _start(self, name: str, service: Service, *options: str) -> None:
        bundle = self.folder / "bundles" / name
        bundle.mkdir(parents=True, exist_ok=True)
        spec = runtime_spec(service, self.root, self._plug_in(name), self._source_of)
        (bundle / "config.json").write_text(json.dumps(spec))
        command = self._runc("run", name, f"--bundle={bundle}", *options)
        with self.logs[name].open("ab") as log:
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        assert status == 0, f"{name} exited {status}: {self.log(name)}"

    def run(self, name: str, *command: str) -> None:
        """As `docker compose run --rm`, for a service that is not running."""
        service = self.services[name]
        try:
            self._start(name, service | {"command": command or service["command"]})
        finally:
            self.remove(name)

    def exec(self, name: str, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self._runc("exec", name), *command], capture_output=True, text=True)

    def process(self, name: str) -> Process:
        state = json.loads(subprocess.check_output(self._runc("state", name)))
        assert state["status"] == "running", f"{name} has ended: {self.log(name)}"
        return Process(state["pid"])

    def await_health(self, name: str) -> None:
        _, *check = self.services[name]["healthcheck"]["test"]
        wait_until(
            lambda: self.process(name) and self.exec(name, *check).returncode == 0,
            f"the health of {name}",
        )

    def _bring_up(self, name: str, earlier: dict[str, Future[None]]) -> None:
        service = self.services[name]
        for other, need in service.get("depends_on", {}).items():
            earlier[other].result()
            if need["condition"] == "service_healthy":
                self.await_health(other)
        if "restart" not in service:
            self.run(name)
        elif name not in self._namespaces:
            self._start(name, service, "--detach")

    def up(self, *names: str) -> None:
        """Starts what is not running, of all services or of these, and waits for their health."""
        usual = [name for name, service in self.services.items() if "profiles" not in service]
        needs = {name: self.services[name].get("depends_on", {}) for name in names or usual}
        started: dict[str, Future[None]] = {}
        with ThreadPoolExecutor(len(self.services)) as threads:
            for name in graphlib.TopologicalSorter(needs).static_order():
                started[name] = threads.submit(self._bring_up, name, started)
        for name, start in started.items():
            start.result()
            if "healthcheck" in self.services[name]:
                self.await_health(name)

    def remove(self, name: str) -> None:
        """Kills all that is in the container's cgroups, and removes those and its network."""
        subprocess.run(self._runc("delete", name, "--force"), check=True)
        ip(f"link delete {self._name}-{self._number(name)}")
        os.close(self._namespaces.pop(name))

    def log(self, name: str) -> str:
        path = self.logs[name]
        return path.read_text(errors="replace") if path.exists() else ""
