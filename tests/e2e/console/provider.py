"""The mock provider, with an authorization code flow that insists on PKCE."""

import base64
import hashlib
import html
import secrets
from typing import Any
from urllib.parse import parse_qsl, urlencode

from harness.provider import AUDIENCE, Answer, MockProvider


def challenge_of(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().strip("=")


class BrowserProvider(MockProvider):
    def __init__(self) -> None:
        super().__init__()
        self.redirect_changes: dict[str, str] = {}
        self.claim_changes: dict[str, Any] = {}
        self.configuration_changes: dict[str, str] = {}
        self._asked: dict[str, dict[str, str]] = {}

    def _answer(self, path: str) -> Answer:
        if path.startswith("/authorize?"):
            return self._authorize(dict(parse_qsl(path.partition("?")[2])))
        if path == "/token" and path not in self.answers:
            return self._redeem(self.forms[-1])
        status, value = super()._answer(path)
        if path == "/.well-known/openid-configuration":
            value["authorization_endpoint"] = f"{self.issuer}/authorize?realm=acme"
            value |= self.configuration_changes
        return status, value

    def _authorize(self, asked: dict[str, str]) -> Answer:
        expected = {"realm": "acme", "client_id": AUDIENCE, "scope": "openid email profile"}
        expected |= {"response_type": "code", "code_challenge_method": "S256"}
        if not expected.items() <= asked.items():
            return 400, asked
        code = f"made up&={secrets.token_hex()}"
        self._asked[code] = asked
        answer = {"code": code, "state": asked["state"], "iss": self.issuer}
        back = f"{asked['redirect_uri']}?{urlencode(answer | self.redirect_changes)}"
        return 200, f'<html><a href="{html.escape(back)}">Go on as ada</a>'.encode()

    def _redeem(self, form: dict[str, str]) -> Answer:
        asked = self._asked.pop(form["code"], None)
        if (
            not asked
            or form["grant_type"] != "authorization_code"
            or challenge_of(form["code_verifier"]) != asked["code_challenge"]
            or any(form[name] != asked[name] for name in ("client_id", "redirect_uri"))
        ):
            return 400, {"error": "invalid_grant"}
        return 200, {"id_token": self.token(**{"nonce": asked["nonce"], **self.claim_changes})}
