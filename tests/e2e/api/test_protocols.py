"""The public port as curl, grpcio and Connect's own client see it."""

import base64
import gzip
import random
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
import pytest
from connectrpc.client import ConnectClientSync
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo

from harness import BIN_DIR, Fleet, Tenant, wait_until
from harness.api import END_OF_STREAM, METHODS, Api, curl, envelope, grpc_call
from paddock.v1 import files_pb2, identity_pb2

MIB = 1024 * 1024
HTTP_VERSIONS = {"1.1": "--http1.1", "2": "--http2-prior-knowledge"}


@pytest.fixture(scope="module")
def api(fleet: Fleet) -> Api:
    return Api(fleet.url, fleet.api_key)


def command(*argv: str) -> dict[str, Any]:
    return {"argv": [base64.b64encode(word.encode()).decode() for word in argv]}


@pytest.mark.parametrize("version", HTTP_VERSIONS)
def test_curl_lists_sandboxes_and_runs_a_command(api: Api, sandbox_id: str, version: str) -> None:
    listed = api.call("ListSandboxes", HTTP_VERSIONS[version])
    assert (listed.status, listed.version) == (200, version)
    assert sandbox_id in [sandbox["id"] for sandbox in listed.json["sandboxes"]]

    run = api.call(
        "StartProcess", HTTP_VERSIONS[version], sandboxId=sandbox_id, command=command("echo", "hi")
    )
    *messages, end = run.frames()
    events = [message["event"] for _, message in messages]
    assert b"".join(base64.b64decode(event.get("stdoutData", "")) for event in events) == b"hi\n"
    assert events[-1]["exited"] == {}
    assert end == (END_OF_STREAM, {})


def test_an_error_has_its_status_and_reason_in_each_protocol(api: Api) -> None:
    unary = api.call("StatFile", sandboxId="missing")
    assert (unary.status, unary.headers["paddock-reason"]) == (404, ["SANDBOX_NOT_FOUND"])

    ((_, end),) = api.call("ReadFile", sandboxId="missing").frames()
    assert end == {"error": unary.json, "metadata": {"paddock-reason": ["SANDBOX_NOT_FOUND"]}}

    request = files_pb2.StatFileRequest(sandbox_id="100% é")
    error = api.grpc_error("StatFile", request.SerializeToString())
    assert error.details() == unary.json["message"].replace("missing", "100% é")
    assert ("paddock-reason", "SANDBOX_NOT_FOUND") in error.trailing_metadata()


def test_a_deadline_ends_a_stream(api: Api) -> None:
    reply = api.call("WatchEvents", "--header", "Connect-Timeout-Ms: 200")
    assert reply.error["code"] == "deadline_exceeded"


def method_info(name: str) -> MethodInfo[Any, Any]:
    return MethodInfo(
        name=name,
        service_name="paddock.v1.FileService",
        input=getattr(files_pb2, f"{name}Request"),
        output=getattr(files_pb2, f"{name}Response"),
        idempotency_level=IdempotencyLevel.UNKNOWN,
    )


@pytest.mark.parametrize("codec", [google_protobuf_json_codec, google_protobuf_binary_codec])
def test_connects_own_client_moves_a_file(
    fleet: Fleet, sandbox_id: str, codec: Callable[[], Any]
) -> None:
    """It compresses its requests by default."""
    data = random.Random(1).randbytes(MIB // 4)
    place: dict[str, Any] = {"sandbox_id": sandbox_id, "path": b"/tmp/connect"}
    headers = {"authorization": f"Bearer {fleet.api_key}"}
    target = files_pb2.WriteFileRequest.Target(path=place["path"])
    upload = [
        files_pb2.WriteFileRequest(sandbox_id=sandbox_id, target=target, data=data),
        files_pb2.WriteFileRequest(data=data, last=True),
    ]
    with ConnectClientSync(fleet.url, codec=codec()) as client:
        client.execute_client_stream(
            request=iter(upload), method=method_info("WriteFile"), headers=headers
        )
        download = client.execute_server_stream(
            request=files_pb2.ReadFileRequest(**place),
            method=method_info("ReadFile"),
            headers=headers,
        )
        assert b"".join(message.data for message in download) == 2 * data

        removal: dict[str, Any] = {
            "request": files_pb2.RemoveFileRequest(**place),
            "method": method_info("RemoveFile"),
        }
        with pytest.raises(ConnectError) as refusal:
            client.execute_unary(**removal)
        assert refusal.value.code == Code.UNAUTHENTICATED
        client.execute_unary(**removal, headers=headers)


GZIPPED = ("--header", "Content-Encoding: gzip")
BAD_REQUESTS: dict[str, tuple[str, bytes, tuple[str, ...], int, str]] = {
    "not JSON": ("ListSandboxes", b"{", (), 400, "JSON"),
    "unknown field": ("ListSandboxes", b'{"pageSise": 1}', (), 400, "pageSize"),
    "wrong type": ("ListSandboxes", b'{"pageSize": []}', (), 400, "pageSize"),
    "too deep": ("ListSandboxes", b"[" * 100_000, (), 400, "deep"),
    "too large": ("ListSandboxes", b" " * (6 * MIB + 1), (), 429, "limit"),
    "too large once decoded": (
        "GetSandbox",
        b'{"sandboxId":"%s"}' % (b"x" * 5 * MIB),
        (),
        429,
        "4 MiB",
    ),
    "not gzip": ("ListSandboxes", b"{}", GZIPPED, 400, "gzip"),
    "gzip bomb": ("ListSandboxes", gzip.compress(b" " * MIB), GZIPPED, 429, "uncompressed"),
    "brotli": ("ListSandboxes", b"{}", ("--header", "Content-Encoding: br"), 501, "gzip"),
    "timeout": ("ListSandboxes", b"{}", ("--header", "Connect-Timeout-Ms: 1s"), 400, "Timeout"),
    "not POST": ("ListSandboxes", b"{}", ("--request", "PUT"), 405, "POST"),
    "no sandbox": ("StatFile", b"{}", (), 400, "sandbox_id"),
    "no envelope": ("ReadFile", b'{"sandboxId": "x"}', (), 200, "length"),
    "cut envelope": ("WriteFile", envelope(b"{}")[:-1], (), 200, "inside a message"),
    "no message": ("WriteFile", b"", (), 200, "no request"),
}


@pytest.mark.parametrize("version", HTTP_VERSIONS)
@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_is_told_why(api: Api, case: str, version: str) -> None:
    name, body, options, status, cause = BAD_REQUESTS[case]
    reply = api.post(name, body, HTTP_VERSIONS[version], *options)
    assert reply.status == status
    assert cause in reply.error["message"]


@pytest.mark.parametrize("version", HTTP_VERSIONS)
def test_a_refusal_outruns_a_long_upload(fleet: Fleet, version: str) -> None:
    reply = Api(fleet.url, None).post("ListSandboxes", b" " * 5 * MIB, HTTP_VERSIONS[version])
    assert reply.error["code"] == "unauthenticated"


def test_the_wrong_kind_of_request_is_shown_the_right_one(api: Api) -> None:
    reply = api.post("ReadFile", b"{}", content_type="application/json")
    assert reply.status == 415
    assert "application/connect+json" in reply.error["message"]

    reply = curl(f"{api.url}/paddock.v1.SandboxService/ListSandboxs", body=b"{}")
    assert reply.error["code"] == "unimplemented"
    assert METHODS["ListSandboxes"].path in reply.error["message"]


@pytest.mark.parametrize(
    ("message", "code", "cause"),
    [
        (b"\xff", "INVALID_ARGUMENT", "not a valid"),
        (b"\x0a\x01\x00", "INVALID_ARGUMENT", "sandbox_id must be UTF-8"),
        (b"\0" * (4 * MIB + 1), "RESOURCE_EXHAUSTED", "4 MiB"),
    ],
    ids=["malformed", "NUL in a string", "too large"],
)
def test_a_bad_grpc_message_is_told_why(api: Api, message: bytes, code: str, cause: str) -> None:
    error = api.grpc_error("GetSandbox", message)
    assert error.code().name == code
    assert cause in error.details()


def test_health_needs_no_key(fleet: Fleet) -> None:
    assert curl(f"{fleet.url}/healthz").body == b"ok\n"
    with grpc.insecure_channel(fleet.url.removeprefix("http://")) as channel:
        assert grpc_call(channel, "/grpc.health.v1.Health/Check", b"") == [b"\x08\x01"]


def gateway_command(fleet: Fleet, *options: str) -> list[str]:
    config = fleet.state_dir / "services/api-gateway/config.yaml"
    return [str(BIN_DIR / "paddock-api-gateway"), f"--config={config}", *options]


@contextmanager
def second_gateway(fleet: Fleet, log: Path, *options: str) -> Iterator[int]:
    """Another gateway of the fleet, on a port of its own. It must end cleanly."""
    arguments = gateway_command(fleet, "--listen=127.0.0.1:0", *options)
    with log.open("w") as output, subprocess.Popen(arguments, stderr=output) as process:
        try:
            yield int(wait_until(lambda: re.search(r"port (\d+)\n", log.read_text()), "a port")[1])
        finally:
            process.terminate()
    assert process.returncode == 0, log.read_text()


def test_a_port_in_use_is_named(fleet: Fleet) -> None:
    result = subprocess.run(gateway_command(fleet), capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f"{fleet.url.removeprefix('http://')}: the port is in use" in result.stderr


def test_tls_serves_both_http_versions_and_grpc(fleet: Fleet, tmp_path: Path) -> None:
    cert, key = fleet.scratch / "public.crt", fleet.scratch / "public.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names, "-out", cert, "-keyout", key], check=True)
    shutil.chown(key, fleet.service("api-gateway")["user"])
    cert.chmod(0o644)

    options = [f"--public-cert-file={cert}", f"--public-key-file={key}"]
    with second_gateway(fleet, tmp_path / "log", *options) as port:
        api = Api(f"https://127.0.0.1:{port}", fleet.api_key, ("--cacert", str(cert)))
        for version in HTTP_VERSIONS:
            reply = api.call("GetIdentity", f"--http{version}")
            assert (reply.version, reply.json["tenant"]["name"]) == (version, "default")

        credentials = grpc.ssl_channel_credentials(cert.read_bytes())
        with grpc.secure_channel(f"127.0.0.1:{port}", credentials) as channel:
            metadata = [("authorization", f"Bearer {fleet.api_key}")]
            (answer,) = grpc_call(channel, METHODS["GetIdentity"].path, b"", metadata=metadata)
        assert identity_pb2.GetIdentityResponse.FromString(answer).tenant.name == "default"


def test_one_tenants_rate_limit_spares_another(
    fleet: Fleet, other_tenant: Tenant, tmp_path: Path
) -> None:
    with second_gateway(fleet, tmp_path / "log", "--limits-calls-per-second=1") as port:
        url = f"http://127.0.0.1:{port}"
        replies = (Api(url, fleet.api_key).call("GetIdentity") for _ in range(500))
        refusal = next(reply for reply in replies if reply.status != 200)
        assert (refusal.status, refusal.headers["paddock-reason"]) == (429, ["RATE_LIMITED"])
        assert Api(url, other_tenant.api_key).call("GetIdentity").status == 200
