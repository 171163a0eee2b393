"""A real S3 server, SeaweedFS, among the mocks and with TLS."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.api import Reply, curl
from harness.tools import tool
from harness.waiting import wait_until
from harness.world import S3_ADDRESS, World

BUCKET = "paddock"
KEY_ID = "paddock-tests"
PARTS = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class S3Server:
    folder: Path
    endpoint: str
    secret: str
    ca_file: Path

    @property
    def settings(self) -> dict[str, str]:
        """The keys below storage.s3."""
        return {
            "endpoint": self.endpoint,
            "bucket": BUCKET,
            "credentials_file": str(self.folder / "credentials"),
            "ca_file": str(self.ca_file),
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


def choose_ports() -> dict[str, int]:
    """The ports name sockets in /tmp, which other runs share."""
    flags = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
    first = 10000 + len(flags) * secrets.randbelow(2500)
    return {"s3.port.https": 443} | {flag: first + index for index, flag in enumerate(flags)}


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


@contextmanager
def s3_server(world: World) -> Iterator[S3Server]:
    weed = tool("seaweedfs", "weed")
    ports = choose_ports()
    certificate, key = world.certificates.files()
    command = [
        *("setpriv", "--pdeathsig=KILL", str(weed), "server", "-s3", "-dir=."),
        *(f"-ip={S3_ADDRESS}", f"-ip.bind={S3_ADDRESS}"),
        *("-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-s3.config=s3.json", f"-s3.cert.file={certificate}", f"-s3.key.file={key}"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *("-master.volumeSizeLimitMB=512", "-volume.max=32", "-volume.minFreeSpace=0"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    with tempfile.TemporaryDirectory(prefix="paddock-s3-", dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        ca_file = world.certificates.ca_file
        server = S3Server(folder, f"https://{S3_ADDRESS}", secrets.token_hex(20), ca_file)
        write_identity(server)
        with (folder / "log").open("wb") as log:
            process = world.inside(
                lambda: subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            )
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
