"""Debian's docker-registry on loopback, and pushing images to it."""

import base64
import http.client
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.oci import Blob, Image, index
from harness.waiting import wait_until

# The tests have a network namespace to themselves, so these are free.
DEFAULT_REGISTRY = "127.0.0.1:5000"
PRIVATE_REGISTRY = "127.0.0.2:5000"
# Short names then mean the tests' own registry, which needs no grant.
BUILDER_SETTINGS = {
    "registry.default": DEFAULT_REGISTRY,
    "registry.plain_http": f"{DEFAULT_REGISTRY} {PRIVATE_REGISTRY}",
}

USERNAME, PASSWORD = "tester", "made-up-registry-password"
PASSWORD_BCRYPT = "$2b$04$nW0r03Jhaxv8zrvmWM2y9ei/nlcDprOHEwTADsjlGIvcELWzim4K2"


class Registry:
    """It runs as a context manager. With `login`, it wants USERNAME and PASSWORD."""

    def __init__(self, address: str = DEFAULT_REGISTRY, *, login: bool = False) -> None:
        self.address = address
        self._folder = Path(tempfile.mkdtemp(prefix="paddock-registry-", dir="/var/tmp"))
        self._settings: dict[str, Any] = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(self._folder)}},
            "http": {"addr": address},
        }
        self._headers: dict[str, str] = {}
        self._holders: dict[str, str] = {}  # a repository that has each blob
        if login:
            (self._folder / "logins").write_text(f"{USERNAME}:{PASSWORD_BCRYPT}\n")
            logins = {"realm": "tests", "path": str(self._folder / "logins")}
            self._settings["auth"] = {"htpasswd": logins}
            basic = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"

    def __enter__(self) -> "Registry":
        (self._folder / "settings.yaml").write_text(json.dumps(self._settings))
        with (self._folder / "log").open("wb") as log:
            command = ["docker-registry", "serve", str(self._folder / "settings.yaml")]
            self._server = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._answers, "the registry")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()
        shutil.rmtree(self._folder)

    def _answers(self) -> bool:
        assert self._server.poll() is None, (self._folder / "log").read_text()
        try:
            self._request("GET", "/v2/")
        except ConnectionRefusedError:
            return False
        return True

    def _request(self, method: str, target: str, body: Blob | None = None) -> str:
        """Returns the target that the reply's Location names."""
        connection = http.client.HTTPConnection(self.address)
        try:
            headers = self._headers | ({"Content-Type": body.media_type} if body else {})
            connection.request(method, target, body.data if body else None, headers)
            reply = connection.getresponse()
            assert reply.status < 300, f"{method} {target}: {reply.status} {reply.read()!r}"
            location = urlsplit(reply.headers.get("Location", ""))
            return f"{location.path}?{location.query}"
        finally:
            connection.close()

    def _push_blob(self, repository: str, blob: Blob) -> None:
        uploads = f"/v2/{repository}/blobs/uploads/"
        if holder := self._holders.get(blob.digest):
            self._request("POST", f"{uploads}?mount={blob.digest}&from={holder}")
            return
        upload = self._request("POST", uploads)
        self._request("PUT", f"{upload}&digest={blob.digest}", blob)
        self._holders[blob.digest] = repository

    def push(self, name: str, *images: Image) -> str:
        """Pushes REPOSITORY[:TAG] and returns its full name. Several images get an index."""
        repository, _, tag = name.partition(":")
        for image in images:
            for blob in image.blobs:
                self._push_blob(repository, blob)
            manifest = image.manifest
            self._request("PUT", f"/v2/{repository}/manifests/{manifest.digest}", manifest)
        top = index(images) if len(images) > 1 else images[0].manifest
        self._request("PUT", f"/v2/{repository}/manifests/{tag or 'latest'}", top)
        return f"{self.address}/{name}"

    def blob_file(self, blob: Blob) -> Path:
        """Where the registry stores it."""
        name = blob.digest.removeprefix("sha256:")
        return self._folder / f"docker/registry/v2/blobs/sha256/{name[:2]}/{name}/data"

    def downloads(self, blob: Blob) -> int:
        """How often it was fetched, by the registry's own log."""
        lines = (self._folder / "log").read_text().splitlines()
        return sum('"GET ' in line and f"/blobs/{blob.digest} " in line for line in lines)
