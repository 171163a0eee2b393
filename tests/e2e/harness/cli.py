"""Running the `paddock` program."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.sanitizers import sanitizer_report

ROOT = Path(__file__).resolve().parents[3]
BIN_DIR = Path(os.environ.get("PADDOCK_BIN_DIR", ROOT / "build/asan/bin")).resolve()
RELEASE_DIR = ROOT / "build/release/bin"

# These would lead the program to another fleet than the test's.
ADDRESSING = ("PADDOCK_URL", "PADDOCK_API_KEY", "PADDOCK_CA_FILE", "PADDOCK_STATE_DIR")

Argument = str | Path


@dataclass(frozen=True)
class Cli:
    """The CLI with some variables, perhaps below a wrapper such as `unshare`."""

    variables: Mapping[str, str] = field(default_factory=dict)
    wrapper: Sequence[str] = ()
    programs: Path = BIN_DIR

    def with_variables(self, **variables: str) -> "Cli":
        return replace(self, variables={**self.variables, **variables})

    def under(self, *wrapper: str) -> "Cli":
        return replace(self, wrapper=(*self.wrapper, *wrapper))

    def argv(self, *args: Argument) -> list[str]:
        return [*self.wrapper, str(self.programs / "paddock"), *map(str, args)]

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in ADDRESSING}
        return {**inherited, **self.variables}

    def __call__(
        self, *args: Argument, stdin: str = "", check: bool = True, timeout: float = 480
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end. Bytes that are not UTF-8 travel as surrogate escapes."""
        result = subprocess.run(
            self.argv(*args),
            env=self.environment(),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        report = sanitizer_report(result.stderr)
        assert not report, report
        if check:
            assert result.returncode == 0, f"{args} exited {result.returncode}: {result.stderr}"
        return result

    def json(self, command: str, *args: Argument, check: bool = True) -> Any:
        """The result of a command such as "sandbox list" with --json."""
        return json.loads(self(*command.split(), "--json", *args, check=check).stdout)

    def commands(self) -> list[str]:
        """All that --help lists, as in "sandbox cp"."""
        return re.findall(r"^  ([a-z]+(?: [a-z-]+)?) +[A-Z]", self("--help").stdout, re.MULTILINE)

    def fails(self, *args: Argument) -> str:
        """The error of a command that must fail."""
        result = self(*args, check=False)
        assert result.returncode > 0, f"{args} exited {result.returncode}: {result.stdout}"
        return result.stderr

    def start(self, *args: Argument, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a command, with pipes for stdin and stdout unless `options` say otherwise."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(self.argv(*args), env=self.environment(), **options)
