"""A sandbox's log and metrics. Both outlast it, and reading them wakes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from paddock.models import Word


class LogLevel(Word):
    UNKNOWN = "unknown"
    DEBUG = "debug"
    INFO = "info"
    WARN = "warn"
    ERROR = "error"


class LogSource(Word):
    UNKNOWN = "unknown"
    LIFECYCLE = "lifecycle"
    COMMAND = "command"
    OUTPUT = "output"
    """Lines that a command wrote while no client was attached to it."""
    KERNEL = "kernel"


@dataclass(frozen=True)
class LogEntry:
    time: datetime
    level: LogLevel
    source: LogSource
    message: str
    fields: Mapping[str, str]
    """`event`, and as they apply `pid`, `exit_code`, `stream` and others."""


@dataclass(frozen=True)
class Metrics:
    """The `duration` up to `time`. The last four count what happened within it."""

    time: datetime
    duration: timedelta
    vcpus: int
    cpu_percent: float
    """From 0 to 100, of all vCPUs together."""
    memory_used_bytes: int
    memory_cache_bytes: int
    memory_total_bytes: int
    disk_used_bytes: int
    disk_total_bytes: int
    disk_read_bytes: int
    disk_written_bytes: int
    network_received_bytes: int
    network_sent_bytes: int
