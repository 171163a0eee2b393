"""The calls come from the protos, and their requests from the names of their fields.

A call that names another tenant's thing must be NOT_FOUND, which also shows that its request was
good enough to be looked at. So a new call fails here until REST has what else it needs.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import grpc
import httpx
import pytest
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from access.belongings import BUDGET, FILE, KINDS, Belongings, Ids
from harness import Fleet, Tenant
from harness.api import METHODS, STREAM_JSON, UNARY_JSON, Method, envelope
from harness.envd import connect_frames
from paddock.v1.options_pb2 import ROLE_OPERATOR, ROLE_READ_ONLY

RECIPE = {"dockerfile": b"FROM scratch"}
REST: dict[str, dict[str, Any]] = {
    "SetCeiling": {"ceiling": {"kind": "CEILING_KIND_TENANT", "policy": {}}},
    "DecideApproval": {"decision": "DECISION_APPROVE"},
    "UpdateTenant": {"purge_on_delete": {"value": True}},
    "UpdateBudget": {"budget": BUDGET},
    "ListEffects": {"point": {"time": {"seconds": 2**32}}},
    "StartBuild": {"recipe": RECIPE},
    "SearchTools": {"query": "note"},
    "TagTemplate": {"tags": ["x"]},
    "UntagTemplate": {"tags": ["x"]},
    "WriteVolumeFile": {"target": {"path": FILE.encode()}, "last": True},
    "MakeVolumeLink": {"target": b"x"},
    "MoveVolumeFile": {"source": FILE.encode(), "destination": b"/moved"},
}
# For these, a name is one of the caller's own to be, and an id only a filter.
NO_LOOKUP = {"CreateBuild", "WriteUpload", "CreateUploadToken"}
NO_LOOKUP |= {"ListSandboxes", "ListEgressLog", "BatchGetSandboxMetrics", "ListAuditRecords"}
NO_LOOKUP |= {"ListApprovals"}
# These are open to an approver, whoever owns the sandbox.
FOR_APPROVERS = {"ListSandboxLog", "ListAuditRecords", "UpdateBudget"}
FOR_APPROVERS |= {"ListApprovals", "GetApproval", "ReadApprovalBody"}
# Any role may make these calls, but not with such a key, or on another's.
NOT_FOR_READERS = {"SignIn", "RevokeKey"}
# References below the top of a request.
NESTED: list[tuple[str, Callable[[Ids], dict[str, Any]]]] = [
    ("CreateSandbox", lambda ids: {"template": ids.snapshot}),
    ("CreateSandbox", lambda ids: {"image": {"reference": ids.image}}),
    ("CreateSandbox", lambda ids: {"image": {"upload": ids.key}}),
    ("CreateSandbox", lambda ids: {"volume_mounts": [{"volume": ids.volume, "path": "/v"}]}),
    ("CreateSandbox", lambda ids: {"policy": {"secrets": ["key"]}}),
    ("PullImage", lambda ids: {"image": {"upload": ids.key}}),
]


@dataclass(frozen=True)
class Outcome:
    code: str
    text: str


def references(method: Method) -> set[str]:
    fields = method.descriptor.input_type.fields
    return {field.name for field in fields if field.type == field.TYPE_STRING} & KINDS


def request_for(method: Method, ids: Ids) -> dict[str, Any]:
    known = {"sandbox_ids": [ids.sandbox_id], "parent_sandbox_id": ids.sandbox_id}
    names = method.descriptor.input_type.fields_by_name
    request: dict[str, Any] = {name: value for name, value in known.items() if name in names}
    if "path" in names:
        request["path"] = FILE.encode()
    request |= {name: getattr(ids, name) for name in references(method)}
    return request | REST.get(method.name, {})


class Caller:
    """Calls over gRPC or Connect. Of a watch, it reads only the first reply."""

    def __init__(self, url: str, protocol: str) -> None:
        self._channel = grpc.insecure_channel(url.removeprefix("http://"))
        self._http = httpx.Client(base_url=url, timeout=300, trust_env=False)
        self._send = {"grpc": self._by_grpc, "connect": self._by_connect}[protocol]

    def __call__(self, key: str | None, method: Method, request: dict[str, Any]) -> Outcome:
        headers = {} if key is None else {"authorization": f"Bearer {key}"}
        message = GetMessageClass(method.descriptor.input_type)(**request)
        return self._send(method, message, headers)

    def close(self) -> None:
        self._channel.close()
        self._http.close()

    def _by_grpc(self, method: Method, request: Message, headers: dict[str, str]) -> Outcome:
        decode = GetMessageClass(method.descriptor.output_type).FromString
        call = self._channel.stream_stream(method.path, type(request).SerializeToString, decode)
        replies = call(iter([request]), 300, tuple(headers.items()))
        try:
            return Outcome("ok", "".join(map(str, self._enough(method, replies))))
        except grpc.RpcError as error:
            return Outcome(error.code().name.lower(), error.details() or "")
        finally:
            replies.cancel()

    def _by_connect(self, method: Method, request: Message, headers: dict[str, str]) -> Outcome:
        body = json_format.MessageToJson(request).encode()
        headers["content-type"] = STREAM_JSON if method.streams else UNARY_JSON
        content = envelope(body) if method.streams else body
        with self._http.stream("POST", method.path, content=content, headers=headers) as reply:
            frames = connect_frames(reply) if method.streams else iter([json.loads(reply.read())])
            answers = self._enough(method, frames)
        error = answers[-1] if reply.is_error else answers[-1].get("error")
        return Outcome(error["code"], error["message"]) if error else Outcome("ok", str(answers))

    @staticmethod
    def _enough(method: Method, replies: Iterator[Any]) -> list[Any]:
        return [next(replies)] if method.name.startswith("Watch") else list(replies)


@pytest.fixture(params=["grpc", "connect"])
def call(fleet: Fleet, request: pytest.FixtureRequest) -> Iterator[Caller]:
    caller = Caller(fleet.url, request.param)
    yield caller
    caller.close()


def test_the_protos_have_every_kind_of_reference() -> None:
    assert set().union(*map(references, METHODS.values())) == KINDS
    assert REST.keys() | NO_LOOKUP <= METHODS.keys()


def test_no_key_opens_no_call(call: Caller, theirs: Belongings) -> None:
    for method in METHODS.values():
        for key in (None, "e2b_" + "0" * 40):
            outcome = call(key, method, request_for(method, theirs.ids))
            assert outcome.code == "unauthenticated", (method.name, outcome)


def test_a_read_only_key_only_reads_and_learns_no_credential(
    call: Caller, theirs: Belongings, reader: str
) -> None:
    for method in METHODS.values():
        outcome = call(reader, method, request_for(method, theirs.ids))
        allowed = method.role == ROLE_READ_ONLY and method.name not in NOT_FOR_READERS
        assert outcome.code == ("ok" if allowed else "permission_denied"), (method.name, outcome)
        assert not any(each in outcome.text for each in theirs.credentials), method.name


def test_to_another_tenant_everything_is_as_if_it_never_was(
    call: Caller, theirs: Belongings, stranger: Tenant
) -> None:
    absent = theirs.ids.absent()
    for method in METHODS.values():
        outcome = call(stranger.api_key, method, request_for(method, theirs.ids))
        if method.role == ROLE_OPERATOR or method.name == "SignIn":
            assert outcome.code == "permission_denied", (method.name, outcome)
        elif references(method) and method.name not in NO_LOOKUP:
            assert outcome.code == "not_found", (method.name, outcome)
            other = call(stranger.api_key, method, request_for(method, absent))
            assert theirs.ids.blank_out(outcome.text) == absent.blank_out(other.text), method.name
        elif method.name == "CreateUploadToken":  # it repeats the key, and must not find the upload
            assert outcome.code == "ok" and "digest" not in outcome.text, outcome
        elif method.name == "ExportAuditLog":  # it repeats the ids that these calls have tried
            assert outcome.code == "ok" and theirs.tenant.name not in outcome.text, outcome
            assert not re.search(r"\bada\b", outcome.text), outcome
        else:
            assert outcome.code in ("ok", "invalid_argument"), (method.name, outcome)
            assert theirs.ids.blank_out(outcome.text) == outcome.text, (method.name, outcome)
    for name, describe in NESTED:
        outcome = call(stranger.api_key, METHODS[name], describe(theirs.ids))
        assert outcome.code == "not_found", (name, describe(theirs.ids), outcome)


def test_another_owner_may_look_and_not_touch(
    call: Caller, theirs: Belongings, neighbours: list[tuple[str, str]]
) -> None:
    cases = [
        (method, request_for(method, theirs.ids))
        for method in METHODS.values()
        if references(method) & {"sandbox_id", "snapshot", "secret", "approval_id"}
    ]
    cases += [(METHODS["CreateSandbox"], {"template": theirs.ids.snapshot})]
    cases += [(METHODS["CreateSandbox"], {"policy": {"secrets": ["key"]}})]
    for role, key in neighbours:
        for method, request in cases:
            if (role, method.name) == ("approver", "DecideApproval"):
                continue  # that is its job, and it would change what the tests compare
            outcome = call(key, method, request)
            reviews = role == "approver" and method.name in FOR_APPROVERS
            if method.name == "ListApprovals":
                assert (outcome.code, theirs.ids.approval_id in outcome.text) == ("ok", reviews)
                continue
            allowed = method.role == ROLE_READ_ONLY or reviews
            assert outcome.code == ("ok" if allowed else "permission_denied"), (role, method.name)
            assert not any(each in outcome.text for each in theirs.credentials), method.name


def test_an_agent_may_look_and_not_touch_what_its_maker_has(
    call: Caller, theirs: Belongings
) -> None:
    everything = {kind: ["*"] for kind in ("secrets", "volumes", "tool_servers", "audiences")}
    agent = theirs.rpc("MintKey", scope=everything).secret
    for method in METHODS.values():
        if not references(method) or method.name == "CreateSandbox":
            continue
        outcome = call(agent, method, request_for(method, theirs.ids))
        allowed = method.role == ROLE_READ_ONLY and method.name not in NOT_FOR_READERS
        assert outcome.code == ("ok" if allowed else "permission_denied"), (method.name, outcome)
        assert not any(each in outcome.text for each in theirs.credentials), method.name
