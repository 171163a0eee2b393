"""Where the fleet is and who calls it: from arguments, or else from the environment."""

from __future__ import annotations

import codecs
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from paddock.errors import ConfigurationError

CHANNEL_OPTIONS = [
    ("grpc.primary_user_agent", "paddock-python"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 5000),  # despite its name, the time allowed to connect
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A silent command must not hide a dead connection.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def _required(value: str | None, variable: str) -> str:
    found = (os.environ.get(variable, "") if value is None else value).strip()
    if not found:
        raise ConfigurationError(
            f'{variable} is not set: run `eval "$(sudo paddock env)"`, or give it to paddock.Client'
        )
    if not (found.isascii() and found.isprintable()):
        raise ConfigurationError(f"{variable} has a character that is not printable ASCII")
    return found


def _parse_url(url: str) -> tuple[str, bool]:
    """The host with its port, and whether it speaks TLS."""
    malformed = ConfigurationError(f"'{url}' is not like http://HOST:PORT or https://HOST:PORT")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise malformed
    secure = parts.scheme == "https"
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{host}:{port or (443 if secure else 80)}", secure


def _credentials(ca_file: str | os.PathLike[str] | None) -> grpc.ChannelCredentials:
    ca_file = ca_file or os.environ.get("PADDOCK_CA_FILE", "").strip()
    try:
        roots = Path(ca_file).read_bytes().removeprefix(codecs.BOM_UTF8) if ca_file else None
    except OSError as error:
        raise ConfigurationError(f"cannot read the CA file: {error}") from error
    if roots and b"-----BEGIN " not in roots:
        raise ConfigurationError(
            f"the CA file {ca_file} is UTF-16 or not text; save it as PEM, in UTF-8"
            if b"\0" in roots
            else f"the CA file {ca_file} holds no certificate in PEM form"
        )
    return grpc.ssl_channel_credentials(roots)


@dataclass(frozen=True)
class Endpoint:
    url: str
    target: str
    credentials: grpc.ChannelCredentials | None
    """None for clear text."""
    metadata: tuple[tuple[str, str], ...] = field(repr=False)


def endpoint(
    url: str | None, api_key: str | None, ca_file: str | os.PathLike[str] | None
) -> Endpoint:
    url = _required(url, "PADDOCK_URL")
    metadata = (("authorization", f"Bearer {_required(api_key, 'PADDOCK_API_KEY')}"),)
    target, secure = _parse_url(url)
    return Endpoint(url, target, _credentials(ca_file) if secure else None, metadata)
