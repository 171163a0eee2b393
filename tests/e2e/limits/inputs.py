"""Input of a given size, laid out as the fuzz targets' sources say."""

import base64
import bisect
import gzip
import io
import json
import struct
import tarfile
from collections.abc import Callable, Iterable
from typing import TypeVar

from google.protobuf.message import Message

from paddock.v1 import identity_pb2, network_pb2, scope_pb2, secrets_pb2, tools_pb2

PART = "\n%%\n"
DIGEST = "sha256:" + "a" * 64
DAY = 86400
M = TypeVar("M", bound=Message)


def names(count: int, form: str = "a{}") -> list[str]:
    return [form.format(i) for i in range(count)]


def mode(name: str, *parts: object) -> str:
    return f"{name}\n" + PART.join(json.dumps(part) for part in parts)


def padded(size: int, start: str, end: str, filler: str = " ") -> str:
    return start + filler * (size - len(start) - len(end)) + end


def spread(total: int, most: int) -> list[int]:
    return [min(most, total - done) for done in range(0, total, most)]


def head(first_line: str, fields: Iterable[str]) -> str:
    return "\r\n".join([first_line, *fields, "", ""])


def call(content_type: str, body: bytes, *more: str) -> bytes:
    fields = [f"Content-Type: application/{content_type}", f"Content-Length: {len(body)}", *more]
    return head("POST /paddock.v1.SandboxService/GetSandbox HTTP/1.1", fields).encode() + body


def form(boundary: str = "b", preamble: str = "", head_size: int = 0) -> str:
    """A part's head starts with the line end after its boundary."""
    part = "Content-Disposition: form-data; name=file".ljust(head_size - 2) + "\r\n\r\nx"
    body = f"{preamble}\r\n--{boundary}\r\n{part}\r\n--{boundary}--"
    return f"multipart/form-data; boundary={boundary}\n\n{body}"


def policy(**fields: object) -> str:
    return mode("policy", fields)


def rule(**fields: object) -> str:
    return policy(rules=[{"hosts": ["a.test"], **fields}])


def headers(values: dict[str, str]) -> str:
    return policy(setHeaders=[{"host": "a.test", "headers": values}])


def tool_rule(**fields: object) -> str:
    return policy(tools=[{"tools": ["server"], **fields}])


def create(**fields: object) -> str:
    return mode("create", fields)


def pairs(total: int, most: int) -> dict[str, str]:
    """Names and values with that many bytes together."""
    return {f"N{i:03}": "v" * max(size - 4, 0) for i, size in enumerate(spread(total, most))}


def provider(
    claims: int = 1,
    rules: int = 1,
    subject: str = "s",
    each: Iterable[tuple[str, str]] = (),
    **fields: object,
) -> str:
    """`each` has more fields for its rules."""
    wanted = dict.fromkeys(names(claims), "x")
    given = {"name": "p", "issuer": "https://id.test", "audiences": ["a"], **fields}
    given["rules"] = [{"claims": wanted, "tenant": "t", **dict(each)}] * rules
    return mode("provider", given, {"sub": subject, **wanted})


def remote(**fields: object) -> str:
    return mode("settings", {"name": "s", "remote": {"url": "https://a.test", **fields}})


def image(layers: int = 1, indexes: int = 0, **config: object) -> str:
    blob = {"digest": DIGEST, "size": 1}
    typed = {**blob, "mediaType": "application/vnd.oci.image.config.v1+json"}
    manifest = {"schemaVersion": 2, "config": typed, "layers": [blob] * layers}
    rootfs = {"type": "layers", "diff_ids": [DIGEST] * layers}
    described = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
    return mode("manifest", *[{"manifests": [blob]}] * indexes, manifest, described)


def archive(links: dict[str, str], file: str) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
        tar.addfile(tarfile.TarInfo(file))
    return out.getvalue()


def link_chain(count: int, end: str) -> dict[str, str]:
    return dict(zip(names(count), [*names(count)[1:], end], strict=True))


def fuse(opcode: int, arguments: bytes) -> bytes:
    return struct.pack("<IIQQ16x", 40 + len(arguments), opcode, 1, 2) + arguments


def log_entry(**fields: object) -> dict[str, object]:
    return {"level": 2, "source": 2, **fields}


def ping(request_id: str = "1") -> str:
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "method": "ping"})


def key_set(count: int) -> str:
    key = {"kty": "OKP", "crv": "Ed25519", "x": base64.urlsafe_b64encode(b"k" * 32)[:-1].decode()}
    return json.dumps({"keys": [key] * count})


def packed(contents: bytes, size: int) -> bytes:
    """A gzip member of that size, which its comment makes up."""
    member = gzip.compress(contents)
    comment = b"c" * (size - len(member) - 1) + b"\0"
    return member[:3] + b"\x10" + member[4:10] + comment + member[10:]


def stored_message(size: int) -> bytes:
    return b"messages\ngzip\n\1" + struct.pack(">I", size) + packed(b"x", size)


def sized(size: int, build: Callable[[int], M]) -> M:
    """A message of that many bytes on the wire. `build` is told how much filler to use."""
    message = build(bisect.bisect_left(range(size), size, key=lambda n: build(n).ByteSize()))
    assert message.ByteSize() == size
    return message


def wire(first_line: str, size: int, build: Callable[[int], Message], rest: str = "") -> bytes:
    return f"{first_line}\n".encode() + sized(size, build).SerializeToString() + rest.encode()


def fillers(total: int, count: int, form: str) -> list[str]:
    """Different texts of nearly one length, which have that much filler between them."""
    return [form.format(i) + "a" * ((total + i) // count) for i in range(count)]


def long_rule(filler: int, paths: int) -> network_pb2.NetworkRule:
    """In normal form, so that it keeps its size."""
    return network_pb2.NetworkRule(
        action=network_pb2.ACTION_ALLOW, hosts=["a.test"], paths=fillers(filler, paths, "/{:03}")
    )


def long_policy(filler: int, paths: int = 300) -> network_pb2.NetworkPolicy:
    rules = [long_rule(filler, paths)]
    return network_pb2.NetworkPolicy(default_action=network_pb2.ACTION_DENY, rules=rules)


def long_scope(filler: int) -> scope_pb2.Scope:
    return scope_pb2.Scope(ceilings=[long_policy((filler + i) // 3, 200) for i in range(3)])


def long_provider(filler: int) -> identity_pb2.Provider:
    rule = identity_pb2.SignInRule(claims={"a": "x"}, tenant="t")
    return identity_pb2.Provider(
        name="p", issuer="https://id.test", audiences=["a"], rules=[rule], jwks=" " * filler
    )


def long_binding(filler: int) -> secrets_pb2.SecretBinding:
    return secrets_pb2.SecretBinding(
        hosts=names(64, "h{}." + ("a" * 60 + ".") * 3 + "test"),
        paths=fillers(filler, 64, "/{:02}"),
        query_parameters=names(64, "q" * 100 + "{}"),
    )


def long_tool_server(filler: int) -> tools_pb2.ToolServer:
    headers = dict(zip(names(32), fillers(filler, 32, ""), strict=True))
    server = tools_pb2.ToolServer(name="s", remote={"url": "https://a.test/", "headers": headers})
    server.call_timeout.seconds = server.refresh_interval.seconds = 60
    return server


def with_unknown_field(size: int, start: bytes = b"") -> bytes:
    """A message of that size, from 16 KiB to 2 MiB, which a field of number 100 makes up."""
    length = size - len(start) - 5
    varint = bytes([length & 127 | 128, length >> 7 & 127 | 128, length >> 14])
    return start + b"\xa2\x06" + varint + bytes(length)


def path_of(size: int) -> str:
    """Absolute, and with names that any file system takes."""
    return ("/" + "a" * 200) * ((size - 2) // 201) + "/" + "a" * ((size - 2) % 201 + 1)


def client_hello(record_size: int) -> bytes:
    """For a.test, in one record, with the extension `padding`."""
    name = b"\0\0\0\x0b\0\x09\0\0\x06a.test"
    start = b"\3\3" + bytes(32) + b"\0" + b"\0\2\xc0\x2f" + b"\1\0"
    padding = record_size - 4 - len(start) - 2 - len(name) - 4
    extensions = name + struct.pack(">HH", 21, padding % 65536) + bytes(padding)
    hello = start + struct.pack(">H", len(extensions) % 65536) + extensions
    return b"\x16\3\1" + struct.pack(">HI", record_size % 65536, 1 << 24 | len(hello)) + hello


def signed_request(region: str) -> str:
    scope = f"paddock.aws.placeholder/20270101/{region}/s3/aws4_request"
    fields = [
        "Host: s3.test",
        f"Authorization: AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0",
        "X-Amz-Content-Sha256: UNSIGNED-PAYLOAD",
    ]
    return "request\n" + head("GET / HTTP/1.1", fields)


def basic_request(size: int) -> str:
    login = base64.b64encode(padded(size, "", ":paddock.key.placeholder", "u").encode()).decode()
    return "request\n" + head(
        "GET /v1/ HTTP/1.1", ["Host: a.test", f"Authorization: Basic {login}"]
    )


def heartbeat(**fields: object) -> str:
    report = {"address": "a.test:1", "runtime": "firecracker", **fields}
    return mode("heartbeat\npaddock.host.a.heartbeat", report)


def own_tool(name: str, **arguments: object) -> str:
    return mode(name, {"sandbox_id": "box", **arguments})


def audited(method: str, **fields: object) -> str:
    return mode(f"request\n{method}", fields)


def answer(body: object, header: str = "", size: int = 0) -> str:
    return f"200\napplication/json\n{header}\n" + json.dumps(body).ljust(size)


def sign_in_answers(endpoint: str = "https://id.test/a", size: int = 0) -> str:
    issuer = "https://id.test"
    known = {"issuer": issuer, "token_endpoint": issuer, "authorization_endpoint": endpoint}
    return PART.join([answer(known, size=size), answer(known), answer({"id_token": "t"})])


def tool(name: str, size: int = 0) -> dict[str, object]:
    """Its definition has that size."""
    described = {"name": name, "inputSchema": {"type": "object"}, "description": ""}
    used = len(json.dumps(described, separators=(",", ":")))
    return {**described, "description": "d" * (size - used)}


def session_answers(session: str) -> str:
    """The server turns down discovery, and shakes hands."""
    agreed = answer({"id": 2, "result": {"protocolVersion": "2025-11-25"}}, session)
    rest = [{}, {"id": 3, "result": {"tools": [tool("t")]}}, {"id": 4, "result": {}}]
    return PART.join([answer({"id": 1}), agreed, *map(answer, rest)])


def server_json(size: int = 0, **inputs: str) -> str:
    """A package's variable has a variable of its own for each input."""
    variable = {
        "name": "V",
        "value": "".join(f"{{{name}}}" for name in inputs),
        "variables": {name: {} for name in inputs},
    }
    package = {"registryType": "npm", "identifier": "a", "version": "1"}
    file = {"name": "test.a/b", "packages": [{**package, "environmentVariables": [variable]}]}
    return mode("server.json", {"inputs": inputs}) + PART + json.dumps(file).ljust(size)


def saved_image(links: int = 0, others: int = 0, listing_size: int = 0) -> str:
    """It has three files besides the links and the others."""
    rootfs = {"type": "layers", "diff_ids": [DIGEST]}
    listing = json.dumps([{"Config": "c", "Layers": ["a0" if links else "layer"]}])
    chain = link_chain(links, "layer") if links else {}
    entries = [
        f"f manifest.json\n{listing.ljust(listing_size)}",
        "f c\n" + json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}),
        "f layer\n",
        *(f"l {name}\n{target}" for name, target in chain.items()),
        *["d other\n"] * others,
    ]
    return "\n" + PART.join(entries)
