"""Starting servers_in_guest.py in a sandbox."""

import subprocess
from pathlib import Path

from paddock import Sandbox

from . import servers_in_guest


def self_signed(*names: str) -> bytes:
    """A key and its certificate."""
    command = ["openssl", "req", "-x509", "-nodes", "-keyout", "-", "-subj", "/CN=test"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def start_servers(sandbox: Sandbox) -> None:
    sandbox.files.write("servers.py", Path(servers_in_guest.__file__).read_bytes())
    sandbox.files.write("server.pem", self_signed("nobody.invalid"))
    servers = sandbox.start(["python3", "servers.py", "server.pem"])
    assert next(servers.output()).data.startswith(b"listening")
    servers.detach()
