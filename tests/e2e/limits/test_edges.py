"""Each parser takes input at a limit that the manual states, and refuses it just past and far past.

The parsers are those of the fuzz targets, whose sources say how their input is laid out.
"""

import base64
import gzip
import io
import json
import os
import resource
import struct
import subprocess
import tarfile
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pytest

from harness import BIN_DIR
from limits.manual import stated

TARGETS_DIR = BIN_DIR.parent / "fuzz"
FAR = 4
MAX_CPU_SECONDS = 60
MAX_MEMORY_MIB = 1536
PART = "\n%%\n"
DIGEST = "sha256:" + "a" * 64

pytestmark = pytest.mark.skipif(
    not TARGETS_DIR.is_dir(), reason="these programs were built without the unit tests"
)


class Edge(NamedTuple):
    file: str
    name: str
    target: str
    make: Callable[[int], str | bytes]  # input with that many of what is limited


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


def call(content_type: str, body: bytes) -> bytes:
    fields = [f"Content-Type: application/{content_type}", f"Content-Length: {len(body)}"]
    return head("POST /paddock.v1.SandboxService/GetSandbox HTTP/1.1", fields).encode() + body


def form(boundary: str = "b", preamble: str = "") -> str:
    part = "Content-Disposition: form-data; name=file\r\n\r\nx"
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


def provider(claims: int = 1, rules: int = 1, **fields: object) -> str:
    wanted = dict.fromkeys(names(claims), "x")
    given = {"name": "p", "issuer": "https://id.test", "audiences": ["a"], **fields}
    given["rules"] = [{"claims": wanted, "tenant": "t"}] * rules
    return mode("provider", given, {"sub": "s", **wanted})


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


def stored_message(size: int) -> bytes:
    """A gzip member of that size, which is nearly all its comment."""
    member = gzip.compress(b"x")
    member = (
        member[:3] + b"\x10" + member[4:10] + b"c" * (size - len(member) - 1) + b"\0" + member[10:]
    )
    return b"messages\ngzip\n\1" + struct.pack(">I", size) + member


GET = "GET / HTTP/1.1"
OK = "GET\nHTTP/1.1 204 OK"
QMP_REST = (
    '{"return":1}\n' * 2
    + '{"event":"RESUME"}\n{"event":"MIGRATION","data":{"status":"completed"}}\n'
)

# fmt: off
WIRE = [
    Edge("server.h", "PD_HTTP_MAX_HEAD_SIZE", "http_server",
         lambda n: head(GET, ["a:" + "b" * (n - len(":path/a"))])),
    Edge("server.h", "PD_HTTP_MAX_HEADERS", "http_server", lambda n: head(GET, ["a:b"] * n)),
    Edge("client.h", "PD_HTTP_MAX_RESPONSE_HEAD_SIZE", "http_client",
         lambda n: head(OK, ["a:" + "b" * (n - 1)])),
    Edge("client.h", "PD_HTTP_MAX_RESPONSE_HEADERS", "http_client",
         lambda n: head(OK, ["a:b"] * n)),
    Edge("stream.h", "PD_MAX_MESSAGE", "connect", lambda n: call("proto", bytes(n))),
    Edge("json.h", "PD_MAX_JSON", "json", lambda n: "GetSandbox\n" + padded(n, "{", "}")),
    Edge("json/text.c", "MAX_DEPTH", "mcp", lambda n: "mirror\n" + "[" * n + "]" * n),
    Edge("message.h", "PD_MAX_MESSAGE_FIELDS", "protobuf",
         lambda n: b"GetSandbox\n" + b"\x0a\0" * n),
    Edge("opening.h", "OPENING_MAX_SIZE", "opening",
         lambda n: padded(n, GET + "\r\na:", "\r\n\r\n")),
    Edge("multipart.c", "MAX_BOUNDARY", "multipart", lambda n: form(boundary="b" * n)),
    Edge("multipart.h", "MULTIPART_MAX_SKIPPED", "multipart",
         lambda n: form(preamble="p" * (n - len("--")))),
    Edge("upstream/proxy.c", "MAX_RESPONSE_HEAD", "addresses",
         lambda n: "proxy response\n" + padded(n, "HTTP/1.1 200 ", "\r\n\r\n")),
    Edge("match.c", "MAX_LABEL", "addresses", lambda n: f"host\n{'a' * n}.test"),
    Edge("message_filter.c", "MAX_COMPRESSED_BYTES", "scrub", stored_message),
    Edge("chunks.c", "MAX_TRAILER_BYTES", "credentials",
         lambda n: f"chunks\n0;chunk-signature={'0' * 64}\r\n" + "\n" * n),
    Edge("qmp.h", "QMP_MAX_MESSAGE", "vmm",
         lambda n: "qemu\n" + padded(n, '{"QMP":1}', "\n") + QMP_REST),
    Edge("api.h", "FIRECRACKER_MAX_ANSWER", "vmm",
         lambda n: "firecracker\n" + padded(n, "HTTP/1.1 200 ", "\r\nContent-Length: 1\r\n\r\n1")),
    Edge("mcp/message.h", "PD_MCP_MAX_MESSAGE", "mcp", lambda n: "stdio\n" + padded(n, ping(), "")),
    Edge("mcp/server.c", "MAX_ID_BYTES", "mcp", lambda n: "stdio\n" + ping("i" * n)),
    Edge("jwk.h", "PD_MAX_JWKS_KEYS", "tokens", lambda n: "keys\n" + key_set(n)),
    Edge("jwk.h", "PD_MAX_JWKS_BYTES", "tokens", lambda n: "keys\n" + padded(n, key_set(1), "")),
    Edge("port/ssh.c", "MAX_KEY_LENGTH", "words",
         lambda n: "ssh\n" + padded(n, "ssh-rsa ", "", "A")),
]
GUESTS = [
    Edge("requests.c", "MAX_NAME", "volume_requests", lambda n: fuse(1, b"a" * n + b"\0")),
    Edge("requests.c", "MAX_TARGET", "volume_requests",
         lambda n: fuse(6, b"a\0" + b"b" * n + b"\0")),
    Edge("mounts.h", "PD_MOUNTS_MAX_TRANSFER", "volume_requests",
         lambda n: fuse(15, struct.pack("<16xI20x", n))),
    Edge("mounts.h", "PD_MOUNTS_MAX_WRITES", "volume_requests", lambda n: fuse(16, bytes(40)) * n),
    Edge("sandbox_log.h", "PD_MAX_LOG_MESSAGE", "guest_reports",
         lambda n: json.dumps({"entries": [log_entry(message="m" * n)]})),
    Edge("sandbox_log.h", "PD_MAX_GUEST_LOG_ENTRIES", "guest_reports",
         lambda n: json.dumps({"entries": [log_entry()] * n})),
    Edge("sandbox_log.c", "MAX_FIELDS", "guest_reports",
         lambda n: json.dumps({"entries": [log_entry(fields=dict.fromkeys(names(n), "v"))]})),
    Edge("sandbox_log.c", "MAX_FIELD_BYTES", "guest_reports",
         lambda n: json.dumps({"entries": [log_entry(fields={"k": "v" * n})]})),
]
POLICIES = [
    Edge("policy.h", "PD_MAX_POLICY_RULES", "policy",
         lambda n: policy(rules=[{"hosts": [host]} for host in names(n, "a{}.test")])),
    Edge("policy.h", "PD_MAX_POLICY_ENTRIES", "policy", lambda n: rule(hosts=names(n, "a{}.test"))),
    Edge("policy.h", "PD_MAX_ASK_SECONDS", "policy",
         lambda n: rule(action="ACTION_ASK", askTimeoutSeconds=n)),
    Edge("policy.h", "PD_MAX_HEADER_RULES", "policy",
         lambda n: policy(setHeaders=[{"host": host} for host in names(n, "a{}.test")])),
    Edge("policy.h", "PD_MAX_SET_HEADERS", "policy",
         lambda n: headers(dict.fromkeys(names(n), "v"))),
    Edge("policy/forms.c", "MAX_HEADER_NAME", "policy", lambda n: headers({"h" * n: "v"})),
    Edge("policy/forms.c", "MAX_HEADER_VALUE", "policy", lambda n: headers({"h": "v" * n})),
    Edge("policy/forms.c", "MAX_NAME", "policy", lambda n: rule(name="n" * n)),
    Edge("normalize.c", "MAX_PORTS", "policy", lambda n: rule(ports=names(n, "1{:03}"))),
    Edge("match.h", "PD_MAX_PATH_PATTERN", "policy",
         lambda n: rule(paths=[padded(n, "/", "", "a")])),
    Edge("match.h", "PD_MAX_MATCHED_PATH", "policy",
         lambda n: "path\n/*\n" + padded(n, "/", "", "a")),
    Edge("secret_name.h", "PD_MAX_POLICY_SECRETS", "policy", lambda n: policy(secrets=names(n))),
    Edge("secret_name.h", "PD_MAX_SECRET_NAME", "policy", lambda n: policy(secrets=["s" * n])),
    Edge("secret_name.h", "PD_MAX_TOKEN_NAME", "policy",
         lambda n: headers({"h": "${tokens." + "t" * n + "}"})),
    Edge("tools.h", "PD_MAX_TOOL_RULES", "policy", lambda n: policy(tools=[{"tools": ["s"]}] * n)),
    Edge("tool_rules.c", "MAX_TOOLS", "policy", lambda n: tool_rule(tools=names(n, "s/t{}"))),
    Edge("tools.h", "PD_MAX_TOOL_SERVER_NAME", "policy", lambda n: tool_rule(tools=["s" * n])),
    Edge("tools.h", "PD_MAX_TOOL_NAME", "policy", lambda n: tool_rule(tools=["s/" + "t" * n])),
    Edge("tools.h", "PD_MAX_ARGUMENT_PATTERNS", "policy",
         lambda n: tool_rule(arguments=[{"argument": "a", "patterns": names(n)}])),
    Edge("tools.h", "PD_MAX_ARGUMENT_PATTERN", "policy",
         lambda n: tool_rule(arguments=[{"argument": "a", "patterns": ["p" * n]}])),
    Edge("tool_rules.c", "MAX_ARGUMENT", "policy",
         lambda n: tool_rule(arguments=[{"argument": "a" * n, "patterns": ["p"]}])),
    Edge("normalize.c", "MAX_BINDING_ENTRIES", "policy",
         lambda n: mode("binding", {"hosts": names(n, "a{}.test")})),
    Edge("normalize.c", "MAX_PARAMETER", "policy",
         lambda n: mode("binding", {"hosts": ["a.test"], "queryParameters": ["q" * n]})),
    Edge("normalize.c", "MAX_OPEN_RANGES", "policy",
         lambda n: mode("grant", {"openRanges": [{"cidr": "10.0.0.0/8", "ports": ["1"]}] * n})),
    Edge("normalize.c", "MAX_STATIC_HOSTS", "policy",
         lambda n: mode("grant", {"staticHosts": dict.fromkeys(names(n, "a{}.test"), "10.0.0.1")})),
    Edge("normalize.c", "MAX_INCLUDES", "cli_files",
         lambda n: mode("policy", {"include": names(n)})),
    Edge("yaml_file.c", "MAX_FILE_SIZE", "settings",
         lambda n: "\n" + padded(n, "fuzz.name: a", "", "\n")),
]
REQUESTS = [
    Edge("request.h", "MAX_VCPUS", "scheduler_requests", lambda n: create(vcpus=n)),
    Edge("request.h", "MAX_MEMORY_MIB", "scheduler_requests", lambda n: create(memoryMib=n)),
    Edge("request.h", "MAX_DISK_MIB", "scheduler_requests", lambda n: create(diskMib=n)),
    Edge("request.h", "MAX_TIMEOUT_DAYS", "scheduler_requests",
         lambda n: create(timeout=f"{n * 86400}s")),
    Edge("request.h", "MAX_ID_VARIABLES", "scheduler_requests",
         lambda n: create(idVariables=names(n))),
    Edge("request.c", "MAX_NAME_BYTES", "scheduler_requests",
         lambda n: create(labels={"n" * n: ""})),
    Edge("request.c", "MAX_LABELS", "scheduler_requests",
         lambda n: create(labels=dict.fromkeys(names(n), ""))),
    Edge("request.c", "MAX_LABEL_VALUE", "scheduler_requests",
         lambda n: create(labels={"n": "v" * n})),
    Edge("request.c", "MAX_LABEL_BYTES", "scheduler_requests",
         lambda n: create(labels=pairs(n, 4000))),
    Edge("request.c", "MAX_VARIABLES", "scheduler_requests",
         lambda n: create(env=dict.fromkeys(names(n), ""))),
    Edge("request.c", "MAX_VARIABLE_VALUE", "scheduler_requests",
         lambda n: create(env={"N": "v" * n})),
    Edge("request.c", "MAX_VARIABLE_BYTES", "scheduler_requests",
         lambda n: create(env=pairs(n, 100000))),
    Edge("port/settings.h", "PD_MAX_LISTED_PORTS", "scheduler_requests",
         lambda n: create(ports={"tlsPorts": list(range(1, n + 1))})),
    Edge("port/settings.h", "PD_MAX_HOST_HEADER", "scheduler_requests",
         lambda n: create(ports={"hostHeader": "h" * n})),
    Edge("scope.h", "MAX_SCOPE_NAMES", "scheduler_requests",
         lambda n: mode("scope", {"secrets": names(n)}, {})),
    Edge("scope.h", "MAX_SCOPE_CEILINGS", "scheduler_requests",
         lambda n: mode("scope", {"ceilings": [{}]}, {"ceilings": [{}] * (n - 1)})),
    Edge("provider.c", "MAX_NAME", "scheduler_requests", lambda n: provider(name="p" * n)),
    Edge("provider.c", "MAX_ISSUER", "scheduler_requests",
         lambda n: provider(issuer=padded(n, "https://id.test/", "", "a"))),
    Edge("provider.c", "MAX_AUDIENCES", "scheduler_requests",
         lambda n: provider(audiences=names(n))),
    Edge("provider.c", "MAX_RULES", "scheduler_requests", lambda n: provider(rules=n)),
    Edge("provider.c", "MAX_CLAIMS", "scheduler_requests", lambda n: provider(claims=n)),
    Edge("retention.h", "MAX_TIERS", "scheduler_requests",
         lambda n: "tiers\n" + ",".join(f"{i + 1}h:{i + 1}d" for i in range(n))),
    Edge("retention.h", "MAX_KEPT_PER_TIER", "scheduler_requests", lambda n: f"tiers\n1s:{n}s"),
    Edge("retention.h", "MAX_KEEP_DAYS", "scheduler_requests", lambda n: f"tiers\n7d:{n}d"),
    Edge("registry/settings.c", "MAX_URL", "tool_registry",
         lambda n: remote(url=padded(n, "https://a.test/", "", "a"))),
    Edge("registry/settings.c", "MAX_HEADERS", "tool_registry",
         lambda n: remote(headers=dict.fromkeys(names(n), "v"))),
    Edge("registry/settings.c", "MAX_SETUP_LINES", "tool_registry",
         lambda n: mode("settings", {"name": "s", "process": {"argv": ["a"], "setup": names(n)}})),
    Edge("build_recipe.c", "MAX_STEPS", "e2b_control",
         lambda n:
             mode("recipe", {"fromImage": "i", "steps": [{"type": "RUN", "args": ["a"]}] * n})),
    Edge("log_forms.c", "MAX_ENTRIES", "e2b_control", lambda n: f"?logs2\nlimit={n}"),
    Edge("build_forms.c", "MAX_LOG_ENTRIES", "e2b_control", lambda n: f"?window\nlimit={n}"),
]
BUILDS = [
    Edge("recipe.h", "RECIPE_MAX_TEXT", "dockerfile",
         lambda n: "file\n" + padded(n, "FROM a\r\n", "")),
    Edge("recipe.h", "RECIPE_MAX_STAGES", "dockerfile", lambda n: "file\n" + "FROM a\n" * n),
    Edge("recipe.h", "RECIPE_MAX_STEPS", "dockerfile",
         lambda n: "file\nFROM a\n" + "RUN b\n" * (n - 1)),
    Edge("recipe.h", "RECIPE_MAX_WORDS", "dockerfile",
         lambda n: f"file\nFROM a\nRUN {json.dumps(names(n))}"),
    Edge("mount.c", "MAX_MOUNTS", "dockerfile",
         lambda n:
             "file\nFROM a\nRUN " + " ".join(names(n, "--mount=type=tmpfs,target=/{}")) + " b"),
    Edge("expand.c", "MAX_DEPTH", "dockerfile",
         lambda n: "file\nFROM " + "${A:-" * n + "a" + "}" * n),
    Edge("origin.h", "IMAGE_MAX_LAYERS", "image_manifests", lambda n: image(layers=n)),
    Edge("manifest.c", "MAX_NESTING", "image_manifests", lambda n: image(indexes=n)),
    Edge("oci/config.c", "MAX_ITEMS", "image_manifests", lambda n: image(Cmd=names(n))),
    Edge("oci/config.c", "MAX_LIST_BYTES", "image_manifests", lambda n: image(Cmd=["c" * n])),
    Edge("oci/config.c", "MAX_USER", "image_manifests", lambda n: image(User="u" * n)),
    Edge("reference.c", "MAX_REPOSITORY", "image_manifests", lambda n: "name\na.test/" + "r" * n),
    Edge("reference.c", "MAX_TAG", "image_manifests", lambda n: "name\na:" + "t" * n),
    Edge("limits.h", "DISK_MAX_DEPTH", "image_layer", lambda n: archive({}, "d/" * (n - 1) + "f")),
    Edge("disk/tree.c", "MAX_LINKS_FOLLOWED", "image_layer",
         lambda n: archive(link_chain(n, "d"), "a0/f")),
    Edge("select.c", "MAX_LINKS", "build_context",
         lambda n: b"a0/f\n" + archive(link_chain(n, "d"), "d/f")),
]
# fmt: on


def cap_cpu() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def judge(edge: Edge, count: int) -> str:
    given = edge.make(count)
    return subprocess.run(
        [TARGETS_DIR / f"fuzz_{edge.target}", "--judge"],
        input=given.encode() if isinstance(given, str) else given,
        stdout=subprocess.PIPE,
        env={**os.environ, "ASAN_OPTIONS": f"hard_rss_limit_mb={MAX_MEMORY_MIB}"},
        preexec_fn=cap_cpu,
        check=True,
    ).stdout.decode()


@pytest.mark.parametrize(
    "edge", WIRE + GUESTS + POLICIES + REQUESTS + BUILDS, ids=lambda e: f"{e.file}-{e.name}"
)
def test_a_limit_is_just_where_the_manual_says(edge: Edge) -> None:
    limit = stated(edge.file, edge.name)
    assert judge(edge, limit) == "taken\n"
    assert judge(edge, limit + 1).startswith("refused")
    assert judge(edge, limit * FAR).startswith("refused")
