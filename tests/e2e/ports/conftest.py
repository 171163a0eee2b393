import subprocess
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest

from harness import Fleet
from harness.ports import visit
from paddock import PortSettings, Sandbox

from . import servers_in_guest


def self_signed(*names: str) -> bytes:
    """A key and its certificate."""
    command = ["openssl", "req", "-x509", "-nodes", "-keyout", "-", "-subj", "/CN=test"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
    return subprocess.run(command, check=True, capture_output=True).stdout


VARIABLES = {"PLAIN": "one", "ODD": "a \"b\" 'c' \\d #e %h $f\nsecond line é ", "EMPTY": ""}


def start_servers(sandbox: Sandbox) -> None:
    sandbox.files.write("servers.py", Path(servers_in_guest.__file__).read_bytes())
    sandbox.files.write("server.pem", self_signed("nobody.invalid"))
    servers = sandbox.start(["python3", "servers.py", "server.pem"])
    assert next(servers.output()).data.startswith(b"listening")
    servers.detach()


@pytest.fixture(scope="package")
def served(fleet: Fleet) -> Iterator[Sandbox]:
    """The one sandbox of these tests, which runs servers_in_guest.py."""
    with Sandbox.create(env=VARIABLES, wake_on_access=True, ephemeral=True) as sandbox:
        start_servers(sandbox)
        yield sandbox


@pytest.fixture
def adjustable(served: Sandbox) -> Iterator[Sandbox]:
    """The same, for a test that changes its port settings."""
    yield served
    served.set_ports(PortSettings())


@pytest.fixture
def web(served: Sandbox) -> Iterator[httpx.Client]:
    with visit(served.ports.url(servers_in_guest.WEB)) as client:
        yield client
