"""Sandboxes, and their snapshots, processes and files. Times are aware and in UTC."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from typing import Literal

from paddock.chain import Chain


class Word(str, Enum):
    """Equal to its text. A value from a later release of the API reads as UNKNOWN."""

    def __str__(self) -> str:
        return str(self.value)


class SandboxState(Word):
    UNKNOWN = "unknown"
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    FAILED = "failed"
    DELETED = "deleted"


class EventType(Word):
    UNKNOWN = "unknown"
    CREATED = "created"
    STARTED = "started"
    TIMEOUT_CHANGED = "timeout_changed"
    PAUSED = "paused"
    RESUMED = "resumed"
    RECOVERED = "recovered"
    ROLLED_BACK = "rolled_back"
    SNAPSHOT_CREATED = "snapshot_created"
    FAILED = "failed"
    DELETED = "deleted"


class FileType(Word):
    UNKNOWN = "unknown"
    REGULAR = "regular"
    DIRECTORY = "directory"
    OTHER = "other"
    BROKEN_LINK = "broken_link"


class FileEventType(Word):
    UNKNOWN = "unknown"
    CREATED = "created"
    WRITTEN = "written"
    REMOVED = "removed"
    MOVED = "moved"
    ATTRIBUTES_CHANGED = "attributes_changed"
    OVERFLOW = "overflow"


class Role(Word):
    UNKNOWN = "unknown"
    READ_ONLY = "read_only"
    MEMBER = "member"
    APPROVER = "approver"
    ADMIN = "admin"
    OPERATOR = "operator"


class TimeoutAction(Word):
    UNKNOWN = "unknown"
    PAUSE = "pause"
    PAUSE_DISK_ONLY = "pause_disk_only"
    DELETE = "delete"


class SnapshotKind(Word):
    UNKNOWN = "unknown"
    MANUAL = "manual"
    ROLLING = "rolling"
    PAUSE = "pause"
    FORK = "fork"
    ROLLBACK = "rollback"
    COMMAND = "command"


@dataclass(frozen=True)
class Tier:
    """One rolling snapshot in each `interval` is kept until it is `keep_for` old."""

    interval: timedelta
    keep_for: timedelta


@dataclass(frozen=True)
class Retention:
    """Which rolling snapshots are kept. What is left empty is as the installation has it."""

    tiers: Sequence[Tier] = ()
    max_bytes: int = 0


class PullPolicy(Word):
    UNKNOWN = "unknown"
    ALWAYS = "always"
    IF_MISSING = "if_missing"


@dataclass(frozen=True)
class RegistryCredentials:
    """Used for one pull, and never stored."""

    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class VolumeMount:
    volume: str
    """Its name or id."""
    path: str
    read_only: bool = False
    volume_id: str = field(default="", compare=False)
    """Set by the API."""


@dataclass(frozen=True)
class PortSettings:
    """How a sandbox's port URLs behave. By default each needs a token."""

    public_ports: Sequence[int] = ()
    all_public: bool = False
    host_header: str = ""
    """What its servers get as Host, as in "localhost:${PORT}"."""
    tls_ports: Sequence[int] = ()
    """The servers on these speak TLS."""
    token_generation: int = 0
    """Raise it to revoke all tokens. It never goes down."""


@dataclass(frozen=True)
class Placement:
    """Which hosts may run a sandbox, at each of its starts: those that meet all of this."""

    host_labels: dict[str, str] = field(default_factory=dict)
    runtime: str = ""
    cpu_features: str | Sequence[str] = ()


@dataclass(frozen=True)
class Recovery:
    """With `host_id`, a sandbox lost all that it did in the `lost_time` after `state_time`."""

    host_id: str
    generation: int
    snapshot_id: str
    state_time: datetime
    lost_time: timedelta
    obstacle: str
    """While it is still paused: why the last try to start it failed."""


@dataclass(frozen=True)
class SandboxInfo:
    id: str
    owner: str
    chain: Chain
    spiffe_id: str
    tokens: dict[str, str]
    """The audiences of its identity tokens, by name."""
    template: str
    state: SandboxState
    vcpus: int
    memory_mib: int
    disk_mib: int
    labels: dict[str, str]
    create_time: datetime
    expire_time: datetime | None
    host_id: str
    runtime: str
    generation: int
    failure: str
    on_timeout: TimeoutAction
    idle_timeout: timedelta | None
    wake_on_access: bool
    ephemeral: bool
    fail_on_host_loss: bool
    snapshot_before_commands: bool
    retention: Retention
    parent_sandbox_id: str
    parent_snapshot_id: str
    pause_snapshot_id: str
    paused_disk_only: bool
    build_id: str
    image: str
    image_digest: str
    volumes: tuple[VolumeMount, ...]
    ports: PortSettings
    placement: Placement
    recovery: Recovery | None
    """The last time that it lost its host."""


@dataclass(frozen=True)
class Snapshot:
    id: str
    sandbox_id: str
    kind: SnapshotKind
    name: str
    create_time: datetime
    disk_only: bool
    vcpus: int
    memory_mib: int
    disk_mib: int
    template: str
    parent_snapshot_id: str
    stored_bytes: int
    stall: timedelta


class EffectKind(Word):
    UNKNOWN = "unknown"
    REQUEST = "request"
    CONNECTION = "connection"
    TOOL_CALL = "tool_call"


@dataclass(frozen=True)
class Effect:
    """`count` things of one kind that a sandbox did to one target."""

    kind: EffectKind
    target: str
    """As "POST example.com:443/path", "tcp example.com:5432", or a tool's name."""
    read_only: bool
    count: int
    sent_bytes: int
    secrets: list[str]
    first_time: datetime
    last_time: datetime


@dataclass(frozen=True)
class Effects:
    """What a sandbox has done outside itself since a snapshot. No rollback undoes it."""

    effects: list[Effect]
    """At most 100, oldest first, and those that are read-only after all others."""
    omitted_count: int
    writable_volumes: list[str]
    gap: str
    """If it is not empty, the list may lack some, and this says why."""
    since_time: datetime


@dataclass(frozen=True)
class Rollback:
    snapshot_id: str
    undo_snapshot_id: str
    """Roll back to this to undo it. Empty if the sandbox had failed."""
    effects: Effects


@dataclass(frozen=True)
class Damage:
    tenant_id: str
    snapshot_id: str
    problem: str
    volume_id: str
    """In place of `snapshot_id`."""


@dataclass(frozen=True)
class Verification:
    snapshot_count: int
    chunk_count: int
    byte_count: int
    orphan_count: int
    damage: list[Damage]
    volume_count: int


@dataclass(frozen=True)
class Collection:
    freed_bytes: int
    kept_bytes: int


@dataclass(frozen=True)
class Event:
    type: EventType
    time: datetime
    sandbox: SandboxInfo
    detail: str
    cursor: str
    """Give it to `client.sandboxes.events` to go on after this event."""


@dataclass(frozen=True)
class ExitStatus:
    code: int
    """As a shell has it: the exit code, or 128 plus the signal."""
    signal: int
    timed_out: bool
    out_of_memory: bool

    def __str__(self) -> str:
        if self.timed_out:
            return "timed out"
        ending = f"ended by signal {self.signal}" if self.signal else f"exited with {self.code}"
        return f"ran out of memory and {ending}" if self.out_of_memory else ending


@dataclass(frozen=True)
class Output:
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Result:
    status: ExitStatus
    stdout_bytes: bytes
    stderr_bytes: bytes
    missed_bytes: int
    """Output that is not here: past `max_output`, or gone from the sandbox's buffer."""

    @property
    def exit_code(self) -> int:
        return self.status.code

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class ProcessInfo:
    pid: int
    argv: list[str]
    tag: str
    start_time: datetime
    status: ExitStatus | None


@dataclass(frozen=True)
class FileInfo:
    """For a symbolic link, `type`, `size` and `mode` describe what it leads to."""

    path: str
    type: FileType
    size: int
    mode: int
    owner: str
    group: str
    modify_time: datetime
    link_target: str | None
    attributes: dict[str, str]

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


@dataclass(frozen=True)
class FileEvent:
    type: FileEventType
    path: str
    """Relative to the watched directory."""
    file: FileInfo | None
