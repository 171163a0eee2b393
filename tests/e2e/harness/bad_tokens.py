"""Tokens that are wrong in one way each."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Callable
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding

from harness.provider import AUDIENCE, MockProvider, SigningKey


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def by_hand(header: dict[str, Any], claims: dict[str, Any], sign: Callable[[bytes], bytes]) -> str:
    """For the tokens that PyJWT refuses to make."""
    text = ".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
    return f"{text}.{encoded(sign(text.encode()))}"


def bad_tokens(provider: MockProvider) -> dict[str, tuple[str, str]]:
    """Each with some words of its refusal. The provider's key is for RS256."""
    key, now, claims = provider.keys[0], int(time.time()), provider.claims()
    spki = serialization.PublicFormat.SubjectPublicKeyInfo
    pem = key.private.public_key().public_bytes(Encoding.PEM, spki)
    head, _, signature = provider.token().split(".")
    stranger = SigningKey("ES256")

    def keyed_with_the_public_key(text: bytes) -> bytes:
        return hmac.digest(pem, text, hashlib.sha256)

    return {
        "expired": (provider.token(exp=now - 1), "has expired"),
        "endless": (provider.token(exp=None), "when it expires"),
        "early": (provider.token(nbf=now + 3000), "not valid yet"),
        "unsigned": (jwt.encode(claims, "", "none"), "algorithm is 'none'"),
        "signature cut off": (provider.token().rpartition(".")[0] + ".", "no valid RS256"),
        "wrong audience": (provider.token(aud="another"), "another audience"),
        "wrong audiences": (provider.token(aud=["a", f"{AUDIENCE}x"]), "another audience"),
        "no audience": (provider.token(aud=None), "another audience"),
        "HMAC": (
            by_hand({"alg": "HS256", "kid": key.id}, claims, keyed_with_the_public_key),
            "algorithm is 'HS256'",
        ),
        "not the key's algorithm": (key.sign(claims, "PS256"), "no valid PS256"),
        "not the key's kind": (stranger.sign(claims, kid=key.id), "no valid ES256"),
        "brings its own key": (stranger.sign(claims, jwk=stranger.jwk), "that its issuer lists"),
        "edited": (f"{head}.{encoded(json.dumps(claims).encode())}.{signature}", "no valid RS256"),
        "another issuer": (provider.token(iss=f"{provider.issuer}/"), "not a registered provider"),
        "no subject": (provider.token(sub=None), "needs a `sub`"),
        "a sandbox's": (
            provider.token(sub="spiffe://t.paddock/sandbox/s"),
            "does not open the API",
        ),
        "no rule": (provider.token(groups=["guests"]), "no rule of the provider"),
        "address not verified": (provider.token(email_verified=False), "must name its owner"),
    }
