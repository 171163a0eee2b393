from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from paddock.models import Word


class VolumeFileType(Word):
    UNKNOWN = "unknown"
    REGULAR = "regular"
    DIRECTORY = "directory"
    SYMBOLIC_LINK = "symbolic_link"
    OTHER = "other"


@dataclass(frozen=True)
class VolumeFile:
    path: str
    """From the volume's root, with a leading slash."""
    type: VolumeFileType
    size: int
    mode: int
    uid: int
    gid: int
    modify_time: datetime
    change_time: datetime
    link_target: str | None
