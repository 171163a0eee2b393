"""The server, started as the template starts it, with a folder in the place of a sandbox."""

import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

import pytest
from e2b import ConnectionConfig
from e2b_code_interpreter import Context, Execution, Sandbox
from packaging.version import Version

from harness import wait_until
from harness.cli import ROOT
from harness.packages import NODE, node, packages_of
from harness.tools import TOOLS_DIR

SERVICE = ROOT / "services/code-interpreter"
NPM_PACKAGES = SERVICE / "packages"
# Below the ports that Linux gives to clients, whose closed connections hold them for a minute.
PORTS = itertools.count(20000)


def language(name: str, *values: object):
    """A parameter set for a test, which is skipped where there is no Node.js for it."""
    missing = name not in ("python", "bash") and not has_node()
    reason = "Node.js comes from conda-forge, and there is no micromamba here"
    return pytest.param(name, *values, id=name, marks=pytest.mark.skipif(missing, reason=reason))


def has_node() -> bool:
    return bool(shutil.which("micromamba")) or (TOOLS_DIR / NODE).exists()


def stdout(execution: Execution) -> str:
    assert execution.error is None
    return "".join(execution.logs.stdout)


def read_events(reply: HTTPResponse) -> Iterator[dict]:
    """Without the keepalives, which come or not as the machine's load has it."""
    return (event for event in map(json.loads, reply) if event["type"] != "keepalive")


def read_until(reply: HTTPResponse, text: str) -> None:
    assert any(text in event.get("text", "") for event in read_events(reply))


class Server:
    def __init__(self, folder: Path, *options: str, python: Path = Path(sys.executable)) -> None:
        self.port = next(PORTS)
        self.home = folder / "home"
        self.site = folder / "site-packages"
        self.activation = folder / "activation"
        self._options = options
        self._python = python
        self.home.mkdir()
        self.site.mkdir()
        self.activate()
        url = f"http://127.0.0.1:{self.port}"
        self.sandbox = Sandbox(
            sandbox_id="native",
            sandbox_domain=None,
            envd_version=Version("0.6.4"),
            envd_access_token=None,
            traffic_access_token=None,
            connection_config=ConnectionConfig(
                api_key="none", api_url=url, sandbox_url=url, request_timeout=600
            ),
        )

    def __enter__(self) -> "Server":
        # Short, since it holds sockets.
        self._scratch = Path(tempfile.mkdtemp(prefix="kernels-"))
        places = [f"--home={self.home}", f"--activation={self.activation}"]
        places += [f"--scratch={self._scratch}", f"--port={self.port}"]
        self._process = subprocess.Popen(
            [SERVICE / "start", *places, *self._options], env=self._env(), start_new_session=True
        )
        try:
            wait_until(self.healthy, "the server", timeout=300)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _env(self) -> dict[str, str]:
        path = [self._python.parent, "/usr/bin", "/bin"]
        env = {"HOME": str(self.home), "PYTHONPATH": str(self.site), "LANG": "C.UTF-8"}
        if has_node():
            path.insert(1, node().parent)
            env["NODE_PATH"] = str(packages_of(NPM_PACKAGES) / "node_modules")
        return env | {"PATH": ":".join(map(str, path))}

    @property
    def pid(self) -> int:
        """The server's own, below the start script."""
        return int(Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text())

    def activate(self, **variables: str) -> None:
        """Does what the guest agent does in each new copy of a sandbox."""
        fields = ["1", secrets.token_hex(), *map("=".join, variables.items())]
        self.activation.write_text("".join(f"{field}\0" for field in fields))

    def healthy(self) -> bool:
        with suppress(ConnectionError), self.request("GET", "/health") as reply:
            return reply.status == 200
        return False

    @contextmanager
    def request(
        self, method: str, path: str, body: object = None, kind: str = "application/json"
    ) -> Iterator[HTTPResponse]:
        """The client goes away at the end of the block."""
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, sent, {"Content-Type": kind})
            yield connection.getresponse()
        finally:
            connection.close()

    def execute(self, code: str, **fields: object):
        return self.request("POST", "/execute", {"code": code, **fields})

    @contextmanager
    def context(self, name: str = "python", cwd: str | None = None) -> Iterator[Context]:
        context = self.sandbox.create_code_context(cwd, name)
        try:
            yield context
        finally:
            self.sandbox.remove_code_context(context)
