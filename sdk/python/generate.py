"""Writes the parts of the package that nobody writes by hand. Every build runs it.

paddock.v1 has the messages, from the repository's protos. paddock._sync is the blocking API: the
modules of paddock.aio, line for line, without `async` and `await`.
"""

import io
import re
import shutil
import subprocess
import sys
import tokenize
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTO_ROOT = HERE.parent.parent / "proto"
PACKAGE = HERE / "src/paddock"

BLOCKING_NAMES = {
    "async": "",
    "await": "",
    "aio": "_sync",
    "tasks": "threads",
    "__aenter__": "__enter__",
    "__aexit__": "__exit__",
    "__aiter__": "__iter__",
    "__anext__": "__next__",
    "aclosing": "closing",
    "anext": "next",
    "asynccontextmanager": "contextmanager",
    "AsyncGenerator": "Generator",
    "AsyncIterator": "Iterator",
    "StopAsyncIteration": "StopIteration",
}


def write_messages() -> None:
    protos = sorted(PROTO_ROOT.glob("paddock/v1/*.proto"))
    if not protos:
        if any(PACKAGE.glob("v1/*_pb2.py")):  # a source distribution comes with them
            return
        sys.exit(f"{PROTO_ROOT} is missing: install from a whole checkout of Paddock")
    for old in PACKAGE.glob("v1/*_pb2.py*"):
        old.unlink()
    out = PACKAGE.parent
    options = [f"--proto_path={PROTO_ROOT}", f"--python_out={out}", f"--pyi_out={out}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], check=True)
    for stub in PACKAGE.glob("v1/*.pyi"):  # protoc's stubs do not pass mypy --strict
        stub.write_text(f"# mypy: ignore-errors\n{stub.read_text('utf-8')}", "utf-8")


def names_in(source: str) -> Iterator[tokenize.TokenInfo]:
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return (token for token in tokens if token.type == tokenize.NAME)


def blocking_form(source: str) -> str:
    """Only names change, so strings and comments stay as they are."""
    lines = io.StringIO(source).readlines()
    for name in reversed([each for each in names_in(source) if each.string in BLOCKING_NAMES]):
        (row, start), (_, end) = name.start, name.end
        line, blocking = lines[row - 1], BLOCKING_NAMES[name.string]
        lines[row - 1] = line[:start] + blocking + line[end if blocking else end + 1 :]
    return re.sub(r"\bAwaitable\[([^][]*)\]", r"\1", "".join(lines))


def write_blocking_api() -> None:
    target = PACKAGE / "_sync"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    (target / "__init__.py").write_text('"""Generated from paddock.aio: edit that instead."""\n')
    for module in PACKAGE.glob("aio/*.py"):
        if module.name != "__init__.py":
            (target / module.name).write_text(blocking_form(module.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    write_messages()
    write_blocking_api()
