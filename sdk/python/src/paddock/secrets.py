from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from paddock.models import Word
from paddock.policy import Texts


class SecretKind(Word):
    UNKNOWN = "unknown"
    TOKEN = "token"
    AWS = "aws"


@dataclass(frozen=True)
class AwsCredentials:
    access_key_id: str
    secret_access_key: str = field(repr=False)
    session_token: str = field(default="", repr=False)


@dataclass(frozen=True)
class Binding:
    """Where a secret may go. The sandbox's policy must allow the request too."""

    hosts: Texts = ()
    methods: Texts = ()
    paths: Texts = ()
    headers: Texts = ()
    """Default: authorization, and the usual ones for API keys."""
    query_parameters: Texts = ()
    requests_per_minute: int = 0
    allow_plain_http: bool = False
    any_header_rule: bool = False
    """A policy's `set_headers` may send it to any host, so whoever writes policies can read it."""


@dataclass(frozen=True)
class Secret:
    id: str
    name: str
    kind: SecretKind
    binding: Binding
    version: int
    placeholder: str
    """What a guest sends in its place."""
    labels: dict[str, str]
    create_time: datetime
    update_time: datetime
    owner: str
    """Only this owner's sandboxes get it. Empty if all of the tenant's may."""
