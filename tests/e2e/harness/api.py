"""The public API without an SDK: through curl, and through bare gRPC."""

import importlib
import json
import pkgutil
import struct
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor

import paddock.v1
from paddock.v1 import options_pb2

UNARY_JSON = "application/json"
STREAM_JSON = "application/connect+json"
END_OF_STREAM = 2


@dataclass(frozen=True)
class Method:
    name: str
    path: str
    streams: bool
    role: int
    backend: int
    descriptor: MethodDescriptor

    @property
    def in_sandbox(self) -> bool:
        return bool(self.backend == options_pb2.BACKEND_SANDBOX)

    @staticmethod
    def of(descriptor: MethodDescriptor) -> "Method":
        options: Any = descriptor.GetOptions()
        rule = options.Extensions[options_pb2.rule]
        return Method(
            descriptor.name,
            f"/{descriptor.containing_service.full_name}/{descriptor.name}",
            descriptor.client_streaming or descriptor.server_streaming,
            rule.role,
            rule.backend,
            descriptor,
        )


def public_methods() -> Iterator[Method]:
    for module in pkgutil.iter_modules(paddock.v1.__path__):
        file = importlib.import_module(f"paddock.v1.{module.name}").DESCRIPTOR
        for service in file.services_by_name.values():
            yield from map(Method.of, service.methods)


METHODS = {method.name: method for method in public_methods()}


def envelope(message: bytes, flags: int = 0) -> bytes:
    return struct.pack(">BI", flags, len(message)) + message


@dataclass(frozen=True)
class Reply:
    status: int
    version: str
    headers: Mapping[str, list[str]]
    body: bytes

    def frames(self) -> Iterator[tuple[int, Any]]:
        rest = self.body
        while rest:
            flags, length = struct.unpack_from(">BI", rest)
            yield flags, json.loads(rest[5 : 5 + length])
            rest = rest[5 + length :]

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> Any:
        """Connect's error object, from the body or from a stream's closing frame."""
        if self.headers["content-type"] != [STREAM_JSON]:
            assert self.status != 200, self.body
            return self.json
        flags, end = list(self.frames())[-1]
        assert (self.status, flags) == (200, END_OF_STREAM)
        return end["error"]


def curl(url: str, *options: str, body: bytes | None = None) -> Reply:
    report = "%{stderr}%{response_code} %{http_version} %{header_json}"
    command = ["curl", "--disable", "--silent", "--noproxy", "*", "--write-out", report, *options]
    if body is not None:
        command += ["--data-binary", "@-"]
    result = subprocess.run([*command, url], input=body, capture_output=True, check=True)
    status, version, headers = result.stderr.decode().split(" ", 2)
    return Reply(int(status), version, json.loads(headers), result.stdout)


@dataclass(frozen=True)
class Api:
    """A gateway, as the holder of a secret calls it."""

    url: str
    secret: str | None
    curl_options: tuple[str, ...] = ()

    def post(self, name: str, body: bytes, *options: str, content_type: str = "") -> Reply:
        """`options` are curl's. The content type defaults to the JSON that suits the method."""
        method = METHODS[name]
        content_type = content_type or (STREAM_JSON if method.streams else UNARY_JSON)
        options += ("--header", f"Content-Type: {content_type}")
        if self.secret is not None:
            options += ("--header", f"Authorization: Bearer {self.secret}")
        return curl(self.url + method.path, *self.curl_options, *options, body=body)

    def call(self, name: str, /, *options: str, **request: Any) -> Reply:
        body = json.dumps(request).encode()
        return self.post(name, envelope(body) if METHODS[name].streams else body, *options)

    def grpc_error(self, name: str, *messages: bytes) -> Any:
        """The error of a gRPC call of any kind, which must fail."""
        metadata = () if self.secret is None else (("authorization", f"Bearer {self.secret}"),)
        with grpc.insecure_channel(self.url.removeprefix("http://")) as channel:
            return failure_of(channel, METHODS[name].path, *messages, metadata=metadata)


def grpc_call(channel: grpc.Channel, path: str, *messages: bytes, **options: Any) -> list[bytes]:
    """A call of any kind, with messages as they are on the wire."""
    call: grpc.StreamStreamMultiCallable[bytes, bytes] = channel.stream_stream(path)
    return list(call(iter(messages), **options))


def failure_of(channel: grpc.Channel, path: str, *messages: bytes, **options: Any) -> Any:
    try:
        responses = grpc_call(channel, path, *messages, **options)
    except grpc.RpcError as error:
        return error
    raise AssertionError(f"{path} succeeded with {responses}")
