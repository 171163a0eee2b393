from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from datetime import datetime

from paddock import _wire
from paddock._io import tasks as io
from paddock._wire import Seconds
from paddock.aio._transport import Transport
from paddock.aio.stream import Stream
from paddock.monitoring import LogEntry, LogLevel, LogSource, Metrics
from paddock.v1 import monitoring_pb2 as pb

_FOLLOW_SECONDS = 0.5
_PAGE_SIZE = 1000


class Logs:
    """`sandbox.logs`. A `level` means that level and above."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._sandbox_id = sandbox_id

    async def list(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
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
        since: datetime | None = None,
        level: LogLevel | str | None = None,
        sources: LogSource | str | Iterable[LogSource | str] = (),
        contains: str = "",
    ) -> Stream[LogEntry]:
        """The log, and then each new entry, until the sandbox is deleted or the stream closed."""
        request = self._request(since, None, level, sources, contains)
        closed = io.Flag()

        async def entries() -> AsyncIterator[LogEntry]:
            while not closed.is_set():
                page = await self._transport.call(request, pb.ListSandboxLogResponse)
                for each in page.entries:
                    yield _entry(each)
                request.page_token = page.follow_token
                if not page.next_page_token and (page.ended or await closed.wait(_FOLLOW_SECONDS)):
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


async def list_metrics(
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
