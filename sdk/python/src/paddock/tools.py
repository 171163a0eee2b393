"""MCP servers, whose tools sandboxes use at TOOLS_URL as far as their policies allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from paddock import _wire
from paddock.models import Word
from paddock.policy import Policy, Texts

TOOLS_URL = "http://tools.paddock.internal/mcp"
"""Inside a sandbox."""


class ToolState(Word):
    UNKNOWN = "unknown"
    ACCEPTED = "accepted"
    NEW = "new"
    """Held, as is the next."""
    CHANGED = "changed"
    GONE = "gone"
    """It was accepted, and its server no longer lists it."""


class ToolSharing(Word):
    """Which callers share a server's sandbox, and so its files."""

    UNKNOWN = "unknown"
    TENANT = "tenant"
    OWNER = "owner"
    NONE = "none"


@dataclass(frozen=True)
class RemoteToolServer:
    """It speaks streamable HTTP. In a header's value, `${secrets.NAME}` stands for that secret."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ToolProcess:
    """It speaks on stdin and stdout, in a sandbox of its own.

    In `argv` and `env`, `${secrets.NAME}` becomes that secret's placeholder.
    """

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    setup: Texts = ()
    """Lines for `sh -c`, which run once in each new sandbox."""
    template: str = ""
    image: str = ""
    vcpus: int = 0
    memory_mib: int = 0
    disk_mib: int = 0
    policy: Policy | None = None
    volumes: _wire.Mounts = ()
    sharing: ToolSharing | str = ToolSharing.TENANT
    idle_timeout: _wire.Seconds | None = None


@dataclass(frozen=True)
class ToolServer:
    name: str
    description: str
    transport: RemoteToolServer | ToolProcess | None
    """Only admins see it."""
    unprefixed: bool
    call_timeout: timedelta
    refresh_interval: timedelta
    create_time: datetime
    update_time: datetime
    refresh_time: datetime
    protocol_version: str
    accepted_tool_count: int
    held_tool_count: int
    warnings: tuple[str, ...]
    """Why tools that it listed were left out."""


@dataclass(frozen=True)
class Tool:
    server: str
    name: str
    exposed_name: str
    """What sandboxes call it."""
    state: ToolState
    description: str
    definition: dict[str, Any]
    digest: str
    accepted_definition: dict[str, Any] | None
    """Set if it has changed or gone."""
