"""The Helm chart, installed as docs/deployment.md says. The pods that the API server has stored
then run without a kubelet, on Compose's Postgres and NATS."""

import json
import subprocess
from pathlib import Path

import pytest

from deployment.engine import COMPOSE, HOST_SERVICES, WITH_DATABASE, Engine
from deployment.kubelet import Kubelet
from deployment.kubernetes import CLIENT, ETCD, HELM, NAMESPACE, SERVER, Kubernetes, api_server
from deployment.marks import assert_has_issuer, assert_marked, marked_sandbox
from harness import Cli
from harness.cli import ROOT
from harness.tools import tool

CHART = ROOT / "deploy/helm/paddock"
API_URL = "https://paddock.test"
REQUIRED = {
    "images.services": "registry.test/paddock-services:1",
    "images.host": "registry.test/paddock-host:1",
    "nats.url": "tls://nats:4222",
    "s3.endpoint": "https://s3.test",
    "s3.bucket": "paddock",
}


def as_flags(values: dict[str, str]) -> list[str]:
    return [f"--set={key}={value}" for key, value in values.items()]


def render(values: dict[str, str]) -> subprocess.CompletedProcess[str]:
    command = [tool(HELM, "helm"), "template", "paddock", CHART, *as_flags(values)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.full
@pytest.mark.tool(HELM)
def test_the_chart_names_what_is_missing_or_mistyped() -> None:
    whole = render(REQUIRED)
    assert whole.returncode == 0, whole.stderr
    assert "kind: Secret" not in whole.stdout
    for key in REQUIRED:
        assert f"set {key} to" in render(REQUIRED | {key: ""}).stderr
    assert "shedular" in render(REQUIRED | {"services.shedular.replicas": "3"}).stderr


def make_secrets(cluster: Kubernetes, engine: Engine) -> None:
    credentials = engine.volume("credentials")
    create = ("create", "secret", "generic")
    for name in (*WITH_DATABASE, "api-gateway"):
        cluster.kubectl(*create, f"paddock-{name}", f"--from-file={credentials}/services/{name}")
    urls = (f"{name}={engine.database_url(name)}" for name in WITH_DATABASE)
    cluster.kubectl(*create, "paddock-databases", *(f"--from-literal={each}" for each in urls))
    cluster.kubectl(*create, "paddock-s3", "--from-literal=credentials=unused")


def values_for(engine: Engine) -> str:
    """For a machine without KVM, and a folder in place of S3."""
    store = {
        "settings": {"storage.s3.endpoint": "", "storage.folder": "/var/lib/paddock-store/packs"},
        "extraVolumes": [{"name": "packs", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "packs", "mountPath": "/var/lib/paddock-store"}],
    }
    hosts = {name: {"settings": {"host_dir": engine.host_dir}} for name in HOST_SERVICES}
    hosts["host-helper"]["settings"]["runtime.allow_emulation"] = "true"
    hosts["host-worker"]["settings"]["pool.size"] = "0"
    return json.dumps(
        {"api": {"url": API_URL}, "services": {"snapshot-store": store}, "hosts": hosts}
    )


@pytest.mark.full
@pytest.mark.tool(COMPOSE)
@pytest.mark.tool(HELM)
@pytest.mark.tool(SERVER)
@pytest.mark.tool(CLIENT)
@pytest.mark.tool(ETCD)
def test_the_chart_installs_and_its_pods_run_a_sandbox(tmp_path: Path) -> None:
    with Engine() as engine, api_server(tmp_path) as cluster:
        engine.up("postgres", "nats")
        make_secrets(cluster, engine)
        cluster.kubectl(
            "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/warn=restricted"
        )
        with_tls = as_flags(REQUIRED | {"api.tlsSecret": "public", "api.portsDomain": "ports.test"})
        warnings = cluster.helm("install", "paddock", CHART, *with_tls)
        assert warnings.count("would violate PodSecurity") == 1, warnings  # the hosts' pod
        assert "unknown field" not in warnings

        (tmp_path / "values.json").write_text(values_for(engine))
        cluster.helm(
            "upgrade", "paddock", CHART, *as_flags(REQUIRED), f"--values={tmp_path}/values.json"
        )
        kubelet = Kubelet(cluster, engine)
        kubelet.run(*cluster.objects("deployments").values())
        client = engine.client()
        token = Cli(engine.variables())("host", "create-token", "--uses=3").stdout
        cluster.kubectl(
            "create", "secret", "generic", "paddock-join", f"--from-literal=token={token}"
        )
        (hosts,) = cluster.objects("daemonsets").values()
        kubelet.run(hosts)

        sandbox = marked_sandbox(client)
        assert_has_issuer(client, API_URL)
        for name in HOST_SERVICES:
            engine.remove(name)
        kubelet.run(hosts)
        assert_marked(sandbox)
        sandbox.pause()
        sandbox.resume()
        assert_marked(sandbox)
