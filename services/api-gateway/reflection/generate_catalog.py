"""Writes the tables of catalog.h from a descriptor set.

Usage: generate_catalog.py DESCRIPTOR_SET OUTPUT_FILE
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

# What each kind of declaration may hold.
MEMBERS = (
    "message_type",
    "nested_type",
    "enum_type",
    "service",
    "method",
    "field",
    "oneof_decl",
    "extension",
)


def declarations(scope: str, parent: Any) -> Iterator[tuple[str, Any]]:
    """All that is below `parent`, with full names."""
    for kind in MEMBERS:
        for member in getattr(parent, kind, ()):
            yield f"{scope}.{member.name}", member
            yield from declarations(f"{scope}.{member.name}", member)
    if isinstance(parent, descriptor_pb2.EnumDescriptorProto):
        # A value is named as its enum's sibling.
        yield from ((f"{scope.rpartition('.')[0]}.{value.name}", value) for value in parent.value)


def with_imports(name: str, files: dict[str, Any]) -> list[str]:
    found = [name]
    for imported in files[name].dependency:
        found += [each for each in with_imports(imported, files) if each not in found]
    return found


def file_row(file: Any, files: dict[str, Any]) -> str:
    if file.package == "google.protobuf":
        file.ClearField("source_code_info")
    data = file.SerializeToString()
    escaped = "".join(f"\\{byte:o}" for byte in data)
    names = with_imports(file.name, files)
    needed = "".join(f"&catalog_files[{list(files).index(name)}], " for name in names)
    return f'"{file.name}", "{escaped}", {len(data)}, (catalog_file *const[]){{{needed}NULL}}'


def table(kind: str, rows: list[str]) -> str:
    body = "".join(f"    {{{row}}},\n" for row in [*rows, "0"])
    return f"catalog_{kind} catalog_{kind}s[] = {{\n{body}}};\n"


def main(descriptor_set: Path, out: Path) -> None:
    parsed = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set.read_bytes())
    files = {file.name: file for file in parsed.file}
    symbols = []
    for index, file in enumerate(files.values()):
        for name, declared in declarations(file.package, file):
            row = f'"{name}", &catalog_files[{index}]'
            if isinstance(declared, descriptor_pb2.ServiceDescriptorProto):
                row += ", .is_service = true"
            elif extended := getattr(declared, "extendee", ""):
                row += f', .extends = "{extended.lstrip(".")}", .number = {declared.number}'
            symbols.append(row)
    out.write_text(
        "/* Generated from the protos. Do not edit. */\n"
        '#include "services/api-gateway/reflection/catalog.h"\n'
        + table("file", [file_row(file, files) for file in files.values()])
        + table("symbol", symbols)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
