"""A sandbox's log and metrics. Both outlast it, and reading them wakes nothing."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from paddock import _wire
from paddock._transport import Transport
from paddock._wire import Seconds
from paddock.models import Word
from paddock.stream import Stream
from paddock.v1 import monitoring_pb2 as pb

_FOLLOW_SECONDS = 0.5
_PAGE_SIZE = 1000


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


class Logs:
    """`sandbox.logs`. A `level` means that level and above."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._sandbox_id = sandbox_id

    def list(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        level: LogLevel | str | None = None,
        sources: LogSource | str | Iterable[LogSource | str] = (),
        contains: str = "",
        newest_first: bool = False,
        page_size: int = _PAGE_SIZE,
    ) -> Iterator[LogEntry]:
        """In the order of their arrival, up to about a second ago."""
        request = self._request(since, until, level, sources, contains)
        request.newest_first = newest_first
        request.page_size = page_size
        for page in self._transport.pages(request, pb.ListSandboxLogResponse):
            yield from map(_entry, page.entries)

    def follow(
        self,
        *,
        since: datetime | None = None,
        level: LogLevel | str | None = None,
        sources: LogSource | str | Iterable[LogSource | str] = (),
        contains: str = "",
    ) -> Stream[LogEntry]:
        """The log, and then each new entry, until the sandbox is deleted or the stream closed."""
        request = self._request(since, None, level, sources, contains)
        closed = threading.Event()

        def entries() -> Iterator[LogEntry]:
            while not closed.is_set():
                page = self._transport.call(request, pb.ListSandboxLogResponse)
                yield from map(_entry, page.entries)
                request.page_token = page.follow_token
                if not page.next_page_token and (page.ended or closed.wait(_FOLLOW_SECONDS)):
                    return

        return Stream(entries(), closed.set)

    def _request(
        self,
        since: datetime | None,
        until: datetime | None,
        level: str | None,
        sources: str | Iterable[str],
        contains: str,
    ) -> pb.ListSandboxLogRequest:
        names = (_wire.enum_name("SANDBOX_LOG_SOURCE", LogSource, s) for s in _wire.texts(sources))
        return pb.ListSandboxLogRequest(
            sandbox_id=self._sandbox_id,
            page_size=_PAGE_SIZE,
            start_time=_wire.timestamp(since),
            end_time=_wire.timestamp(until),
            min_level=_wire.enum_name("SANDBOX_LOG_LEVEL", LogLevel, level),
            sources=[name for name in names if name],
            contains=contains,
        )


def list_metrics(
    transport: Transport,
    sandbox_id: str,
    since: datetime | None,
    until: datetime | None,
    step: Seconds | None,
) -> list[Metrics]:
    request = pb.ListSandboxMetricsRequest(
        sandbox_id=sandbox_id,
        start_time=_wire.timestamp(since),
        end_time=_wire.timestamp(until),
        step=_wire.duration(step),
    )
    return list(map(_metrics, transport.call(request, pb.ListSandboxMetricsResponse).metrics))


def latest_metrics(transport: Transport, sandbox_ids: str | Iterable[str]) -> dict[str, Metrics]:
    request = pb.BatchGetSandboxMetricsRequest(sandbox_ids=_wire.texts(sandbox_ids))
    reply = transport.call(request, pb.BatchGetSandboxMetricsResponse)
    return {sandbox_id: _metrics(sample) for sandbox_id, sample in reply.metrics.items()}


def _entry(message: pb.SandboxLogEntry) -> LogEntry:
    return LogEntry(
        time=_wire.time(message.time),
        level=_wire.word(LogLevel, pb.SandboxLogLevel, message.level),
        source=_wire.word(LogSource, pb.SandboxLogSource, message.source),
        message=message.message,
        fields=dict(message.fields),
    )


def _metrics(message: pb.SandboxMetrics) -> Metrics:
    return Metrics(
        time=_wire.time(message.time),
        duration=message.duration.ToTimedelta(),
        vcpus=message.vcpus,
        cpu_percent=message.cpu_percent,
        memory_used_bytes=message.memory_used_bytes,
        memory_cache_bytes=message.memory_cache_bytes,
        memory_total_bytes=message.memory_total_bytes,
        disk_used_bytes=message.disk_used_bytes,
        disk_total_bytes=message.disk_total_bytes,
        disk_read_bytes=message.disk_read_bytes,
        disk_written_bytes=message.disk_written_bytes,
        network_received_bytes=message.network_received_bytes,
        network_sent_bytes=message.network_sent_bytes,
    )
