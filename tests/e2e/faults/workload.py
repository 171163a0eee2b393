"""Clients that use the fleet as agents do, and note what it has acknowledged."""

import itertools
import random
import threading
from collections.abc import Callable
from datetime import timedelta

from faults.history import Call, History, Write, now
from paddock import (
    Client,
    PaddockError,
    Retention,
    Sandbox,
    SandboxNotRunningError,
    Snapshot,
    Tier,
)

MAX_SANDBOXES, MAX_SNAPSHOTS = 3, 2
THINKING_SECONDS = 0.3
RETENTION = Retention([Tier(timedelta(seconds=5), timedelta(minutes=2))])
NUMBERS = itertools.count()


class Agent:
    """It has sandboxes of its own, and makes one call at a time."""

    def __init__(self, client: Client, history: History, template: Snapshot, allow: str) -> None:
        self._client = client
        self._history = history
        self._template = template
        self._allow = allow
        self.sandboxes: list[Sandbox] = []
        self.snapshots: dict[Snapshot, Call] = {}

    def create(self, source: Snapshot | None = None) -> Sandbox:
        sandbox = Sandbox.create(
            source or self._template, allow=self._allow, retention=RETENTION, client=self._client
        )
        if source:
            self._history.origins[sandbox.id] = self.snapshots[source]
        self.sandboxes.append(sandbox)
        return sandbox

    def write(self, sandbox: Sandbox) -> None:
        """It also reads the whole log, and resumes a sandbox that is paused."""
        try:
            self._append(sandbox)
        except SandboxNotRunningError:
            sandbox.resume()
            self._append(sandbox)

    def _append(self, sandbox: Sandbox) -> None:
        number, begin = next(NUMBERS), now()
        log = sandbox.run(f"echo {number} >>log && cat log", check=True).stdout
        seen = frozenset(map(int, log.split()))
        self._history.writes.append(Write(sandbox.id, begin, now(), number, seen))

    def _note_save(self, sandbox: Sandbox, save: Callable[[], object]) -> Call:
        begin = now()
        save()
        self._history.saves.append(call := Call(sandbox.id, begin, now()))
        return call

    def pause(self, sandbox: Sandbox) -> None:
        self._note_save(sandbox, sandbox.pause)

    def snapshot(self, sandbox: Sandbox) -> None:
        taken: list[Snapshot] = []
        call = self._note_save(sandbox, lambda: taken.append(sandbox.snapshot()))
        self.snapshots[taken[0]] = call

    def fork(self, sandbox: Sandbox) -> None:
        call = self._note_save(sandbox, lambda: self.sandboxes.extend(sandbox.fork()))
        child = self.sandboxes[-1]
        self._history.origins[child.id] = call
        if child.info().state == "failed":
            self._discard(child)

    def restore(self, snapshot: Snapshot) -> None:
        """The new sandbox is read before it is deleted, as each one is."""
        self.create(snapshot)
        del self.snapshots[snapshot]
        self._client.snapshots.delete(snapshot)

    def delete(self, sandbox: Sandbox) -> None:
        self.write(sandbox)
        self._discard(sandbox)

    def _discard(self, sandbox: Sandbox) -> None:
        sandbox.delete()
        self.sandboxes.remove(sandbox)

    def _choose(self, dice: random.Random) -> tuple[str, Callable[[], object]]:
        has_room = len(self.sandboxes) < MAX_SANDBOXES
        options: list[tuple[str, Callable[[], object]]] = [("create", self.create)] * has_room
        if self.snapshots and has_room:
            options += [("restore", lambda: self.restore(next(iter(self.snapshots))))] * 2
        if self.sandboxes:
            sandbox = dice.choice(self.sandboxes)
            actions = [self.write] * 6 + [self.pause, self.delete] * 2 + [self.fork] * has_room
            actions += [self.snapshot] * (len(self.snapshots) < MAX_SNAPSHOTS)
            options += [(each.__name__, lambda act=each: act(sandbox)) for each in actions]
        return dice.choice(options)

    def _try(self, name: str, action: Callable[[], object]) -> None:
        """Any call may be refused. What matters is that those which succeed were true."""
        try:
            action()
            self._history.outcomes[f"{name}: OK"] += 1
        except PaddockError as error:
            self._history.outcomes[f"{name}: {error.reason or error.code}"] += 1
            self._history.note(f"{name}: {error}")

    def work(self, dice: random.Random, stop: threading.Event) -> None:
        while not stop.wait(THINKING_SECONDS):
            self._try(*self._choose(dice))

    def keep_writing(self, sandbox: Sandbox, stop: threading.Event) -> None:
        """More slowly, since each write reads all those before it."""
        while not stop.wait(2 * THINKING_SECONDS):
            self._try("write", lambda: self.write(sandbox))
