"""A real gRPC server. /mock.Echo/Talk returns each message, to those who show a token.

It is a program, because gRPC's threads would stay in the namespace where they were first needed.
Its arguments: where to listen, a certificate, its key, and a file of tokens. It ends with stdin.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

certificate, key, tokens = map(Path, sys.argv[2:])


def talk(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
    shown = str(dict(context.invocation_metadata()).get("authorization", ""))
    if shown.removeprefix("Bearer ") not in tokens.read_text().split():
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "who are you?")
    context.set_trailing_metadata((("x-echo", shown),))
    yield from messages


methods = {"Talk": grpc.stream_stream_rpc_method_handler(talk)}
handler = grpc.method_handlers_generic_handler("mock.Echo", methods)
server = grpc.server(ThreadPoolExecutor(2), [handler])
identity = (key.read_bytes(), certificate.read_bytes())
server.add_secure_port(sys.argv[1], grpc.ssl_server_credentials([identity]))
server.start()
print("ready", flush=True)
sys.stdin.read()
server.stop(None).wait()
