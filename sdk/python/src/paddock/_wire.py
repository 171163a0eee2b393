"""Between Python's values and the API's messages."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple, Protocol, TypeVar, cast, runtime_checkable

from google.protobuf.descriptor import Descriptor
from google.protobuf.duration_pb2 import Duration
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.wrappers_pb2 import UInt32Value, UInt64Value

from paddock import models
from paddock.chain import chain_of
from paddock.errors import InvalidArgumentError
from paddock.v1 import (
    effects_pb2,
    files_pb2,
    ports_pb2,
    processes_pb2,
    sandboxes_pb2,
    snapshots_pb2,
)

CHUNK_SIZE = 256 * 1024

W = TypeVar("W", bound=models.Word)


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


Seconds = float | timedelta
GuestPath = str | bytes | os.PathLike[str]
Time = datetime | timedelta
"""A time, or how long ago."""
Moment = models.Snapshot | str | Time
"""A snapshot, its id or name, a time, or how long ago."""
InMemory = str | bytes | bytearray | memoryview
Data = InMemory | Readable | Iterable[bytes | str]
Mounts = Mapping[str, str] | Iterable[models.VolumeMount]
"""Volumes by the paths that they are mounted at, or whole mounts."""


class Method(NamedTuple):
    path: str
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]


def method_of(request: Message) -> Method:
    """A request's type says which method it is for."""
    descriptor = cast(Descriptor, request.DESCRIPTOR)
    name = descriptor.name.removesuffix("Request")
    services = descriptor.file.services_by_name.values()
    service = next(each for each in services if name in each.methods_by_name)
    reply = GetMessageClass(service.methods_by_name[name].output_type)
    return Method(f"/{service.full_name}/{name}", type(request).SerializeToString, reply.FromString)


def to_bytes(value: GuestPath) -> bytes:
    """Bytes that are not UTF-8 make the round trip through text, as with `os.fsencode`."""
    plain = os.fspath(value)
    return plain if isinstance(plain, bytes) else plain.encode(errors="surrogateescape")


def to_text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def chunks(data: Data) -> Iterator[bytes]:
    """Pieces that fit in a message, each as soon as the source has it."""
    if isinstance(data, str):
        yield from chunks(to_bytes(data))
    elif isinstance(data, bytes | bytearray | memoryview):
        view = memoryview(data).cast("B")
        yield from (bytes(view[at : at + CHUNK_SIZE]) for at in range(0, len(view), CHUNK_SIZE))
    elif isinstance(data, Readable):
        read = getattr(data, "read1", data.read)
        while piece := read(CHUNK_SIZE):
            yield from chunks(piece)
    else:
        for piece in data:
            yield from chunks(piece)


def seconds(value: Seconds) -> float:
    return value.total_seconds() if isinstance(value, timedelta) else value


def duration(value: Seconds | None) -> Duration | None:
    if value is None:
        return None
    message = Duration()
    message.FromTimedelta(value if isinstance(value, timedelta) else timedelta(seconds=value))
    return message


def timestamp(value: Time | None) -> Timestamp | None:
    if value is None:
        return None
    if isinstance(value, timedelta):
        value = datetime.now(timezone.utc) - value
    message = Timestamp()
    message.FromDatetime(value.astimezone(timezone.utc))
    return message


def optional_count(value: int | None) -> UInt32Value | None:
    return None if value is None else UInt32Value(value=value)


def point(moment: Moment | None, before_event: int | None = None) -> sandboxes_pb2.Point | None:
    if moment is None:
        return None if before_event is None else sandboxes_pb2.Point(before_event=before_event)
    if before_event is not None:
        raise InvalidArgumentError("go back either `at` a moment or `before` an event, not both")
    if isinstance(moment, datetime | timedelta):
        return sandboxes_pb2.Point(time=timestamp(moment))
    return sandboxes_pb2.Point(snapshot=snapshot_name(moment))


def snapshot_name(value: models.Snapshot | str) -> str:
    return value.id if isinstance(value, models.Snapshot) else value


def retention(value: models.Retention | None) -> sandboxes_pb2.Retention | None:
    if value is None:
        return None
    message = sandboxes_pb2.Retention(max_bytes=value.max_bytes)
    for tier in value.tiers:
        message.tiers.add(interval=duration(tier.interval), keep_for=duration(tier.keep_for))
    return message


def credentials(
    login: models.RegistryCredentials | None,
) -> sandboxes_pb2.RegistryCredentials | None:
    if login is None:
        return None
    return sandboxes_pb2.RegistryCredentials(username=login.username, password=login.password)


def image_source(
    reference: str, login: models.RegistryCredentials | None, pull_policy: str | None
) -> sandboxes_pb2.ImageSource:
    return sandboxes_pb2.ImageSource(
        reference=reference,
        credentials=credentials(login),
        pull_policy=enum_name(sandboxes_pb2.PullPolicy, pull_policy),
    )


def volume_mounts(mounts: Mounts) -> list[sandboxes_pb2.VolumeMount]:
    if isinstance(mounts, Mapping):
        return [sandboxes_pb2.VolumeMount(volume=name, path=path) for path, name in mounts.items()]
    return [
        sandboxes_pb2.VolumeMount(volume=each.volume, path=each.path, read_only=each.read_only)
        for each in mounts
    ]


def port_settings(value: models.PortSettings | None) -> ports_pb2.PortSettings | None:
    if value is None:
        return None
    for port in (*value.public_ports, *value.tls_ports):
        if not 0 < port < 65536:
            raise InvalidArgumentError(f"{port} is no port; give a number from 1 to 65535")
    return ports_pb2.PortSettings(
        public_ports=value.public_ports,
        all_public=value.all_public,
        host_header=value.host_header,
        tls_ports=value.tls_ports,
        token_generation=value.token_generation,
    )


def texts(value: int | str | Iterable[int | str]) -> list[str]:
    """A lone string is one item, and not its letters."""
    return [str(value)] if isinstance(value, int | str) else [str(each) for each in value]


def enum_name(wire: EnumTypeWrapper, value: str | None) -> str | None:
    return None if value is None else enum_names(wire, value)[0]


def enum_names(wire: EnumTypeWrapper, values: str | Iterable[str]) -> list[str]:
    """The API's names for words such as "read_only", which the CLI writes as "read-only"."""
    prefix = wire.Name(0).removesuffix("UNSPECIFIED")
    known = {name.removeprefix(prefix).lower(): name for name in wire.keys()[1:]}
    try:
        return [known[each.lower().replace("-", "_")] for each in texts(values)]
    except KeyError as unknown:
        what = prefix.lower().replace("_", " ").strip()
        message = f"unknown {what} {unknown}; choose from {', '.join(known)}"
        raise InvalidArgumentError(message) from None


def set_limits(message: Message, limits: Mapping[str, object]) -> list[str]:
    """Sets the fields of a Budget or a Quota, but for those that are `...` or None.

    It returns the names of those that are None.
    """
    for name, limit in limits.items():
        if limit is None or limit is ...:
            continue
        if isinstance(field := getattr(message, name), Duration):
            field.CopyFrom(cast(Duration, duration(cast(Seconds, limit))))
        elif isinstance(limit, int) and 0 <= limit < 2**64:
            field.CopyFrom(UInt64Value(value=limit))
        else:
            raise InvalidArgumentError(f"{name} is a whole number from 0 on, not {limit!r}")
    return [name for name, limit in limits.items() if limit is None]


def time(message: Timestamp) -> datetime:
    return message.ToDatetime(timezone.utc)


def optional_time(message: Message, name: str) -> datetime | None:
    return time(getattr(message, name)) if message.HasField(name) else None


def effects(message: effects_pb2.Effects) -> models.Effects:
    listed = [
        models.Effect(
            kind=word(models.EffectKind, effects_pb2.EffectKind, each.kind),
            target=each.target,
            read_only=each.read_only,
            count=each.count,
            sent_bytes=each.sent_bytes,
            secrets=list(each.secrets),
            first_time=time(each.first_time),
            last_time=time(each.last_time),
        )
        for each in message.effects
    ]
    volumes = list(message.writable_volumes)
    return models.Effects(
        listed, message.omitted_count, volumes, message.gap, time(message.since_time)
    )


def word(kind: type[W], wire: EnumTypeWrapper, number: int) -> W:
    prefix = wire.Name(0).removesuffix("UNSPECIFIED")
    name = wire.Name(number).removeprefix(prefix) if number in wire.values() else ""
    return kind.__members__.get(name, kind["UNKNOWN"])


def _retention(message: sandboxes_pb2.Retention) -> models.Retention:
    tiers = (
        models.Tier(tier.interval.ToTimedelta(), tier.keep_for.ToTimedelta())
        for tier in message.tiers
    )
    return models.Retention(tuple(tiers), message.max_bytes)


def _port_settings(message: ports_pb2.PortSettings) -> models.PortSettings:
    return models.PortSettings(
        public_ports=tuple(message.public_ports),
        all_public=message.all_public,
        host_header=message.host_header,
        tls_ports=tuple(message.tls_ports),
        token_generation=message.token_generation,
    )


def _recovery(message: sandboxes_pb2.Recovery) -> models.Recovery:
    return models.Recovery(
        host_id=message.host_id,
        generation=message.generation,
        snapshot_id=message.snapshot_id,
        state_time=time(message.state_time),
        lost_time=message.lost_time.ToTimedelta(),
        obstacle=message.obstacle,
    )


def sandbox_info(message: sandboxes_pb2.Sandbox) -> models.SandboxInfo:
    lifecycle = message.lifecycle
    on_timeout = lifecycle.on_timeout or sandboxes_pb2.TIMEOUT_ACTION_PAUSE
    return models.SandboxInfo(
        id=message.id,
        owner=message.owner,
        chain=chain_of(message.chain),
        spiffe_id=message.spiffe_id,
        tokens=dict(message.tokens),
        template=message.template,
        state=word(models.SandboxState, sandboxes_pb2.SandboxState, message.state),
        vcpus=message.shape.vcpus,
        memory_mib=message.shape.memory_mib,
        disk_mib=message.shape.disk_mib,
        labels=dict(message.labels),
        create_time=time(message.create_time),
        expire_time=optional_time(message, "expire_time"),
        host_id=message.host_id,
        runtime=message.runtime,
        generation=message.generation,
        failure=message.failure,
        on_timeout=word(models.TimeoutAction, sandboxes_pb2.TimeoutAction, on_timeout),
        idle_timeout=lifecycle.idle_timeout.ToTimedelta() or None,
        wake_on_access=lifecycle.wake_on_access,
        ephemeral=lifecycle.ephemeral,
        fail_on_host_loss=lifecycle.fail_on_host_loss,
        snapshot_before_commands=lifecycle.snapshot_before_commands,
        retention=_retention(lifecycle.retention),
        parent_sandbox_id=message.parent_sandbox_id,
        parent_snapshot_id=message.parent_snapshot_id,
        pause_snapshot_id=message.pause_snapshot_id,
        paused_disk_only=message.paused_disk_only,
        build_id=message.build_id,
        image=message.image,
        image_digest=message.image_digest,
        volumes=tuple(
            models.VolumeMount(each.volume, each.path, each.read_only, each.volume_id)
            for each in message.volume_mounts
        ),
        ports=_port_settings(message.ports),
        recovery=_recovery(message.recovery) if message.HasField("recovery") else None,
        placement=_placement(message.placement),
    )


def _placement(message: sandboxes_pb2.Placement) -> models.Placement:
    return models.Placement(dict(message.host_labels), message.runtime, tuple(message.cpu_features))


def placement(wanted: models.Placement | None) -> sandboxes_pb2.Placement | None:
    if wanted is None:
        return None
    return sandboxes_pb2.Placement(
        host_labels=wanted.host_labels,
        runtime=wanted.runtime,
        cpu_features=texts(wanted.cpu_features),
    )


def snapshot(message: snapshots_pb2.Snapshot) -> models.Snapshot:
    return models.Snapshot(
        id=message.id,
        sandbox_id=message.sandbox_id,
        kind=word(models.SnapshotKind, snapshots_pb2.SnapshotKind, message.kind),
        name=message.name,
        create_time=time(message.create_time),
        disk_only=message.disk_only,
        vcpus=message.shape.vcpus,
        memory_mib=message.shape.memory_mib,
        disk_mib=message.shape.disk_mib,
        template=message.template,
        parent_snapshot_id=message.parent_snapshot_id,
        stored_bytes=message.stored_bytes,
        stall=timedelta(microseconds=message.stall_microseconds),
    )


def event(message: sandboxes_pb2.WatchEventsResponse) -> models.Event:
    return models.Event(
        type=word(models.EventType, sandboxes_pb2.EventType, message.event.type),
        time=time(message.event.time),
        sandbox=sandbox_info(message.event.sandbox),
        detail=message.event.detail,
        cursor=message.cursor,
    )


def exit_status(message: processes_pb2.ExitStatus) -> models.ExitStatus:
    return models.ExitStatus(message.code, message.signal, message.timed_out, message.out_of_memory)


def process_info(message: processes_pb2.Process) -> models.ProcessInfo:
    return models.ProcessInfo(
        pid=message.pid,
        argv=[to_text(each) for each in message.command.argv],
        tag=message.command.tag,
        start_time=time(message.start_time),
        status=exit_status(message.exit) if message.HasField("exit") else None,
    )


def file_info(message: files_pb2.FileInfo) -> models.FileInfo:
    return models.FileInfo(
        path=to_text(message.path),
        type=word(models.FileType, files_pb2.FileType, message.type),
        size=message.size,
        mode=message.mode,
        owner=message.owner,
        group=message.group,
        modify_time=time(message.modify_time),
        link_target=to_text(message.link_target) or None,
        attributes=dict(message.attributes),
    )


def file_event(message: files_pb2.FileEvent) -> models.FileEvent:
    return models.FileEvent(
        type=word(models.FileEventType, files_pb2.FileEventType, message.type),
        path=to_text(message.path),
        file=file_info(message.file) if message.HasField("file") else None,
    )
