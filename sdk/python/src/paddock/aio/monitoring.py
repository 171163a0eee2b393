from __future__ import annotations

from collections.abc import AsyncIterator, Iterable

from paddock import _wire
from paddock._wire import Seconds
from paddock.aio._transport import Transport
from paddock.aio.stream import Stream
from paddock.monitoring import LogEntry, LogLevel, LogSource, Metrics
from paddock.v1 import monitoring_pb2 as pb

_PAGE_SIZE = 1000


class Logs:
    """`sandbox.logs`. A `level` means that level and above."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._sandbox_id = sandbox_id

    async def list(
        self,
        *,
        since: _wire.Time | None = None,
        until: _wire.Time | None = None,
        level: LogLevel | str | None = None,
        sources: LogSource | str | Iterable[LogSource | str] = (),
        contains: str = "",
        newest_first: bool = False,
        page_size: int = _PAGE_SIZE,
    ) -> AsyncIterator[LogEntry]:
        """In the order of their arrival, up to about a second ago."""
        request = self._request(since, until, level, sources, contains)
        request.newest_first = newest_first
        request.page_size = page_size
        async for page in self._transport.pages(request, pb.ListSandboxLogResponse):
            for each in page.entries:
                yield _entry(each)

    def follow(
        self,
        *,
        since: _wire.Time | None = None,
        level: LogLevel | str | None = None,
        sources: LogSource | str | Iterable[LogSource | str] = (),
        contains: str = "",
    ) -> Stream[LogEntry]:
        """The log, and then each new entry, until the sandbox is deleted or the stream closed."""
        request = self._request(since, None, level, sources, contains)
        pages = self._transport.follow(request, pb.ListSandboxLogResponse)
        return Stream((_entry(each) async for page in pages for each in page.entries), pages.close)

    def _request(
        self,
        since: _wire.Time | None,
        until: _wire.Time | None,
        level: str | None,
        sources: str | Iterable[str],
        contains: str,
    ) -> pb.ListSandboxLogRequest:
        return pb.ListSandboxLogRequest(
            sandbox_id=self._sandbox_id,
            page_size=_PAGE_SIZE,
            start_time=_wire.timestamp(since),
            end_time=_wire.timestamp(until),
            min_level=_wire.enum_name(pb.SandboxLogLevel, level),
            sources=_wire.enum_names(pb.SandboxLogSource, sources),
            contains=contains,
        )


async def list_metrics(
    transport: Transport,
    sandbox_id: str,
    since: _wire.Time | None,
    until: _wire.Time | None,
    step: Seconds | None,
) -> list[Metrics]:
    request = pb.ListSandboxMetricsRequest(
        sandbox_id=sandbox_id,
        start_time=_wire.timestamp(since),
        end_time=_wire.timestamp(until),
        step=_wire.duration(step),
    )
    reply = await transport.call(request, pb.ListSandboxMetricsResponse)
    return list(map(_metrics, reply.metrics))


async def latest_metrics(
    transport: Transport, sandbox_ids: str | Iterable[str]
) -> dict[str, Metrics]:
    request = pb.BatchGetSandboxMetricsRequest(sandbox_ids=_wire.texts(sandbox_ids))
    reply = await transport.call(request, pb.BatchGetSandboxMetricsResponse)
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
