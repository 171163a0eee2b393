"""A request for each public call that names a tenant's things, and two ways to send it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import grpc
import httpx
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from access.belongings import BUDGET, FILE, KINDS, Ids
from harness.api import STREAM_JSON, UNARY_JSON, Method, envelope
from harness.envd import connect_frames

RECIPE = {"dockerfile": b"FROM scratch"}
SERVER_JSON = {
    "name": "test.a/notes",
    "version": "1.0.0",
    "remotes": [{"type": "streamable-http", "url": "https://a.test/mcp"}],
}
REST: dict[str, dict[str, Any]] = {
    "SetCeiling": {"ceiling": {"kind": "CEILING_KIND_TENANT", "policy": {}}},
    "DecideApproval": {"decision": "DECISION_APPROVE"},
    "UpdateTenant": {"purge_on_delete": {"value": True}},
    "UpdateBudget": {"budget": BUDGET},
    "ListEffects": {"point": {"time": {"seconds": 2**32}}},
    "StartBuild": {"recipe": RECIPE},
    "ConvertServerJson": {"server_json": json.dumps(SERVER_JSON).encode()},
    "SearchTools": {"query": "note"},
    "TagTemplate": {"tags": ["x"]},
    "UntagTemplate": {"tags": ["x"]},
    "WriteVolumeFile": {"target": {"path": FILE.encode()}, "last": True},
    "MakeVolumeLink": {"target": b"x"},
    "MoveVolumeFile": {"source": FILE.encode(), "destination": b"/moved"},
}
# Fields that are not named after their kind.
BY_NAME = {"DeleteApprovalWebhook": {"name": "webhook"}}


@dataclass(frozen=True)
class Outcome:
    code: str
    text: str


def references(method: Method) -> dict[str, str]:
    """The kind of thing that each field of its request names."""
    fields = method.descriptor.input_type.fields
    names = {field.name for field in fields if field.type == field.TYPE_STRING}
    return {name: name for name in names & KINDS} | BY_NAME.get(method.name, {})


def request_for(method: Method, ids: Ids) -> dict[str, Any]:
    known = {"sandbox_ids": [ids.sandbox_id], "parent_sandbox_id": ids.sandbox_id}
    names = method.descriptor.input_type.fields_by_name
    request: dict[str, Any] = {name: value for name, value in known.items() if name in names}
    if "path" in names:
        request["path"] = FILE.encode()
    request |= {name: getattr(ids, kind) for name, kind in references(method).items()}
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
