"""What a Docker engine would have runc do for a service of a Compose file.

It leaves out Docker's seccomp and AppArmor profiles, and every root is read-only, as are the
machine's kernel settings.
"""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deployment.image import BORROWED, uid_of

Service = dict[str, Any]

# A key outside these would go untested without a word.
APPLIED = {
    *("cap_drop", "cgroup", "command", "depends_on", "entrypoint", "environment", "healthcheck"),
    *("network_mode", "networks", "pid", "privileged", "read_only", "security_opt", "tmpfs"),
    *("user", "volumes", "working_dir"),
}
IGNORED = {
    *("build", "oom_score_adj", "ports", "restart", "shm_size", "stop_grace_period"),
    *("profiles", "stop_signal"),
}
DOCKERS_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def capabilities(service: Service) -> list[str]:
    names, dropped = set(DOCKERS_CAPABILITIES), service.get("cap_drop") or ()
    if service.get("privileged"):
        dump = subprocess.check_output(["setpriv", "--dump"], text=True)
        names = set(dump.split("Capability bounding set: ")[1].split()[0].upper().split(","))
    return [] if "ALL" in dropped else [f"CAP_{name}" for name in names - set(dropped)]


def process(service: Service, root: Path) -> dict[str, Any]:
    uid = uid_of(root, service.get("user", "root"))
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    variables = {"PATH": PATH, **sanitizers, **service.get("environment", {})}
    sets = ["bounding"] if uid else ["bounding", "effective", "permitted"]
    return {
        "args": [*(service.get("entrypoint") or ()), *service["command"]],
        "cwd": service.get("working_dir", "/"),
        "env": [f"{name}={value}" for name, value in variables.items()],
        "user": {"uid": uid, "gid": uid},
        "capabilities": dict.fromkeys(sets, capabilities(service)),
        "noNewPrivileges": "no-new-privileges:true" in service.get("security_opt", ()),
    }


def bind(source: str | Path, target: str, *options: str) -> dict[str, Any]:
    options = ("rbind", *options)
    return {"destination": target, "type": "bind", "source": str(source), "options": options}


def fresh(kind: str, target: str, *options: str) -> dict[str, Any]:
    return {"destination": target, "type": kind, "source": kind, "options": options}


def mounts(service: Service, source_of: Callable[[Any], Path]) -> list[dict[str, Any]]:
    found = [
        fresh("proc", "/proc"),
        fresh("sysfs", "/sys", "ro"),
        fresh("tmpfs", "/dev", "mode=755"),
    ]
    found += [bind(folder, folder, "ro", "rprivate") for folder in BORROWED]
    if service.get("privileged"):
        devices = ("/dev/fuse", "/dev/kvm", "/dev/net/tun")
        found += [bind(device, device) for device in devices if os.path.exists(device)]
        found += [] if service.get("cgroup") else [fresh("cgroup", "/sys/fs/cgroup")]
    writable = ["/dev/shm", *service.get("tmpfs", ())]
    writable += [] if service.get("read_only") else ["/run", "/tmp"]
    found += [fresh("tmpfs", folder, "mode=1777") for folder in writable]
    for volume in service.get("volumes", ()):
        access = "ro" if volume.get("read_only") else "rw"
        found.append(bind(source_of(volume), volume["target"], access, propagation(volume)))
    return found


def propagation(volume: Any) -> str:
    return str(volume.get("bind", {}).get("propagation", "rprivate"))


def runtime_spec(
    service: Service, root: Path, network: str, source_of: Callable[[Any], Path]
) -> dict[str, Any]:
    """`network` is the path of a namespace, and `source_of` finds a volume on this machine."""
    assert set(service) <= APPLIED | IGNORED, set(service) - APPLIED - IGNORED
    own = ["mount", "ipc", "uts", *(kind for kind in ("pid", "cgroup") if not service.get(kind))]
    shares = "rshared" in map(propagation, service.get("volumes", ()))
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": True},
        "process": process(service, root),
        "mounts": mounts(service, source_of),
        "linux": {
            "namespaces": [{"type": "network", "path": network}, *({"type": kind} for kind in own)],
            "readonlyPaths": ["/proc/sys/fs", "/proc/sys/kernel", "/proc/sys/vm"],
            "rootfsPropagation": "rshared" if shares else "rslave",
            "resources": {"devices": [{"allow": bool(service.get("privileged")), "access": "rwm"}]},
        },
    }
