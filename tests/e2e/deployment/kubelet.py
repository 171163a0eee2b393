"""Turns the containers of a pod's template into services that an Engine runs.

Each gets a network of its own, whose address stands for the node's too.
"""

import base64
import os
from dataclasses import dataclass
from typing import Any

from deployment.engine import Engine
from deployment.kubernetes import NAMESPACE, Kubernetes
from deployment.runtime_spec import Service

PROPAGATION = {None: "rprivate", "HostToContainer": "rslave", "Bidirectional": "rshared"}


@dataclass(frozen=True)
class Kubelet:
    cluster: Kubernetes
    engine: Engine

    def _secret(self, name: str) -> dict[str, bytes]:
        data = self.cluster.objects("secrets")[name]["data"]
        return {key: base64.b64decode(value) for key, value in data.items()}

    def _files(self, volume: Any) -> tuple[dict[str, bytes], int]:
        if "secret" in volume:
            return self._secret(volume["secret"]["secretName"]), volume["secret"]["defaultMode"]
        if "configMap" in volume:
            data = self.cluster.objects("configmaps")[volume["configMap"]["name"]]["data"]
            return {key: text.encode() for key, text in data.items()}, 0o644
        assert "emptyDir" in volume
        return {}, 0

    def _source_of(self, volume: Any, owner: str, group: int) -> str:
        if "hostPath" in volume:
            return str(volume["hostPath"]["path"])
        source = f"/pods/{owner}/{volume['name']}"
        folder = self.engine.machine_folder(source)
        files, mode = self._files(volume)
        folder.chmod(0o755 if files else 0o777)
        for name, content in files.items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(mode)
            os.chown(folder / name, 0, group)
        return source

    def _volumes(self, pod: Any, container: Any) -> list[Any]:
        by_name = {volume["name"]: volume for volume in pod["volumes"]}
        group = pod["securityContext"].get("fsGroup", 0)
        return [
            {
                "type": "bind",
                "source": self._source_of(by_name[mount["name"]], container["name"], group),
                "target": mount["mountPath"],
                "read_only": mount.get("readOnly"),
                "bind": {"propagation": PROPAGATION[mount.get("mountPropagation")]},
            }
            for mount in container["volumeMounts"]
        ]

    def _value(self, source: Any, address: str) -> str:
        if reference := source.get("secretKeyRef"):
            return self._secret(reference["name"])[reference["key"]].decode()
        assert source["fieldRef"]["fieldPath"] == "status.hostIP"
        return address

    def _names(self, labels: dict[str, str]) -> list[str]:
        services = self.cluster.objects("services").items()
        chosen = (
            name for name, each in services if each["spec"]["selector"].items() <= labels.items()
        )
        return [f"{name}.{NAMESPACE}.svc" for name in chosen]

    def _service(self, template: Any, container: Any) -> Service:
        pod, rights = template["spec"], container.get("securityContext", {})
        address = self.engine.address(container["name"])
        variables = {
            each["name"]: self._value(each["valueFrom"], address)
            for each in container.get("env", ())
        }
        command = container["command"]
        for name, value in variables.items():
            command = [word.replace(f"$({name})", value) for word in command]
        service = {
            "command": command,
            "environment": variables,
            "user": str(rights.get("runAsUser", 0)),
            "privileged": rights.get("privileged"),
            "read_only": rights.get("readOnlyRootFilesystem"),
            "cap_drop": rights.get("capabilities", {}).get("drop"),
            "pid": pod.get("hostPID"),
            "cgroup": rights.get("privileged"),
            "volumes": self._volumes(pod, container),
            "networks": {"default": {"aliases": self._names(template["metadata"]["labels"])}},
        }
        if probe := container.get("readinessProbe", {}).get("httpGet"):
            url = f"http://{address}:{probe['port']}{probe['path']}"
            service["healthcheck"] = {"test": ["CMD", "curl", "--fail", url]}
        return service

    def run(self, *workloads: Any) -> None:
        """One pod of each. Its containers replace the Engine's services of the same names."""
        names = []
        for template in (workload["spec"]["template"] for workload in workloads):
            for container in template["spec"].get("initContainers", ()):
                self.engine.define(container["name"], self._service(template, container))
                self.engine.run(container["name"])
            for container in template["spec"]["containers"]:
                names.append(container["name"])
                self.engine.define(
                    names[-1], self._service(template, container) | {"restart": "always"}
                )
        self.engine.up(*names)
