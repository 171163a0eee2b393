"""A mock OpenID Connect provider on loopback, whose tokens PyJWT signs."""

import contextlib
import json
import secrets
import ssl
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness.fleet import Tenant
from paddock import Client, NotFoundError, Provider, SignInRule

AUDIENCE = "paddock-tests"
USER_CODE = "WDJB-MJHT"
CURVES = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}

Answer = tuple[int, Any]


class SigningKey:
    def __init__(self, algorithm: str) -> None:
        self.algorithm = algorithm
        self.id = secrets.token_hex(8)
        self.private: Any
        if algorithm in CURVES:
            self.private = ec.generate_private_key(CURVES[algorithm])
        elif algorithm == "EdDSA":
            self.private = ed25519.Ed25519PrivateKey.generate()
        else:
            self.private = rsa.generate_private_key(65537, 2048)

    @property
    def jwk(self) -> dict[str, Any]:
        exporter = jwt.get_algorithm_by_name(self.algorithm)
        public = exporter.to_jwk(self.private.public_key(), as_dict=True)
        return {**public, "kid": self.id, "alg": self.algorithm}

    def sign(self, claims: dict[str, Any], algorithm: str = "", **header: Any) -> str:
        header = {"kid": self.id, **header}
        return jwt.encode(claims, self.private, algorithm or self.algorithm, header)


class MockProvider:
    def __init__(self, algorithm: str = "ES256", tls: ssl.SSLContext | None = None) -> None:
        self.name = f"provider-{secrets.token_hex(4)}"
        self.keys = [SigningKey(algorithm)]
        self.paths: list[str] = []
        """Of all the requests that have come."""
        self.answers: dict[str, Answer] = {}
        """By path, in place of the usual ones."""
        self.polls: list[Answer] = []
        """What the token endpoint says, in turn."""
        self.forms: list[dict[str, str]] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.issuer = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))

    def __enter__(self) -> "MockProvider":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()

    @property
    def jwks(self) -> dict[str, Any]:
        return {"keys": [key.jwk for key in self.keys]}

    def claims(self, **changes: Any) -> dict[str, Any]:
        """Those of ada. None leaves one out."""
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": AUDIENCE, "sub": "auth|ada", "jti": secrets.token_hex()}
        person = {"email": "Ada@acme.test", "email_verified": True, "groups": ["staff"]}
        merged = {**usual, **person, "iat": now, "exp": now + 3600, **changes}
        return {name: value for name, value in merged.items() if value is not None}

    def token(self, **changes: Any) -> str:
        return self.keys[-1].sign(self.claims(**changes))

    def _answer(self, path: str) -> Answer:
        self.paths.append(path)
        if path in self.answers:
            return self.answers[path]
        if path == "/jwks":
            return 200, self.jwks
        if path == "/token":
            return self.polls.pop(0)
        if path == "/device":
            offer = {"device_code": "made up&=", "user_code": USER_CODE, "interval": 1}
            return 200, {**offer, "verification_uri": f"{self.issuer}/confirm", "expires_in": 600}
        if path == "/.well-known/openid-configuration":
            return 200, {
                "issuer": self.issuer,
                "jwks_uri": f"{self.issuer}/jwks",
                "device_authorization_endpoint": f"{self.issuer}/device",
                "token_endpoint": f"{self.issuer}/token",
            }
        return 404, {}

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, value = provider._answer(self.path)
                body = value if isinstance(value, bytes) else json.dumps(value).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self) -> None:
                form = self.rfile.read(int(self.headers["Content-Length"])).decode()
                provider.forms.append(dict(parse_qsl(form)))
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        return Handler


@contextlib.contextmanager
def registered(
    operator: Client, mock: MockProvider, tenant: Tenant, role: str = "member"
) -> Iterator[MockProvider]:
    """It admits the group `staff`, each as their own owner."""
    rule = SignInRule({"groups": "staff"}, tenant.name, role=role, owner_claim="email")
    with mock:
        operator.providers.set(Provider(mock.name, mock.issuer, AUDIENCE, [rule]))
        try:
            yield mock
        finally:
            with contextlib.suppress(NotFoundError):
                operator.providers.delete(mock.name)
