"""The official `mcp` package as a client, driven from a test."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness.packages import packages_of
from harness.sanitizers import sanitizer_report

SDK = Path(__file__).parents[1] / "mcp_sdk"


class Session:
    def __init__(self, **setup: object) -> None:
        """`setup` has a `mode`, and either `url` and `headers` or `argv` and `env`."""
        command = [packages_of(SDK) / "bin/python", "-I", SDK / "drive.py"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._process = subprocess.Popen(command, text=True, **pipes)  # type: ignore[call-overload]
        self.revision = self._ask(setup)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        errors = self._process.communicate()[1]
        assert self._process.returncode == 0 and not sanitizer_report(errors), errors

    def _ask(self, question: object) -> Any:
        print(json.dumps(question), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, self._process.stderr.read()
        return json.loads(line)

    def tools(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self._ask([None, None])["tools"]}

    def result(self, tool: str, **arguments: object) -> Any:
        """Or the protocol's error, with `code` and `message`."""
        return self._ask([tool, arguments])

    def __call__(self, tool: str, **arguments: object) -> Any:
        """What a call that must succeed gives."""
        result = self.result(tool, **arguments)
        assert "structuredContent" in result and not result.get("isError"), result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def fails(self, tool: str, **arguments: object) -> str:
        """What the model reads of a call that must fail."""
        result = self.result(tool, **arguments)
        assert result.get("isError"), result
        return str(result["content"][0]["text"])
