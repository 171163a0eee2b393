"""An interactive bash, because only that kind outlives an interrupt or a bad expansion.

Code and values reach it in files. Of a request, only checked names are in the lines that it reads.
"""

import os
import re
import shlex
from collections.abc import Iterable

from .. import events
from ..activation import Changes
from ..events import Event
from .channel import INSIDE, ChannelKernel, find_program
from .kernel import Cell

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class BashKernel(ChannelKernel):
    _finished = False

    def _command(self) -> list[str]:
        return [find_program("bash"), "--norc", "--noediting", "-i", "+m", "+H", "+o", "history"]

    async def _greet(self) -> None:
        script = shlex.join([str(INSIDE / "bash/kernel.sh"), str(self._folder)])
        self._writer.write(os.fsencode(f"source {script}\n"))
        await self._read_line()

    async def _submit(self, cell: Cell, changes: Changes) -> None:
        for name in cell.variables:
            if not NAME.fullmatch(name):
                raise ValueError(f"bash cannot set {name!r}")
        (self._folder / "cell").write_text(cell.code, encoding="utf-8")
        self._write_list("values", cell.variables.values())
        self._write_list("changes", list_changes(changes))
        own = (f'{name}="${{__values[{index}]}}"' for index, name in enumerate(cell.variables))
        source = 'builtin source "$__folder/cell" </dev/null >&"$__stdout" 2>&"$__stderr"'
        # An interrupt drops the rest of a line, so the end has a line of its own.
        lines = f"__begin {int(changes.cloned)}; {' '.join(own)} {source}\n__end\n"
        self._writer.write(lines.encode())
        self._finished = False

    def _write_list(self, name: str, items: Iterable[str]) -> None:
        (self._folder / name).write_bytes(b"".join(os.fsencode(item) + b"\0" for item in items))

    async def _receive(self) -> Event | None:
        if self._finished:
            return None
        status = int(await self._read_line() or b"")
        self._finished = True
        return status_error(status)

    def _last_words(self) -> Event | None:
        """Scripts often end in `exit`, which is no accident."""
        if self._own_exit is None or self._own_exit < 0:
            return super()._last_words()
        return status_error(self._own_exit)


def list_changes(changes: Changes) -> Iterable[str]:
    for name, value in changes.variables.items():
        if NAME.fullmatch(name):
            yield name if value is None else f"{name}={value}"


def status_error(status: int) -> Event | None:
    return events.error("ExitStatus", str(status)) if status else None
