"""How to build a template. Each step means what the Dockerfile instruction of its name means."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from paddock._wire import Seconds
from paddock.builds import Upload
from paddock.models import PullPolicy, RegistryCredentials
from paddock.policy import Policy, Texts

LocalPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Step:
    _: KW_ONLY
    skip_cache: bool = False
    """Runs this step and all after it, whatever the cache holds."""


@dataclass(frozen=True)
class Run(Step):
    command: str
    user: str = ""
    """For this step only."""


@dataclass(frozen=True)
class Copy(Step):
    sources: Texts
    """Paths or globs in the recipe's context."""
    destination: str
    owner: str = ""
    """USER or USER:GROUP. Default: the current user."""
    mode: int = 0


@dataclass(frozen=True)
class Env(Step):
    variables: Mapping[str, str]
    """`$NAME` in a value is expanded."""


@dataclass(frozen=True)
class Workdir(Step):
    path: str


@dataclass(frozen=True)
class User(Step):
    name: str
    create: bool = True
    """Adds the user if the image lacks it."""


@dataclass(frozen=True)
class Shell(Step):
    argv: Sequence[str]


@dataclass(frozen=True)
class Recipe:
    """A Dockerfile, steps, or a Dockerfile and then steps."""

    context: LocalPath | Upload | None = None
    """What COPY reads: a folder, less what its .dockerignore names, or a tar."""
    _: KW_ONLY
    dockerfile: LocalPath | None = None
    """Default, if there are no steps and no text: the context's."""
    dockerfile_text: str = ""
    args: Mapping[str, str] = field(default_factory=dict)
    target: str = ""
    steps: Sequence[Step] = ()

    from_image: str = ""
    """These three replace the Dockerfile's FROM. Without either, it starts from `base`."""
    from_archive: LocalPath | Upload | None = None
    """An OCI or Docker archive. `from_image` then picks one of its images."""
    from_template: str = ""
    registry_credentials: RegistryCredentials | None = None
    """For `from_image`."""
    credentials_by_registry: Mapping[str, RegistryCredentials] = field(default_factory=dict)
    """By registry, for the Dockerfile's images."""
    pull_policy: PullPolicy | str | None = None

    start_command: str = ""
    """Already runs in each new sandbox. Default: the Dockerfile's ENTRYPOINT and CMD."""
    ready_command: str = ""
    """Is repeated until it exits with 0, and so says that the start is done."""
    ready_timeout: Seconds | None = None

    vcpus: int = 0
    memory_mib: int = 0
    disk_mib: int = 0
    extra_disk_mib: int = 0
    """The disk grows by this much after the last step."""
    allow: Texts = ()
    """These three are for the build, as in `Sandbox.create`. By default it reaches nothing."""
    secrets: Texts = ()
    policy: Policy | None = None
    skip_cache: bool = False
    timeout: Seconds | None = None
