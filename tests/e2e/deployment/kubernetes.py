"""A real kube-apiserver on loopback, with its etcd and nothing else of a cluster."""

import json
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import wait_until
from harness.cli import Argument
from harness.tools import tool

HELM = "kubernetes-helm=4.2.0"
SERVER, CLIENT, ETCD = "kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"
NAMESPACE = "sandboxes"
ADDRESS = "127.0.8.1"


@dataclass(frozen=True)
class Kubernetes:
    folder: Path

    def _run(self, program: Path, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        command = [program, f"--namespace={NAMESPACE}", *arguments]
        variables = {"HOME": str(self.folder), "KUBECONFIG": str(self.folder / "config")}
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    def is_ready(self) -> bool:
        return self._run(tool(CLIENT, "kubectl"), "get", "--raw=/readyz").returncode == 0

    def kubectl(self, *arguments: Argument) -> str:
        result = self._run(tool(CLIENT, "kubectl"), *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def helm(self, *arguments: Argument) -> str:
        """Returns the warnings."""
        result = self._run(tool(HELM, "helm"), *arguments)
        assert result.returncode == 0, result.stderr
        return result.stderr

    def objects(self, kinds: str) -> dict[str, Any]:
        items = json.loads(self.kubectl("get", kinds, "--output=json"))["items"]
        return {item["metadata"]["name"]: item for item in items}


def write_logins(folder: Path) -> None:
    token = secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key"], check=True)
    cluster = {
        "server": f"https://{ADDRESS}:6443",
        "certificate-authority": str(folder / "apiserver.crt"),
    }
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (folder / "config").write_text(json.dumps(config))
    (folder / "config").chmod(0o600)


def server_commands() -> list[list[Argument]]:
    store, peers = f"http://{ADDRESS}:2379", f"http://{ADDRESS}:2380"
    etcd = [
        *(tool(ETCD, "etcd"), f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        *(f"--initial-cluster=default={peers}", "--unsafe-no-fsync"),
    ]
    apiserver = [
        *(tool(SERVER, "kube-apiserver"), f"--etcd-servers={store}", "--cert-dir=."),
        *(f"--bind-address={ADDRESS}", f"--advertise-address={ADDRESS}"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
        *("--token-auth-file=tokens", "--authorization-mode=RBAC", "--allow-privileged"),
        *("--service-account-key-file=accounts.key", "--service-account-issuer=test"),
        "--service-account-signing-key-file=accounts.key",
    ]
    return [etcd, apiserver]


@contextmanager
def api_server(folder: Path) -> Iterator[Kubernetes]:
    write_logins(folder)
    cluster = Kubernetes(folder)
    with ExitStack() as running, (folder / "log").open("wb") as log:
        servers = []
        for command in server_commands():
            tied = ["setpriv", "--pdeathsig=KILL", *command]
            servers.append(running.enter_context(subprocess.Popen(tied, cwd=folder, stderr=log)))
            running.callback(servers[-1].kill)

        def is_ready() -> bool:
            assert all(server.poll() is None for server in servers), (folder / "log").read_text()
            return cluster.is_ready()

        wait_until(is_ready, "the kube-apiserver", timeout=300)
        cluster.kubectl("create", "namespace", NAMESPACE)
        yield cluster
