"""The languages, and the kernel of each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .bash import BashKernel
from .forks import Forker
from .kernel import Kernel, Setup
from .node import JavaScriptKernel, TypeScriptKernel
from .python import PythonKernel


class Launcher:
    def __init__(self, activation: Path, scratch: Path, preload: bool) -> None:
        self._setup = partial(Setup, activation=activation, scratch=scratch)
        self.kernels: dict[str, Callable[[Setup], Kernel]] = {
            "python": partial(PythonKernel, forker=Forker(preload)),
            "javascript": JavaScriptKernel,
            "typescript": TypeScriptKernel,
            "bash": BashKernel,
        }

    def launch(self, language: str, cwd: Path) -> Kernel:
        return self.kernels[language](self._setup(cwd))
