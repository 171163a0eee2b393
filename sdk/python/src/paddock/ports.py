from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class PortUrl:
    url: str
    """`https://<port>-<sandbox id>.<domain>`"""
    public: bool
    """Whether that opens without a token."""
    token: str = field(repr=False)
    browser_url: str = field(repr=False)
    """The URL with the token in it."""
    expire_time: datetime | None

    @property
    def headers(self) -> dict[str, str]:
        """For a request to `url`."""
        return {"Paddock-Port-Token": self.token}


@dataclass(frozen=True)
class SshServer:
    host_key: str
    """As in "ssh-ed25519 AAAA...". It may change at a boot or a rollback."""
    user: str
    """The template's."""
