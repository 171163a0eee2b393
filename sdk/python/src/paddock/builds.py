"""Templates, builds and images as the API describes them."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from paddock.models import Word


class BuildState(Word):
    UNKNOWN = "unknown"
    DRAFT = "draft"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class BuildPhase(Word):
    UNKNOWN = "unknown"
    BASE = "base"
    STEP = "step"
    START = "start"


@dataclass(frozen=True)
class TemplateConfig:
    user: str
    workdir: str
    env: dict[str, str]
    start_argv: list[str]
    ready_argv: list[str]
    labels: dict[str, str]
    exposed_ports: list[str]
    entrypoint: list[str]
    cmd: list[str]
    shell: list[str]
    start_user: str
    start_workdir: str


@dataclass(frozen=True)
class BuildFailure:
    message: str
    reason: str
    phase: BuildPhase
    step: int
    """From 1, in the phase STEP."""
    command: str
    output: str
    """Its last 4 KiB."""
    user: str
    """Whom the step ran as, if it is a RUN."""


@dataclass(frozen=True)
class Build:
    id: str
    template: str
    tags: list[str]
    state: BuildState
    create_time: datetime
    end_time: datetime | None
    failure: BuildFailure | None
    origin: str
    """What it started from, pinned."""
    vcpus: int
    memory_mib: int
    disk_mib: int
    config: TemplateConfig | None
    step_count: int
    run_step_count: int
    cached_step_count: int
    stored_bytes: int

    @property
    def reference(self) -> str:
        """Names just this build in `Sandbox.create`, wherever its tags move."""
        return f"{self.template}:{self.id}"


@dataclass(frozen=True)
class BuildLogEntry:
    time: datetime
    phase: BuildPhase
    step: int
    output: bool
    """A command wrote it, and not the builder."""
    text: str

    def __str__(self) -> str:
        return f"    {self.text}" if self.output else self.text


@dataclass(frozen=True)
class Template:
    id: str
    name: str
    tags: dict[str, str]
    """Each tag's build id."""
    create_time: datetime
    update_time: datetime
    build_count: int
    latest_state: BuildState
    build: Build | None = None
    """From `get`: the one that a sandbox would start from."""
    stock: bool = False
    """From `get` with `include_stock`. A stock template has only this and its name."""


@dataclass(frozen=True)
class Image:
    digest: str
    references: list[str]
    config: TemplateConfig
    layer_bytes: int
    stored_bytes: int
    create_time: datetime
    use_time: datetime
    expire_time: datetime


@dataclass(frozen=True)
class Upload:
    key: str
    digest: str
    size: int
    expire_time: datetime
    """Unless it is used again."""


@dataclass(frozen=True)
class UploadToken:
    token: str = field(repr=False)
    expire_time: datetime
