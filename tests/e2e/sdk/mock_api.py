"""A gRPC server on loopback that has every public method, and answers as a test says."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from harness.api import METHODS

Script = Callable[[Iterator[Any], grpc.ServicerContext], Iterator[dict[str, Any]]]
"""Takes a call's requests, and gives the fields of each reply."""


class MockApi:
    """`called` has the methods' names in order. One without a script reads all and says nothing."""

    def __init__(self) -> None:
        self.called: list[str] = []
        self.scripts: dict[str, Script] = {}
        self._server = grpc.server(ThreadPoolExecutor(64))
        for name, method in METHODS.items():
            handler = grpc.stream_stream_rpc_method_handler(
                partial(self._serve, name),
                GetMessageClass(method.descriptor.input_type).FromString,
                lambda reply: reply.SerializeToString(),
            )
            service = method.descriptor.containing_service.full_name
            handlers = grpc.method_handlers_generic_handler(service, {name: handler})
            self._server.add_generic_rpc_handlers([handlers])
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self) -> None:
        self._server.stop(0).wait()

    def _serve(self, name: str, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        self.called.append(name)
        reply = GetMessageClass(METHODS[name].descriptor.output_type)
        for fields in self.scripts.get(name, replying({}))(requests, context):
            yield reply(**fields)


def replying(*replies: dict[str, Any]) -> Script:
    def script(requests: Iterator[Any], _: object) -> Iterator[dict[str, Any]]:
        list(requests)
        yield from replies

    return script
