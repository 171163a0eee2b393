"""The providers that people sign in with, and the issuer of sandboxes' identity tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from paddock import _wire
from paddock.models import Role
from paddock.policy import Texts


@dataclass(frozen=True)
class SignInRule:
    """Admits the tokens that have all of `claims`, in whose values `*` stands for any text."""

    claims: Mapping[str, str]
    tenant: str = ""
    tenant_claim: str = ""
    role: Role | str = Role.MEMBER
    owner: str = ""
    owner_claim: str = ""
    max_lifetime: _wire.Seconds | None = None


@dataclass(frozen=True)
class BrowserClient:
    """How the web console signs people in at a provider."""

    client_id: str
    """One of the provider's `audiences`."""
    scopes: str = ""
    """With spaces between them. Default: "openid email profile"."""
    authorization_endpoint: str = field(default="", compare=False)
    """Set by the API."""


@dataclass(frozen=True)
class Provider:
    name: str
    issuer: str
    audiences: Texts
    rules: Sequence[SignInRule]
    """The first that matches decides."""
    jwks: str = ""
    """Its public keys, if the scheduler cannot reach it."""
    console: BrowserClient | None = None
    """None: the web console does not offer it."""


@dataclass(frozen=True)
class IssuerInfo:
    url: str
    """The tokens' `iss`."""
    jwks_url: str
    jwks: str
    trust_domain: str
    key_id: str
    key_create_time: datetime
