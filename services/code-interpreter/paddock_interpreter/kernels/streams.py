"""A kernel's standard output and error.

They are plain pipes, so that they hold what its child processes write too, and so that code which
writes faster than the client reads simply blocks.
"""

import asyncio
import codecs
import os
from contextlib import suppress

from .. import events
from ..events import Event
from ..waiting import settle

# As in Jupyter, a burst of lines is one message.
GATHER_SECONDS = 0.2
GATHER_CHARACTERS = 256 * 1024
# The most that a pipe can be made to hold, so that one read empties it.
PIPE_BYTES = 1024 * 1024


class Pipe:
    def __init__(self, name: str) -> None:
        self.name = name
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> str:
        with suppress(BlockingIOError):
            return self._decoder.decode(os.read(self.reader, PIPE_BYTES))
        return ""


class Streams:
    """Gathers text until it is taken. The write ends stay open here, so the pipes never end."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pipes = [Pipe("stdout"), Pipe("stderr")]
        self.stdout, self.stderr = (pipe.writer for pipe in self._pipes)
        self._gathered: dict[str, str] = {}
        self._timer: asyncio.TimerHandle | None = None
        self.wanted = True  # if false, text is dropped
        self.due: asyncio.Future[None] = self._loop.create_future()  # when it is time to take
        self._watch()

    def take(self) -> list[Event]:
        """All that has been written up to now."""
        for pipe in self._pipes:
            self._read(pipe)
        gathered, self._gathered = self._gathered, {}
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.due.done():
            self.due = self._loop.create_future()
            self._watch()
        return [events.output(name, text) for name, text in gathered.items()]

    def close(self) -> None:
        """What has been written can still be taken."""
        for pipe in self._pipes:
            self._read(pipe)
            self._loop.remove_reader(pipe.reader)
            os.close(pipe.reader)
            os.close(pipe.writer)
        self._pipes = []

    def _watch(self) -> None:
        for pipe in self._pipes:
            self._loop.add_reader(pipe.reader, self._read, pipe)

    def _read(self, pipe: Pipe) -> None:
        text = pipe.read()
        if not text or not self.wanted:
            return
        self._gathered[pipe.name] = self._gathered.get(pipe.name, "") + text
        if len(self._gathered[pipe.name]) >= GATHER_CHARACTERS:
            self._loop.remove_reader(pipe.reader)
            settle(self.due)
        elif not self._timer:
            self._timer = self._loop.call_later(GATHER_SECONDS, settle, self.due)
