"""Writes the public API, as its JSON mapping has it, in TypeScript.

Usage: generate_types.py DESCRIPTOR_SET OUTPUT_FILE, with proto/ on the module path.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from generate_stubs import PUBLIC_PACKAGE, OptionReader
from google.protobuf import descriptor_pb2

Field = descriptor_pb2.FieldDescriptorProto

# The other scalars are strings: text, base64 and 64-bit integers.
SCALARS = {
    Field.TYPE_BOOL: "boolean",
    Field.TYPE_DOUBLE: "number",
    Field.TYPE_INT32: "number",
    Field.TYPE_UINT32: "number",
}
WELL_KNOWN = {"BoolValue": "boolean", "UInt32Value": "number"}


def name_of(full_name: str) -> str:
    return full_name.removeprefix(f".{PUBLIC_PACKAGE}.").replace(".", "")


def value_type(field: Any) -> str:
    if field.type_name.startswith(".google.protobuf."):
        return WELL_KNOWN.get(field.type_name.rpartition(".")[2], "string")
    return name_of(field.type_name) or SCALARS.get(field.type, "string")


def field_type(field: Any, message: Any) -> str:
    for nested in message.nested_type:
        if nested.options.map_entry and field.type_name.endswith(f".{nested.name}"):
            return f"Record<string, {value_type(nested.field[1])}>"
    return value_type(field) + ("[]" if field.label == Field.LABEL_REPEATED else "")


def declare(scope: str, messages: Any, enums: Any) -> Iterator[str]:
    for enum in enums:
        values = " | ".join(f'"{value.name}"' for value in enum.value)
        yield f"export type {scope}{enum.name} = {values};"
    for message in messages:
        if not message.options.map_entry:
            yield f"export interface {scope}{message.name} {{"
            yield from (f"  {f.json_name}?: {field_type(f, message)};" for f in message.field)
            yield "}"
            yield from declare(scope + message.name, message.nested_type, message.enum_type)


def describe_calls(files: list[Any], reader: OptionReader) -> Iterator[str]:
    messages = {message.name: message for file in files for message in file.message_type}
    methods = [(each, method) for file in files for each in file.service for method in each.method]
    for kind, streams in (("Calls", False), ("Streams", True)):
        yield f"export interface {kind} {{"
        for _, method in methods:
            if streams == (method.client_streaming or method.server_streaming):
                request, response = name_of(method.input_type), name_of(method.output_type)
                yield f"  {method.name}: [{request}, {response}];"
        yield "}"
    yield "/** Each one's service, its least role, and whether it takes an idempotency key. */"
    yield "export const methods: Record<keyof (Calls & Streams), [string, Role, boolean]> = {"
    for service, method in methods:
        rule = reader.method(PUBLIC_PACKAGE, method).rule
        role = rule.DESCRIPTOR.fields_by_name["role"].enum_type.values_by_number[rule.role].name
        keyed = any(f.name == "idempotency_key" for f in messages[name_of(method.input_type)].field)
        yield f'  {method.name}: ["{service.name}", "{role}", {str(keyed).lower()}],'
    yield "};"


def main(descriptor_set: Path, out: Path) -> None:
    files = list(descriptor_pb2.FileDescriptorSet.FromString(descriptor_set.read_bytes()).file)
    public = [file for file in files if file.package == PUBLIC_PACKAGE]
    lines = ["// Generated from the protos. Do not edit."]
    for file in public:
        lines += declare("", file.message_type, file.enum_type)
    lines += describe_calls(public, OptionReader(files))
    out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
