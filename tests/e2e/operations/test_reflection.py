"""gRPC reflection, by a client that has none of the protos."""

import json
import subprocess

import grpc
import pytest

from harness import Fleet
from harness.api import METHODS, failure_of, grpc_call
from harness.tools import tool

OLD_PATH = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
LIST_SERVICES = b"\x3a\x00"


def grpcurl(fleet: Fleet, *words: str, options: tuple[str, ...] = ()) -> str:
    address = fleet.url.removeprefix("http://")
    command = [tool("grpcurl", "grpcurl"), "-plaintext", *options, address, *words]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


@pytest.mark.full
@pytest.mark.tool("grpcurl")
def test_grpcurl_lists_describes_and_calls_the_public_api(own: Fleet) -> None:
    public = {method.descriptor.containing_service.full_name for method in METHODS.values()}
    standard = {"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection"}
    assert set(grpcurl(own, "list").split()) == public | standard
    described = grpcurl(own, "describe")
    assert all(f"rpc {name} " in described for name in METHODS)
    assert "// " in grpcurl(own, "describe", "paddock.v1.CreateSandboxRequest")
    assert "not found" in grpcurl(own, "describe", "paddock.internal.v1.WorkerService").lower()

    method = METHODS["ListHosts"].path.lstrip("/")
    assert "Unauthenticated" in grpcurl(own, method)
    reply = grpcurl(own, method, options=("-H", f"authorization: Bearer {own.api_key}"))
    assert json.loads(reply)["hosts"][0]["id"] == "host-1"


def test_the_older_version_is_served_and_a_call_has_limits(own: Fleet) -> None:
    with grpc.insecure_channel(own.url.removeprefix("http://")) as channel:
        listed, empty = grpc_call(channel, OLD_PATH, LIST_SERVICES, b"")
        assert b"paddock.v1.SandboxService" in listed
        assert b"asks for nothing" in empty
        many = failure_of(channel, OLD_PATH, *[LIST_SERVICES] * 257)
        assert many.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert failure_of(channel, OLD_PATH, b"\xff").code() == grpc.StatusCode.INVALID_ARGUMENT
