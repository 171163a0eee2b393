"""A git server, a pip index and an npm registry. Each has one thing, named `answer`."""

import asyncio
import io
import json
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

from harness.world.http import Request, Response

WHEEL_NAME = "answer-1-py3-none-any.whl"
NPM_MANIFEST = {"name": "answer", "version": "1.0.0"}


def wheel() -> bytes:
    files = {
        "answer.py": "VALUE = 42\n",
        "answer-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1\n",
        "answer-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "answer-1.dist-info/RECORD": "",
    }
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def pip_index(request: Request) -> Response:
    if request.path.endswith(WHEEL_NAME):
        return Response(body=wheel())
    if request.path == "/pip/answer/":
        page = f'<!DOCTYPE html><a href="{WHEEL_NAME}">{WHEEL_NAME}</a>'
        return Response(body=page.encode(), headers={"content-type": "text/html"})
    return Response(404)


def npm_package() -> bytes:
    files = {"package.json": json.dumps(NPM_MANIFEST), "index.js": "module.exports = 42"}
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def npm_registry(request: Request) -> Response:
    if request.path == "/npm/answer.tgz":
        return Response(body=npm_package())
    if request.path == "/npm/answer":
        dist = {"tarball": f"https://{request.headers['host']}/npm/answer.tgz"}
        versions = {"1.0.0": {**NPM_MANIFEST, "dist": dist}}
        listing = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        return Response(200, json.dumps(listing).encode(), {"content-type": "application/json"})
    return Response(404)


class GitServer:
    """git's own CGI program, for /git/answer.git."""

    def __init__(self, folder: Path) -> None:
        self.repository = folder / "git/answer.git"
        self.repository.mkdir(parents=True)
        self._variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
        }
        self.git("init", "--bare", "--initial-branch=main")
        commit = "commit refs/heads/main\ncommitter T <t@a.test> 0 +0000\ndata 5\nfirst\n"
        self.git("fast-import", stdin=f"{commit}M 644 inline answer\ndata 3\n42\n".encode())

    def git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        return subprocess.run(
            ["git", *arguments],
            cwd=self.repository,
            env={**self._variables, **variables},
            input=stdin,
            capture_output=True,
            check=True,
        ).stdout

    async def answer(self, request: Request) -> Response:
        output = await asyncio.to_thread(
            self.git,
            "http-backend",
            stdin=request.body,
            REQUEST_METHOD=request.method,
            PATH_INFO=request.path,
            QUERY_STRING=request.target.partition("?")[2],
            CONTENT_TYPE=request.headers.get("content-type", ""),
            HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
            HTTP_GIT_PROTOCOL=request.headers.get("git-protocol", ""),
        )
        head, _, body = output.partition(b"\r\n\r\n")
        lines = (line.partition(": ") for line in head.decode().splitlines())
        headers = {name.lower(): value for name, _, value in lines}
        return Response(int(headers.pop("status", "200")[:3]), body, headers)
