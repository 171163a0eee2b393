"""Tenants and their API keys."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from paddock.chain import Chain
from paddock.models import Role
from paddock.scope import Scope


@dataclass(frozen=True)
class Tenant:
    id: str
    name: str
    create_time: datetime
    purge_on_delete: bool


@dataclass(frozen=True)
class Key:
    id: str
    tenant_id: str
    name: str
    role: Role
    prefix: str
    create_time: datetime
    expire_time: datetime | None
    owner: str
    """Who owns the sandboxes and secrets that it makes. Empty for the whole tenant."""
    chain: Chain
    scope: Scope | None = field(compare=False)
    """That of an agent's key, with all that it has inherited. A list leaves it out."""


@dataclass(frozen=True)
class NewKey:
    key: Key
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Identity:
    tenant: Tenant
    key: Key


@dataclass(frozen=True)
class KeyRotation:
    master_key_id: str
    rewrapped_count: int
