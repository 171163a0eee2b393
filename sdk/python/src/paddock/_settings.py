"""Where the fleet is and who calls it: from arguments, or else from the environment."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from paddock.errors import ConfigurationError

_CHANNEL_OPTIONS = [
    ("grpc.primary_user_agent", "paddock-python"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 5000),  # despite its name, the time allowed to connect
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A silent command must not hide a dead connection.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def required(value: str | None, variable: str) -> str:
    found = (os.environ.get(variable, "") if value is None else value).strip()
    if not found:
        raise ConfigurationError(
            f'{variable} is not set: run `eval "$(paddock env)"`, or give it to paddock.Client'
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


def open_channel(url: str, ca_file: str | os.PathLike[str] | None) -> grpc.Channel:
    target, secure = _parse_url(url)
    if not secure:
        return grpc.insecure_channel(target, _CHANNEL_OPTIONS)
    ca_file = ca_file or os.environ.get("PADDOCK_CA_FILE")
    try:
        roots = Path(ca_file).read_bytes() if ca_file else None
    except OSError as error:
        raise ConfigurationError(f"cannot read the CA file: {error}") from error
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots), _CHANNEL_OPTIONS)
