"""All contexts: a default one for each language, and those that clients create."""

import asyncio
import os
from pathlib import Path

from .. import limits
from ..kernels.languages import Launcher
from .context import Context
from .refusal import Refusal

ALIASES = {"": "python", "js": "javascript", "ts": "typescript"}


class Contexts:
    def __init__(self, launcher: Launcher, home: Path, patience: float) -> None:
        self._launcher = launcher
        self._home = home
        self._patience = patience
        self._defaults = {language: self._new(language, home) for language in launcher.kernels}
        self._created: dict[str, Context] = {}
        self._warm_up = asyncio.create_task(self._defaults["python"].start())

    async def warm(self) -> None:
        """Waits for the first Python kernel, and raises Refusal if it failed.

        The other languages start at their first use, so that no two sandboxes share their seeds.
        """
        await asyncio.shield(self._warm_up)

    def all(self) -> list[Context]:
        return [*self._defaults.values(), *self._created.values()]

    def default(self, language: str) -> Context:
        return self._defaults[self._known(language)]

    def find(self, context_id: str) -> Context:
        for context in self.all():
            if context.id == context_id:
                return context
        raise Refusal(404, f"context {context_id[:100]} not found")

    async def create(self, language: str, cwd: str) -> Context:
        context = self._new(self._known(language), self._folder(cwd))
        if len(self._created) >= limits.CREATED_CONTEXTS:
            raise Refusal(429, f"there are {len(self._created)} contexts, the limit; remove one")
        self._created[context.id] = context
        try:
            await context.start()
        except Refusal:
            self.remove(context)
            raise
        return context

    def remove(self, context: Context) -> None:
        """A default context gets a successor."""
        context.remove()
        self._created.pop(context.id, None)
        if self._defaults[context.language] is context:
            self._defaults[context.language] = self._new(context.language, self._home)

    def _new(self, language: str, cwd: Path) -> Context:
        return Context(language, cwd, self._launcher, self._patience)

    def _known(self, language: str) -> str:
        name = language.strip().lower()
        name = ALIASES.get(name, name)
        if name not in self._defaults:
            known = ", ".join(self._defaults)
            raise Refusal(400, f"this template has no kernel for {language[:100]!r}, only {known}")
        return name

    def _folder(self, cwd: str) -> Path:
        folder = self._home / ("." + cwd[1:] if cwd.partition("/")[0] == "~" else cwd)
        if not os.path.isdir(folder):
            raise Refusal(400, f"cwd {cwd[:1000]!r} is not a directory")
        return folder
