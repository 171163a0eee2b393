from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from types import EllipsisType

Limit = int | None | EllipsisType


@dataclass(frozen=True)
class Quota:
    """None is no limit."""

    sandboxes: int | None
    vcpus: int | None
    memory_mib: int | None
    stored_bytes: int | None
    calls_per_second: int | None


@dataclass(frozen=True)
class QuotaUse:
    sandboxes: int
    vcpus: int
    memory_mib: int
    stored_bytes: int


@dataclass(frozen=True)
class QuotaStatus:
    quota: Quota
    use: QuotaUse


@dataclass(frozen=True)
class Usage:
    """What one tenant used in one period."""

    tenant_id: str
    tenant_name: str
    start_time: datetime
    end_time: datetime
    sandbox_seconds: float
    vcpu_seconds: float
    memory_mib_seconds: float
    storage_mib_seconds: float
    egress_sent_bytes: int
    egress_received_bytes: int
