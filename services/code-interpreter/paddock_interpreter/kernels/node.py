"""JavaScript and TypeScript. inside/node/kernel.js describes the messages."""

import json
from dataclasses import asdict

from .. import events
from ..activation import Changes
from ..events import Event
from .channel import INSIDE, ChannelKernel, find_program
from .kernel import Cell


class JavaScriptKernel(ChannelKernel):
    def _command(self) -> list[str]:
        script = str(INSIDE / "node/kernel.js")
        node = [find_program("node"), "--disable-warning=ExperimentalWarning", script]
        # Node cannot move a descriptor, and cells must find their standard input empty.
        return ["/bin/sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", *node]

    async def _greet(self) -> None:
        await self._read_line()

    async def _submit(self, cell: Cell, changes: Changes) -> None:
        request = {"cell": asdict(cell), "changes": asdict(changes)}
        self._writer.write(json.dumps(request).encode() + b"\n")

    async def _receive(self) -> Event | None:
        line = await self._read_line()
        if line is None:
            return events.result_too_large()
        reply = json.loads(line)
        if "result" in reply:
            return events.result({"text/plain": reply["result"]}, is_main=True)
        return events.error(**reply["error"]) if "error" in reply else None


class TypeScriptKernel(JavaScriptKernel):
    def _command(self) -> list[str]:
        return [*super()._command(), "--typescript"]
