"""A real S3 server, SeaweedFS, on loopback and with TLS."""

import json
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.api import Reply, curl
from harness.cli import ROOT
from harness.waiting import wait_until

BUCKET = "paddock"
KEY_ID = "paddock-tests"
PARTS = ("master", "volume", "filer", "s3")
PORT_FLAGS = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")] + ["s3.port.https"]


@dataclass(frozen=True)
class S3Server:
    folder: Path
    endpoint: str
    secret: str

    @property
    def settings(self) -> dict[str, str]:
        """The keys below storage.s3."""
        return {
            "endpoint": self.endpoint,
            "bucket": BUCKET,
            "credentials_file": str(self.folder / "credentials"),
            "ca_file": str(self.folder / "cert.pem"),
        }

    def request(self, target: str, *options: str, body: bytes | None = None) -> Reply:
        """`target` follows the bucket's name, and `options` are curl's."""
        return curl(
            f"{self.endpoint}/{BUCKET}{target}",
            *("--cacert", self.settings["ca_file"], "--user", f"{KEY_ID}:{self.secret}"),
            *("--aws-sigv4", "aws:amz:us-east-1:s3"),
            *("--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"),
            *options,
            body=body,
        )

    def takes_objects(self) -> bool:
        try:
            self.request("", "--request", "PUT")
            return self.request("/probe", "--request", "PUT", body=bytes(2**20)).status == 200
        except subprocess.CalledProcessError:
            return False


def find_weed() -> Path:
    """Debian does not package it, so it comes from conda-forge where it can."""
    prefix = ROOT / "build/tools/seaweedfs"
    if not (prefix / "bin/weed").exists():
        if not shutil.which("micromamba"):
            pytest.skip("SeaweedFS comes from conda-forge, and there is no micromamba here")
        create = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge"]
        subprocess.run([*create, f"--prefix={prefix}", "seaweedfs"], check=True)
    return prefix / "bin/weed"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def write_identity(server: S3Server) -> None:
    (server.folder / "credentials").write_text(
        f"[default]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {server.secret}\n"
    )
    identity = {
        "name": KEY_ID,
        "credentials": [{"accessKey": KEY_ID, "secretKey": server.secret}],
        "actions": ["Admin"],
    }
    (server.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=s3"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{request} {files}".split(), cwd=server.folder, check=True, capture_output=True)


@contextmanager
def s3_server() -> Iterator[S3Server]:
    weed = find_weed()
    ports = dict(zip(PORT_FLAGS, free_ports(len(PORT_FLAGS)), strict=True))
    command = [
        *("setpriv", "--pdeathsig=KILL", str(weed), "server", "-s3", "-dir=."),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-s3.config=s3.json", "-s3.cert.file=cert.pem", "-s3.key.file=key.pem"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *("-master.volumeSizeLimitMB=512", "-volume.max=32", "-volume.minFreeSpace=0"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    with tempfile.TemporaryDirectory(prefix="paddock-s3-", dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        endpoint = f"https://127.0.0.1:{ports['s3.port.https']}"
        server = S3Server(folder, endpoint, secrets.token_hex(20))
        write_identity(server)
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or server.takes_objects(), "SeaweedFS")
            assert process.returncode is None, (folder / "log").read_text()
            yield server
        finally:
            process.kill()
            process.wait()
            for part in PARTS:  # no flag moves these
                port = ports[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)
