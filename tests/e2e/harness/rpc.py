"""The public gRPC API with nothing added: no retries, no idempotency keys, no paging."""

from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from harness.api import METHODS


class Rpc:
    def __init__(self, url: str, api_key: str) -> None:
        self._channel = grpc.insecure_channel(url.removeprefix("http://"))
        self._metadata = (("authorization", f"Bearer {api_key}"),)

    def open(self, method_name: str, /, **fields: Any) -> Iterator[Any]:
        """Starts a call of any kind with one request, and gives its replies."""
        method = METHODS[method_name]
        request = GetMessageClass(method.descriptor.input_type)
        call = self._channel.stream_stream(
            method.path,
            request.SerializeToString,
            GetMessageClass(method.descriptor.output_type).FromString,
        )
        replies: Iterator[Any] = call(iter([request(**fields)]), 300, self._metadata)
        return replies

    def __call__(self, method_name: str, /, **fields: Any) -> Any:
        """The first reply."""
        return next(self.open(method_name, **fields))

    def refusal(self, method_name: str, /, **fields: Any) -> str:
        """The error that the call must end in, as "CODE REASON: message"."""
        try:
            reply = self(method_name, **fields)
        except grpc.RpcError as error:
            trailers: Any = error.trailing_metadata()
            reason = dict(trailers).get("paddock-reason", "")
            return f"{error.code().name} {reason}".strip() + f": {error.details()}"
        raise AssertionError(f"{method_name} was not refused: {reply}")
