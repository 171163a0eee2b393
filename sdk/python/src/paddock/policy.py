"""What sandboxes may reach. The fleet checks these, and gives them back in their normal form."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from paddock.errors import PolicyInvalidError
from paddock.models import Word

Texts = str | Sequence[str]
"""One, or several."""
Ports = int | str | Sequence[int | str]
"""Such as 443, "8000-8099", or a list of them."""


class Action(Word):
    UNKNOWN = "unknown"
    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask"
    """Each request waits for an approval. Only in a rule for names."""


class Protocol(Word):
    UNKNOWN = "unknown"
    HTTP = "http"
    TLS = "tls"
    """Not opened, for clients that pin certificates."""
    TCP = "tcp"
    UDP = "udp"
    DNS = "dns"
    """Only in the log."""


class Verdict(Word):
    UNKNOWN = "unknown"
    """It was allowed and may have been sent, but its gateway died before it ended."""
    ALLOWED = "allowed"
    DENIED = "denied"
    FAILED = "failed"
    """Policy allowed it, and something else stopped it."""


class CeilingKind(Word):
    UNKNOWN = "unknown"
    INSTALLATION = "installation"
    """The operator's, over every tenant."""
    OPERATOR = "operator"
    """The operator's, over one tenant."""
    TENANT = "tenant"
    """A tenant's own."""


_SCHEMES: dict[str, tuple[str, Protocol | None]] = {
    "": ("", None),
    "https": ("443", None),
    "http": ("80", None),
    "wss": ("443", None),
    "ws": ("80", None),
    "tls": ("443", Protocol.TLS),
    "ssh": ("22", Protocol.TCP),
    "tcp": ("", Protocol.TCP),
    "udp": ("", Protocol.UDP),
}
_DESTINATION = re.compile(
    r"((?P<scheme>\w+)://)?((?P<cidr>[\d.]+(/\d+)?)|(?P<host>[^:/@?#]+))"
    r"(:(?P<port>[\d-]+))?(?P<path>/.*)?"
)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """It matches traffic that passes every field that is set."""

    action: Action | str = Action.ALLOW
    hosts: Texts = ()
    """Such as "example.com", "*.example.com" or "*"."""
    cidrs: Texts = ()
    ports: Ports = ()
    """Default: 80 and 443 in a rule that allows names, else all."""
    protocol: Protocol | str | None = None
    methods: Texts = ()
    paths: Texts = ()
    """`*` matches within a segment, and `**` across them."""
    name: str = ""
    timeout: float | timedelta | None = None
    """For ASK: how long a request waits for a decision. Default: 10 minutes."""

    @classmethod
    def allowing(cls, destination: str) -> Rule:
        """For a name, a wildcard, an address or a CIDR, with any ":PORT"; or for a URL.

        A path without stars means itself and all below it.
        """
        parts = _DESTINATION.fullmatch(destination.strip())
        if not parts or (scheme := (parts["scheme"] or "").lower()) not in _SCHEMES:
            raise PolicyInvalidError(
                "write a destination as HOST[:PORT], as an IPv4 CIDR, as tcp://HOST:PORT,"
                " or as https://HOST[:PORT][/PATH] without a user"
            )
        usual_port, protocol = _SCHEMES[scheme]
        ports = parts["port"] or usual_port or ()
        if protocol and not ports:
            raise PolicyInvalidError(f"name the port, as in {scheme}://HOST:5432")
        return cls(
            hosts=parts["host"] or (),
            cidrs=parts["cidr"] or (),
            ports=ports,
            protocol=protocol,
            paths=_paths_from(parts["path"] or "/"),
        )


def _paths_from(path: str) -> Texts:
    if path == "/":
        return ()
    if "*" in path:
        return path
    return f"{path}**" if path.endswith("/") else (path, f"{path}/**")


@dataclass(frozen=True)
class ToolRule:
    """It matches a call of one of its tools whose `arguments` each match one of their patterns."""

    tools: Texts
    """Such as "git/git_status", "git/git_diff*", "git" for all of a server's, or "*"."""
    action: Action | str = Action.ALLOW
    arguments: Mapping[str, Texts] = field(default_factory=dict)
    """`*` matches any text without a slash, and `**` any text."""
    name: str = ""
    timeout: float | timedelta | None = None
    """As in Rule."""


@dataclass(frozen=True)
class Policy:
    """The first rule that matches decides: its own, then those of each included rule set."""

    rules: Sequence[Rule] = ()
    include: Texts = ()
    default: Action | str = Action.DENY
    secrets: Texts = ()
    set_headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Headers by host. In a value, `${secrets.NAME}` stands for that secret."""
    tools: Sequence[ToolRule] = ()
    """Which MCP tools may be called. The first rule that matches decides."""


@dataclass(frozen=True)
class RuleSet:
    name: str
    description: str
    rules: Sequence[Rule]
    update_time: datetime


@dataclass(frozen=True)
class OpenRange:
    cidr: str
    ports: Ports = ()


@dataclass(frozen=True, kw_only=True)
class EgressLimits:
    """For each sandbox. Zero means the host's default."""

    connections: int = 0
    connections_per_second: int = 0
    bytes_per_second: int = 0


@dataclass(frozen=True)
class Grant:
    """What an operator gives a tenant. Policy must still allow the traffic."""

    open_ranges: Sequence[OpenRange] = ()
    static_hosts: Mapping[str, str] = field(default_factory=dict)
    limits: EgressLimits = EgressLimits()


@dataclass(frozen=True)
class TenantNetwork:
    ceilings: dict[CeilingKind, Policy]
    grant: Grant


@dataclass(frozen=True)
class EffectivePolicy:
    """All that decides about a sandbox's traffic, with included rule sets put in place."""

    policy: Policy
    ceilings: dict[CeilingKind, Policy]
    grant: Grant
    chain_ceilings: tuple[Policy, ...] = ()
    """Those from the scopes along its chain."""


@dataclass(frozen=True)
class EgressLogEntry:
    """`count` requests, connections, UDP flows or refused DNS queries that were alike."""

    time: datetime
    sandbox_id: str
    protocol: Protocol
    host: str
    port: int
    address: str
    method: str
    path: str
    status: int
    verdict: Verdict
    rule: str
    detail: str
    """Why it was refused or failed, and the remedy."""
    secrets: tuple[str, ...]
    sent_bytes: int
    received_bytes: int
    count: int
    approval_id: str
    """Empty unless the request was held for an approval."""
    end_time: datetime | None
    """When the last of them ended. `time` is when the first began."""
