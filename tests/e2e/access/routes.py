"""E2B's routes, from the tables in the source of the gateway's adapter, and a request for each."""

import json
import re
from typing import Any

import httpx

from access.belongings import FILE, Ids
from harness.api import STREAM_JSON, UNARY_JSON, envelope
from harness.cli import ROOT
from harness.envd import connect_frames

ADAPTER = ROOT / "services/api-gateway/e2b"
CONTROL = "".join(path.read_text() for path in sorted(ADAPTER.glob("control/*.c")))
ENVD = "".join(path.read_text() for path in sorted(ADAPTER.glob("envd/*.c")))
ROUTES = [f"{a} {b}" for a, b in re.findall(r'\{"([A-Z]+)", "(/.*?)",\s+\.serve', CONTROL)]
ENVD_CALLS = sorted(set(re.findall(r'"(/\w+\.\w+/\w+)"', ENVD)))

OPEN = {"GET /health"}
# These take a token, and never a key.
BY_TOKEN = {route for route in ROUTES if "/volumecontent/" in route}
BY_TOKEN |= {"PUT /templates/?*/files/?*"}
# What a * stands for, by the segment before it.
SEGMENTS = {"sandboxes": "sandbox_id", "secrets": "secret", "templates": "template"}
SEGMENTS |= {"aliases": "template", "builds": "build_id", "files": "key"}
SEGMENTS |= {"volumes": "volume", "volumecontent": "volume"}


def body_for(route: str, ids: Ids) -> dict[str, Any]:
    bodies: dict[str, dict[str, Any]] = {
        "POST /sandboxes": {"templateID": ids.snapshot},
        "POST /sandboxes/?*/connect": {"timeout": 60},
        "POST /sandboxes/?*/timeout": {"timeout": 60},
        "POST /secrets": {"name": "other", "value": "made-up"},
        "POST /secrets/?*": {"value": "made-up"},
        "POST /volumes": {"name": "other"},
        "POST /templates": {"name": "other"},
        "PATCH /templates/?*": {"public": False},
        "POST /templates/tags": {"target": f"{ids.template}:{ids.build_id}", "tags": ["x"]},
        "DELETE /templates/tags": {"name": ids.template, "tags": ["x"]},
        "POST /templates/?*/builds/?*": {"fromTemplate": "base"},
        "PATCH /volumecontent/?*/path": {"mode": 0o600},
    }
    return bodies.get(route, {})


def ask(http: httpx.Client, route: str, ids: Ids, secret: str | None) -> httpx.Response:
    """It shows the secret in every place that a route reads one from."""
    method, pattern = route.split()
    path = re.sub(r"(\w+)/\?\*", lambda m: f"{m[1]}/{getattr(ids, SEGMENTS[m[1]])}", pattern)
    query = {"path": FILE} if "volumecontent" in route else {}
    query |= {"sandbox_ids": ids.sandbox_id} if route == "GET /sandboxes/metrics" else {}
    query |= {"token": secret} if secret and route == "PUT /templates/?*/files/?*" else {}
    headers = {"X-API-Key": secret, "Authorization": f"Bearer {secret}"} if secret else {}
    body = None if method == "GET" else body_for(route, ids)
    return http.request(method, path, params=query, headers=headers, json=body)


def ask_inside(http: httpx.Client, path: str, sandbox_id: str, secret: str | None) -> str:
    """The code of Connect's error."""
    process = {"process": {"pid": 1}}
    requests: dict[str, dict[str, Any]] = {
        "Start": {"process": {"cmd": "true"}},
        "StreamInput": {"start": process},
        "SendSignal": {**process, "signal": "SIGNAL_SIGKILL"},
        "SendInput": {**process, "input": {"stdin": "eA=="}},
        "Update": {**process, "pty": {"size": {"cols": 80, "rows": 24}}},
    }
    name = path.rpartition("/")[2]
    body = json.dumps(requests.get(name, {"path": FILE} | process)).encode()
    headers = {"E2b-Sandbox-Id": sandbox_id} | ({"X-Access-Token": secret} if secret else {})
    reply = http.post(path, content=body, headers=headers | {"Content-Type": UNARY_JSON})
    if reply.status_code != 415:
        return str(reply.json().get("code"))
    reply = http.post(path, content=envelope(body), headers=headers | {"Content-Type": STREAM_JSON})
    return str(list(connect_frames(reply))[-1].get("error", {}).get("code"))


def transfer_statuses(http: httpx.Client, sandbox_id: str, secret: str | None) -> set[int]:
    """Of a download and an upload."""
    headers = {"E2b-Sandbox-Id": sandbox_id} | ({"X-Access-Token": secret} if secret else {})
    return {
        http.request(method, f"/files?path={FILE}", headers=headers, files=files).status_code
        for method, files in (("GET", None), ("POST", {"file": (FILE, b"x")}))
    }
