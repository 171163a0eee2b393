"""Writes C method tables and typed stubs from a descriptor set.

Usage: generate_stubs.py DESCRIPTOR_SET OUTPUT_DIRECTORY

For each x.proto, x.methods.[ch] describe its RPCs and x.rpc.[ch] hold stubs and handler tables.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PUBLIC_PACKAGE = "paddock.v1"
HEALTH_PACKAGE = "grpc.health.v1"
BACKEND_SANDBOX = 2
TOOL_SERVER_CALLS = {"StartProcess", "WriteInput", "SignalProcess"}
NOTICE = "/* Generated from the protos. Do not edit. */\n"


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def c_type(full_name: str) -> str:
    return "__".join(part[0].upper() + part[1:] for part in full_name.strip(".").split("."))


def c_descriptor(full_name: str) -> str:
    return "__".join(snake(part) for part in full_name.strip(".").split(".")) + "__descriptor"


def c_bool(value: bool) -> str:
    return "true" if value else "false"


@dataclass
class Method:
    proto: descriptor_pb2.MethodDescriptorProto
    rule: Any
    callers: list[str]

    @property
    def name(self) -> str:
        return snake(self.proto.name)

    @property
    def unary(self) -> bool:
        return not (self.proto.client_streaming or self.proto.server_streaming)


@dataclass
class Service:
    full_name: str
    methods: list[Method]

    @property
    def name(self) -> str:
        return snake(self.full_name.rpartition(".")[2])


class OptionReader:
    """Reads our custom method options, which the stock descriptor classes do not know."""

    def __init__(self, files: list[descriptor_pb2.FileDescriptorProto]) -> None:
        pool = descriptor_pool.DescriptorPool()
        for file in files:
            pool.Add(file)
        classes = message_factory.MessageFactory(pool).GetMessages([file.name for file in files])
        self.options_class = classes["google.protobuf.MethodOptions"]
        self.rule = pool.FindExtensionByName("paddock.v1.rule")
        self.callers = pool.FindExtensionByName("paddock.internal.v1.callers")

    def method(self, package: str, proto: descriptor_pb2.MethodDescriptorProto) -> Method:
        options = self.options_class.FromString(proto.options.SerializeToString())
        rule = options.Extensions[self.rule]
        callers = list(options.Extensions[self.callers])
        if package == PUBLIC_PACKAGE:
            if not (rule.role and rule.backend):
                sys.exit(f"{proto.name} is public, so it needs a rule with a role and a backend")
            callers = ["api-gateway"]
            if rule.backend == BACKEND_SANDBOX:
                callers.append("template-builder")
            if proto.name in TOOL_SERVER_CALLS:
                callers.append("tool-gateway")
        elif package == HEALTH_PACKAGE:
            callers = ["*"]
        return Method(proto, rule, callers)


def method_table(service: Service, method: Method) -> str:
    callers = "".join(f'"{caller}", ' for caller in method.callers)
    return f"""
const pd_method pd_method_{method.name} = {{
    .path = "/{service.full_name}/{method.proto.name}",
    .name = "{method.proto.name}",
    .request = &{c_descriptor(method.proto.input_type)},
    .response = &{c_descriptor(method.proto.output_type)},
    .client_streams = {c_bool(method.proto.client_streaming)},
    .server_streams = {c_bool(method.proto.server_streaming)},
    .callers = (const char *const[]){{{callers}NULL}},
    .role = {method.rule.role},
    .backend = {method.rule.backend},
    .audited = {c_bool(method.rule.audited)},
}};
"""


def tables(stem: str, services: list[Service]) -> tuple[str, str]:
    header = f'#pragma once\n#include "common/message/method.h"\n#include "{stem}.pb-c.h"\n'
    source = f'#include "{stem}.methods.h"\n'
    for service in services:
        for method in service.methods:
            header += f"extern const pd_method pd_method_{method.name};\n"
            source += method_table(service, method)
        members = ", ".join(f"&pd_method_{method.name}" for method in service.methods)
        header += f"extern const pd_service_table pd_{service.name};\n"
        source += (
            f'\nconst pd_service_table pd_{service.name} = {{"{service.full_name}",\n'
            f"    (const pd_method *const[]){{{members}}}, {len(service.methods)}}};\n"
        )
    return header, source


def client_stub(method: Method) -> tuple[str, str]:
    signature = (
        f"int pd_call_{method.name}(pd_rpc_channel *channel, const pd_rpc_options *options,\n"
        f"    const {c_type(method.proto.input_type)} *request, pd_arena *arena,\n"
        f"    {c_type(method.proto.output_type)} **response, pd_error *err)"
    )
    body = (
        f"    return pd_rpc_call(channel, &pd_method_{method.name}, options, &request->base,\n"
        "        arena, response, err);\n"
    )
    return f"{signature};\n", f"\n{signature}\n{{\n{body}}}\n"


def server_stub(service: Service) -> tuple[str, str]:
    handlers = f"pd_{service.name}_handlers"
    members = thunks = body = ""
    for method in service.methods:
        name = method.name
        body += f"    pd_assert(handlers->{name});\n"
        if not method.unary:
            members += f"    pd_rpc_stream_handler *{name};\n"
            body += f"    pd_rpc_server_add_stream(server, &pd_method_{name}, handlers->{name},\n"
            body += "        user);\n"
            continue
        request, response = c_type(method.proto.input_type), c_type(method.proto.output_type)
        members += (
            f"    int (*{name})(pd_rpc_context *context, const {request} *request,\n"
            f"        {response} *response, pd_error *err);\n"
        )
        thunks += (
            f"\nstatic int invoke_{name}(const void *handlers, pd_rpc_context *context,\n"
            "    const ProtobufCMessage *request, ProtobufCMessage *response, pd_error *err)\n"
            f"{{\n    return ((const {handlers} *)handlers)->{name}(context,\n"
            f"        (const {request} *)request, ({response} *)response, err);\n}}\n"
        )
        body += f"    pd_rpc_server_add_unary(server, &pd_method_{name}, invoke_{name},\n"
        body += "        handlers, user);\n"
    signature = (
        f"void pd_serve_{service.name}(pd_rpc_server *server, const {handlers} *handlers,\n"
        "    void *user)"
    )
    header = f"\ntypedef struct {handlers} {{\n{members}}} {handlers};\n\n{signature};\n"
    return header, f"{thunks}\n{signature}\n{{\n{body}}}\n"


def stubs(stem: str, services: list[Service]) -> tuple[str, str]:
    includes = ["common/rpc/client.h", "common/rpc/server.h", f"{stem}.methods.h"]
    preamble = "#pragma once\n" + "".join(f'#include "{name}"\n' for name in includes)
    parts = [(preamble, f'#include "{stem}.rpc.h"\n')]
    for service in services:
        parts += [client_stub(method) for method in service.methods if method.unary]
        parts.append(server_stub(service))
    return "".join(header for header, _ in parts), "".join(source for _, source in parts)


def public_index(services: list[Service]) -> str:
    declarations = "".join(f"extern const pd_service_table pd_{s.name};\n" for s in services)
    members = "".join(f"&pd_{service.name}, " for service in services)
    return (
        f'#include "common/message/method.h"\n{declarations}'
        f"const pd_service_table *const pd_public_services[] = {{{members}NULL}};\n"
    )


def main(descriptor_set: Path, out: Path) -> None:
    files = list(descriptor_pb2.FileDescriptorSet.FromString(descriptor_set.read_bytes()).file)
    reader = OptionReader(files)
    public: list[Service] = []
    for file in files:
        if file.package == "google.protobuf":
            continue
        services = [
            Service(f"{file.package}.{s.name}", [reader.method(file.package, m) for m in s.method])
            for s in file.service
        ]
        if file.package == PUBLIC_PACKAGE:
            public += services
        stem = file.name.removesuffix(".proto")
        for kind, write in (("methods", tables), ("rpc", stubs)):
            header, source = write(stem, services)
            (out / f"{stem}.{kind}.h").write_text(NOTICE + header)
            (out / f"{stem}.{kind}.c").write_text(NOTICE + source)
    (out / "public_services.c").write_text(NOTICE + public_index(public))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
