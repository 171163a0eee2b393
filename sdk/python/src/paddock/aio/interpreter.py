"""The code interpreter of the template `code-interpreter-v1`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from paddock import _code_wire, _wire
from paddock._io import tasks as io
from paddock.aio import _code_http
from paddock.aio.ports import Ports
from paddock.errors import AbortedError, DeadlineExceededError, InvalidArgumentError
from paddock.executions import CodeContext, CodeFailure, CodeResult, Execution

ResultHandler = Callable[[CodeResult], object]
FailureHandler = Callable[[CodeFailure], object]


class Contexts:
    """A sandbox's kernels, as `sandbox.contexts`. Each language also has a default one."""

    def __init__(self, ports: Ports, call_timeout: float) -> None:
        self._ports = ports
        self._call_timeout = call_timeout

    async def create(self, language: str = "python", *, cwd: _wire.GuestPath = "") -> CodeContext:
        body = {"language": language, "cwd": _wire.to_text(_wire.to_bytes(cwd)) or None}
        reply = await self._call("POST", "/contexts", body)
        with _code_wire.decoding():
            return _code_wire.context(json.loads(reply))

    async def list(self) -> list[CodeContext]:
        reply = await self._call("GET", "/contexts")
        with _code_wire.decoding():
            return [_code_wire.context(each) for each in json.loads(reply)]

    async def restart(self, context: CodeContext | str) -> None:
        """It keeps its id, and loses its variables."""
        await self._call("POST", f"{_path_of(context)}/restart")

    async def delete(self, context: CodeContext | str) -> None:
        await self._call("DELETE", _path_of(context))

    async def _call(self, method: str, path: str, body: object = None) -> bytes:
        lines = _code_http.request(self._ports, method, path, body, timeout=self._call_timeout)
        async with contextlib.aclosing(lines):
            return await anext(lines, b"")


def _id_of(context: CodeContext | str) -> str:
    name = context if isinstance(context, str) else context.id
    if not name:
        raise InvalidArgumentError("a context's id cannot be empty")
    return name


def _path_of(context: CodeContext | str) -> str:
    return f"/contexts/{quote(_id_of(context), safe='')}"


@dataclass
class Recorder:
    """Hands an execution's events to their handlers, and keeps the first `room` bytes of them."""

    handlers: Mapping[str, Callable[[Any], object] | None]
    room: int
    ended: bool = False
    _kept: dict[str, list[Any]] = field(
        default_factory=lambda: {"stdout": [], "stderr": [], "result": []}
    )
    _error: CodeFailure | None = None
    _number: int | None = None
    _missed: int = 0

    async def add(self, line: bytes) -> None:
        with _code_wire.decoding():
            event = json.loads(line)
            kind = _code_wire.required(event, "type", str)
            value = self._read(kind, event)
        if kind in self._kept:
            self._keep(kind, value, len(line))
        if handler := self.handlers.get(kind):
            await io.notify(handler, value)

    def _read(self, kind: str, event: _code_wire.Json) -> object:
        if kind in ("stdout", "stderr"):
            return _code_wire.required(event, "text", str)
        if kind == "result":
            return _code_wire.result(event)
        if kind == "error":
            self._error = _code_wire.failure(event)
            return self._error
        if kind == "number_of_executions":
            self._number = _code_wire.required(event, "execution_count", int)
        self.ended |= kind == "end_of_execution"
        return None

    def _keep(self, kind: str, value: object, size: int) -> None:
        self.room -= size
        if self.room >= 0:
            self._kept[kind].append(value)
        else:
            self._missed += size

    def execution(self) -> Execution:
        return Execution(
            results=self._kept["result"],
            stdout="".join(self._kept["stdout"]),
            stderr="".join(self._kept["stderr"]),
            error=self._error,
            timed_out=not self.ended,
            number=self._number,
            missed_bytes=self._missed,
        )


async def execute(
    ports: Ports,
    code: str,
    language: str | None,
    context: CodeContext | str | None,
    env: Mapping[str, str] | None,
    timeout: _wire.Seconds | None,
    recorder: Recorder,
) -> Execution:
    """See `Sandbox.run_code`."""
    if language is not None and context is not None:
        raise InvalidArgumentError("give a language or a context, which has one, but not both")
    body = {
        "code": code,
        "language": language,
        "context_id": None if context is None else _id_of(context),
        "env_vars": dict(env) if env else None,
    }
    seconds = None if timeout is None else _wire.seconds(timeout)
    lines = _code_http.request(ports, "POST", "/execute", body, timeout=seconds)
    async with contextlib.aclosing(lines):
        while not recorder.ended:
            try:
                line = await anext(lines, b"")
            except DeadlineExceededError:
                break
            if not line.endswith(b"\n"):
                raise AbortedError("the interpreter's reply ended before the execution did")
            await recorder.add(line)
    return recorder.execution()
