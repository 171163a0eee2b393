"""The MCP project's conformance suite for servers."""

import json
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from harness.packages import node, packages_of
from harness.world.mcp import CURRENT, PREVIOUS

CONFORMANCE = Path(__file__).parents[1] / "conformance"
"""For the mark `packages`."""

# The released suite knows only revisions with a handshake, so the current one needs its successor.
SUITES = {
    PREVIOUS: ("@modelcontextprotocol/conformance", "--suite=all"),
    CURRENT: ("conformance-next", f"--requirements={CURRENT}"),
}

# Scenarios of what neither of Paddock's endpoints offers.
NOT_OFFERED = re.compile(
    "resource(s|-not)|prompts|completion|logging|sampling|elicitation|input-required|tasks"
)
# Checks in other scenarios that need those, or a tool that asks its client for something.
UNTESTABLE = {
    PREVIOUS: {},
    CURRENT: {
        "caching": {
            f"sep-2549-{kind}-list-caching-hints"
            for kind in ("prompts", "resources", "resources-templates")
        },
        "server-stateless": {
            "sep-2575-server-rejects-undeclared-capability",
            "sep-2575-missing-capability-http-400",
            "sep-2575-http-server-no-independent-requests-on-stream",
            "sep-2575-server-no-log-without-loglevel",
        },
        "http-custom-header-server-validation": {
            "sep-2243-server-no-xmcp-tool",
            "sep-2243-server-decode-base64",
            "sep-2243-server-validate-param-match",
            "sep-2243-server-reject-invalid-param-chars",
            "sep-2243-server-reject-param-mismatch",
        },
    },
}
# What needs no tool but the server's own.
OF_ANY_SERVER = {
    PREVIOUS: {"server-initialize", "ping", "tools-list", "dns-rebinding-protection"},
    CURRENT: {
        "tools-list",
        "dns-rebinding-protection",
        "http-header-validation",
        "server-sse-multiple-streams",
    },
}
# What needs the suite's tools.
OF_ITS_TOOLS = {"json-schema-2020-12"} | {
    f"tools-call-{kind}"
    for kind in (
        "simple-text",
        "image",
        "audio",
        "embedded-resource",
        "mixed-content",
        "error",
        "with-progress",
    )
}


@dataclass
class Report:
    """It leaves out the scenarios that are NOT_OFFERED, and those that found nothing to check."""

    passed: set[str] = field(default_factory=set)
    failed: dict[str, set[str]] = field(default_factory=dict)
    """The ids of the checks that failed, by scenario."""

    def add(self, scenario: str, checks: list[dict[str, str]]) -> None:
        statuses = [check["status"] for check in checks]
        print(f"{scenario}: {statuses.count('SUCCESS')} passed, {statuses.count('FAILURE')} failed")
        for check in checks:
            if check["status"] in ("FAILURE", "WARNING"):
                print(f"    {check['status']} {check['id']}: {check.get('errorMessage', ''):.200}")
        if NOT_OFFERED.search(scenario):
            return
        if "FAILURE" in statuses:
            self.failed[scenario] = {each["id"] for each in checks if each["status"] == "FAILURE"}
        elif "SUCCESS" in statuses:
            self.passed.add(scenario)


@contextmanager
def with_token(url: str, token: str) -> Iterator[str]:
    """A URL that needs no token, as the suite can send none."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value.strip() for name, value in self.headers.items()}
            options: Any = {
                "content": body,
                "headers": headers | {"Authorization": f"Bearer {token}"},
            }
            # The suite hangs up on what it does not need.
            with suppress(ConnectionError), client.stream(self.command, url, **options) as response:
                self.send_response(response.status_code)
                self.send_header("Content-Type", response.headers.get("content-type", "text/plain"))
                self.end_headers()
                self.wfile.writelines(response.iter_bytes())

        do_GET = do_DELETE = do_POST

        def log_message(self, *_: object) -> None:
            pass

    with (
        httpx.Client(timeout=120, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


def run_conformance(url: str, token: str, revision: str) -> Report:
    """Prints each scenario's result too."""
    package, selection = SUITES[revision]
    program = packages_of(CONFORMANCE) / "node_modules" / package / "dist/index.js"
    report = Report()
    with tempfile.TemporaryDirectory() as results, with_token(url, token) as open_url:
        options = (selection, f"--url={open_url}", f"--output-dir={results}")
        ran = subprocess.run(
            [node(), program, "server", *options], capture_output=True, check=False
        )
        for file in sorted(Path(results).glob("*/checks.json")):
            scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", file.parent.name)
            report.add(scenario, json.loads(file.read_text()))
    assert report.passed, ran
    return report
