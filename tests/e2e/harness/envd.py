"""E2B's wire protocol by hand, for what its Python SDK does not send."""

import json
import os
import struct
from collections.abc import Iterator
from typing import Any

import httpx
from e2b import Sandbox


def http_client(headers: dict[str, str] | None = None) -> httpx.Client:
    return httpx.Client(
        base_url=os.environ["E2B_API_URL"], headers=headers, timeout=120, trust_env=False
    )


def control_plane(api_key: str | None = None) -> httpx.Client:
    return http_client({"X-API-Key": api_key or os.environ["E2B_API_KEY"]})


def envd_client(sandbox: Sandbox) -> httpx.Client:
    return http_client(sandbox.connection_config.sandbox_headers)


def stream_call(
    client: httpx.Client, path: str, request: Any, headers: dict[str, str] | None = None
) -> Iterator[Any]:
    """The frames of a streaming Connect call as they come, the closing one too."""
    message = json.dumps(request).encode()
    body = struct.pack(">BI", 0, len(message)) + message
    headers = {"Content-Type": "application/connect+json", **(headers or {})}
    with client.stream("POST", path, content=body, headers=headers) as response:
        assert response.status_code == 200
        yield from connect_frames(response)


def connect_frames(response: httpx.Response) -> Iterator[Any]:
    pending = b""
    for chunk in response.iter_bytes():
        pending += chunk
        while len(pending) >= (end := 5 + int.from_bytes(pending[1:5], "big")):
            yield json.loads(pending[5:end])
            pending = pending[end:]
