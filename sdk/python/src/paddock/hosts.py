"""The machines that run sandboxes, and the tokens that they join with."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Host:
    id: str
    ready: bool
    runtime: str
    runtime_reason: str
    max_sandbox_vcpus: int
    total_memory_mib: int
    memory_used_mib: int
    sandbox_count: int
    pooled_count: int
    pool_size: int
    labels: dict[str, str]
    cpu_features: list[str]
    total_vcpus: int
    """0 for no limit."""
    vcpus_used: int
    templates: list[str]
    heartbeat_time: datetime
    fetched_bytes: int
    egress_connected: bool
    cordoned: bool
    draining: bool


@dataclass(frozen=True)
class HostDetails:
    host: Host
    remaining_count: int
    """Its sandboxes, and those that have left it and do not run yet. A drain is done at 0."""
    obstacle: str
    """Why some sandbox of a draining host cannot move now."""
    certificate_expire_time: datetime | None


@dataclass(frozen=True)
class JoinToken:
    id: str
    uses_left: int
    create_time: datetime
    expire_time: datetime


@dataclass(frozen=True)
class NewJoinToken:
    token: JoinToken
    secret: str = field(repr=False)
    """What `paddock host join` takes."""
