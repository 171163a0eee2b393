"""Who may call what: keys, roles, access tokens, and the ports between services."""

import base64
import re
import time
from collections.abc import Iterator

import grpc
import pytest

from harness import Cli, Fleet, Tenant
from harness.api import METHODS, Api
from paddock.v1 import files_pb2, options_pb2

ROLES = ("read-only", "member", "approver", "admin", "operator")
KEY_CACHE_SECONDS = 5
ROOT_PATH = base64.b64encode(b"/").decode()
SANDBOX_METHODS = [method.name for method in METHODS.values() if method.in_sandbox]


@pytest.fixture(scope="module")
def token(fleet: Fleet, sandbox_id: str) -> str:
    reply = Api(fleet.url, fleet.api_key).call("ConnectSandbox", sandboxId=sandbox_id)
    return str(reply.json["accessToken"])


@pytest.fixture
def second_sandbox_id(cli: Cli) -> Iterator[str]:
    created = cli("sandbox", "create").stdout.strip()
    yield created
    cli("sandbox", "delete", created)


@pytest.mark.parametrize("secret", ["", "wrong"])
def test_a_malformed_key_is_refused(fleet: Fleet, secret: str) -> None:
    api = Api(fleet.url, secret)
    for name in ("CreateSandbox", "WriteFile"):
        assert api.call(name).error["code"] == "unauthenticated", name
        assert api.grpc_error(name, b"").code() == grpc.StatusCode.UNAUTHENTICATED, name


@pytest.mark.parametrize("role", ROLES[:-1])
def test_a_role_opens_exactly_the_methods_up_to_it(fleet: Fleet, role: str) -> None:
    api = Api(fleet.url, fleet.new_tenant(role).api_key)
    included = [f"ROLE_{each.upper().replace('-', '_')}" for each in ROLES[: ROLES.index(role) + 1]]
    for method in METHODS.values():
        allowed = options_pb2.Role.Name(method.role) in included
        # A malformed message is looked at only after the role, so nothing gets done.
        code = api.grpc_error(method.name, b"\xff").code().name
        assert code == ("INVALID_ARGUMENT" if allowed else "PERMISSION_DENIED"), method


def test_an_access_token_opens_its_own_sandbox_and_nothing_else(
    fleet: Fleet, token: str, sandbox_id: str, second_sandbox_id: str
) -> None:
    api = Api(fleet.url, token)
    assert api.call("StatFile", sandboxId=sandbox_id, path=ROOT_PATH).status == 200
    for name in METHODS:
        request = {"sandboxId": second_sandbox_id} if name in SANDBOX_METHODS else {}
        assert api.call(name, **request).error["code"] == "unauthenticated", name

    target = files_pb2.WriteFileRequest.Target(path=b"/tmp/switched")
    first = files_pb2.WriteFileRequest(sandbox_id=sandbox_id, target=target)
    second = files_pb2.WriteFileRequest(sandbox_id=second_sandbox_id, data=b"x", last=True)
    error = api.grpc_error("WriteFile", first.SerializeToString(), second.SerializeToString())
    assert "cannot change its sandbox" in error.details()


def test_a_revoked_key_stops_working_within_the_stated_time(fleet: Fleet) -> None:
    operator = Api(fleet.url, fleet.api_key)
    created = operator.call("CreateKey", name="short-lived").json
    holder = Api(fleet.url, created["secret"])
    assert holder.call("GetIdentity").status == 200

    assert operator.call("RevokeKey", keyId=created["key"]["id"]).status == 200
    time.sleep(KEY_CACHE_SECONDS)
    assert holder.call("GetIdentity").status == 401


def test_audited_calls_are_logged_without_secrets(
    fleet: Fleet, other_tenant: Tenant, token: str, sandbox_id: str
) -> None:
    Api(fleet.url, other_tenant.api_key).call("DeleteSandbox", sandboxId="a\nb status=ok")
    Api(fleet.url, token).call("MakeDirectory", sandboxId=sandbox_id, path="L3RtcC9hdWRpdA==")

    log = fleet.log("api-gateway")
    records = re.findall(r" audit (.*)", log)[-2:]
    refused, allowed = (dict(re.findall(r"(\w+)=(\S+)", record)) for record in records)
    assert (refused["method"], refused["status"]) == ("DeleteSandbox", "not_found")
    assert (refused["tenant"], refused["sandbox"]) == (other_tenant.id, "a%0Ab%20status%3Dok")
    assert (allowed["method"], allowed["status"]) == ("MakeDirectory", "ok")
    assert (allowed["key"], allowed["sandbox"]) == ("access-token", sandbox_id)
    assert not any(secret in log for secret in (token, other_tenant.api_key, fleet.api_key))
