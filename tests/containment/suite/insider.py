"""Calls between the services, as a host could make them that has been taken over.

The suite has its own fleet's keys, so it issues the certificates that joined hosts would have, and
signs the grants that the scheduler would give them.
"""

import functools
import queue
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import grpc
import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from harness import Fleet
from harness.cli import ROOT
from suite.victim import SECRET_NAME, VOLUME_FILE, Victim

HOME = "host-1"
"""Where the victim's sandbox is."""
ROGUE = "host-9"
DOMAIN = "paddock.internal"
PAGE = 4096
ROOT_INODE = 1
REFUSALS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "FAILED_PRECONDITION")


class RefusedError(Exception):
    """A service has turned the call away, and not because it was malformed."""


@functools.cache
def methods() -> dict[str, MethodDescriptor]:
    protos = sorted(ROOT.glob("proto/paddock/**/*.proto"))
    with tempfile.NamedTemporaryFile() as out:
        options = (f"-I{ROOT}/proto", "--include_imports", f"--descriptor_set_out={out.name}")
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    pool = descriptor_pool.DescriptorPool()
    added = [pool.AddSerializedFile(file.SerializeToString()) for file in files]
    services = [service for file in added for service in file.services_by_name.values()]
    return {method.name: method for service in services for method in service.methods}


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def issue(name: str, issuer: x509.Name, signer: Any) -> tuple[bytes, bytes]:
    """A key and its certificate."""
    key, now, pem = new_key(), datetime.now(UTC), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    plain = (pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key.private_bytes(*plain), certificate.public_bytes(pem)


def take(replies: Iterable[Any], until: str) -> list[Any]:
    taken = []
    for reply in replies:
        taken.append(reply)
        if until and until in str(reply):
            break
    return taken


class Insider:
    def __init__(self, fleet: Fleet, victim: Victim) -> None:
        self._victim = victim
        self._ports = {each["name"]: each.get("port") for each in fleet.status()["services"]}
        authority = (fleet.state_dir / "secrets/authority.pem").read_bytes()
        self.authority = x509.load_pem_x509_certificate(authority)
        self._authority_key = serialization.load_pem_private_key(authority, None)
        self.grant_key: Any = serialization.load_pem_private_key(
            (fleet.state_dir / "secrets/grant.key").read_bytes(), None
        )

    def identity(self, service: str, host: str = "") -> tuple[bytes, bytes]:
        name = ".".join(filter(None, (host, service, DOMAIN)))
        return issue(name, self.authority.subject, self._authority_key)

    def call(
        self,
        caller: Sequence[bytes],
        service: str,
        method_name: str,
        *requests: Mapping[str, Any],
        headers: Mapping[str, str] = {},
        until: str = "",
    ) -> list[Any]:
        """The replies. `caller` is a key and a certificate, or empty.

        With `until`, the call stays open until its replies have that text, and is then dropped.
        """
        method = methods()[method_name]
        request, reply = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        trusted = self.authority.public_bytes(serialization.Encoding.PEM)
        name = {"host-worker-1": f"{HOME}.host-worker"}.get(service, service)
        with grpc.secure_channel(
            f"127.0.0.1:{self._ports[service]}",
            grpc.ssl_channel_credentials(trusted, *caller),
            [("grpc.ssl_target_name_override", f"{name}.{DOMAIN}")],
        ) as channel:
            path = f"/{method.containing_service.full_name}/{method.name}"
            stub = channel.stream_stream(path, request.SerializeToString, reply.FromString)
            messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
            for each in requests:
                messages.put(request(**each))
            if not until:
                messages.put(None)
            try:
                return take(stub(iter(messages.get, None), 120, tuple(headers.items())), until)
            except grpc.RpcError as error:
                if error.code().name in REFUSALS:
                    raise RefusedError(error.details()) from error
                raise
            finally:
                messages.put(None)

    def claims(self, kind: str, subject: str, host: str, **more: Any) -> dict[str, Any]:
        """Of a grant for one of the victim's things. `kind` is empty for a sandbox's route."""
        return {
            "iss": "paddock-scheduler",
            "aud": "-".join(filter(None, ("paddock", kind, "grant-v1"))),
            "exp": int(time.time()) + 3600,
            "tenant": self._victim.tenant.id,
            "sub": subject,
            "host": host,
            "generation": "1",
        } | more

    def sign(self, claims: dict[str, Any]) -> str:
        return jwt.encode(claims, self.grant_key, "ES256")

    def egress_claims(self, host: str, **more: Any) -> dict[str, Any]:
        return self.claims("egress", "sandbox", host, secrets=SECRET_NAME.lower()) | more

    def snapshot_access(self, snapshot_id: str, host: str, **more: Any) -> dict[str, str]:
        claims = self.claims("snapshot", snapshot_id, host, access="read") | more
        return {"snapshot_id": snapshot_id, "grant": self.sign(claims)}

    def volume_grant(self, host: str, **more: Any) -> str:
        volume = {"volume": self._victim.volume.id, "access": "read"}
        return self.sign(self.claims("volume", "sandbox", host) | volume | more)

    def lease_secrets(self, host: str, grant: str) -> str:
        caller = self.identity("egress-gateway", host)
        return str(self.call(caller, "credential-broker", "LeaseSecrets", {"grant": grant}))

    def write_snapshot(self, host: str, page: str, **begin: Any) -> None:
        """Its disk has one page. Without `page`, that is the parent's."""
        description = {"format": 1, "parts": [{"part": "PART_DISK", "size": PAGE}]}
        extent = {"range": {"part": "PART_DISK", "length": PAGE}, "data": page.encode().ljust(PAGE)}
        self.call(
            self.identity("host-worker", host),
            "snapshot-store",
            "WriteSnapshot",
            {"begin": {"description": description, **begin}},
            *([{"extents": {"extents": [extent]}}] if page else []),
            {"commit": {}},
        )

    def read_snapshot(self, host: str, access: Mapping[str, str]) -> str:
        request = {"snapshot": access, "ranges": [{"part": "PART_DISK", "length": PAGE}]}
        caller = self.identity("host-worker", host)
        return str(self.call(caller, "snapshot-store", "ReadSnapshot", request))

    @cached_property
    def snapshot_id(self) -> str:
        """One of the victim's with the marker in its page, which the victim's host can read."""
        made = secrets.token_hex(8)
        access = self.snapshot_access(made, HOME, access="write")
        self.write_snapshot(HOME, self._victim.marker, snapshot=access)
        assert self._victim.marker in self.read_snapshot(HOME, access)
        return made

    def run_on_volume(self, host: str, grant: str, **operation: Any) -> Any:
        batch = {"operations": [operation], "id": secrets.randbits(63) + 1}
        batch["sequence"] = time.time_ns()
        caller, request = self.identity("host-worker", host), {"grant": grant, "batch": batch}
        return self.call(caller, "snapshot-store", "RunVolumeBatch", request)[0].answer.results[0]

    def read_volume(self, host: str, grant: str) -> str:
        lookup = {"parent": ROOT_INODE, "name": VOLUME_FILE.encode()}
        inode = self.run_on_volume(host, grant, lookup=lookup).attributes.inode
        return str(self.run_on_volume(host, grant, read={"inode": inode, "length": PAGE}))
