"""Each parser takes input at a limit that the manual states, and refuses it just past and far past.

The parsers are parts of the fuzz targets, whose sources say how their input is laid out. Where a
limit cuts and does not refuse, "refused" means that something was cut.
"""

import json
import os
import resource
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from harness import BIN_DIR
from limits.edges import FAR, MAX_MEMORY_MIB, Limit, edges
from limits.inputs import (
    DAY,
    PART,
    archive,
    audited,
    basic_request,
    call,
    client_hello,
    create,
    form,
    fuse,
    head,
    headers,
    heartbeat,
    image,
    key_set,
    link_chain,
    log_entry,
    long_policy,
    long_provider,
    long_rule,
    long_scope,
    long_tool_server,
    mode,
    names,
    own_tool,
    packed,
    padded,
    pairs,
    path_of,
    ping,
    policy,
    provider,
    remote,
    rule,
    saved_image,
    server_json,
    session_answers,
    sign_in_answers,
    signed_request,
    spread,
    stored_message,
    tool,
    tool_rule,
    wire,
    with_unknown_field,
)
from limits.source import ROOT
from paddock.v1.network_pb2 import RuleSet
from paddock.v1.templates_pb2 import Recipe

PROGRAMS = BIN_DIR.parent / "fuzz"
SOURCES = ROOT / "tests/fuzz/targets"
MAX_CPU_SECONDS = 60

pytestmark = pytest.mark.skipif(
    not PROGRAMS.is_dir(), reason="these programs were built without the unit tests"
)


@dataclass(frozen=True)
class Edge(Limit):
    part: str
    make: Callable[[int], str | bytes]  # input with that many of what is limited


GET = "GET / HTTP/1.1"
SIGN_IN = "POST /sign-in/token HTTP/1.1\r\nContent-Type: application/json"
SOFT_HYPHEN = "\u00ad"  # two bytes, which a host's normal form drops
AGENT = {"kind": "LINK_KIND_AGENT"}
ONE_ENTRY = b"\x12\4\x10\2\x18\2"
BEAT = b"heartbeat\npaddock.host.a.heartbeat\n"
PREDEFINED_ARGS = 8
PROGRAM = {"argv": ["a"]}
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
    Edge("multipart.h", "MULTIPART_MAX_HEAD", "multipart", lambda n: form(head_size=n)),
    Edge("connect.c", "MAX_TIMEOUT_MS", "connect",
         lambda n: call("proto", b"", f"Connect-Timeout-Ms: {n}")),
    Edge("envelope.c", "MAX_EXPANSION", "connect",
         lambda n: call("proto", packed(bytes(n * 4096), 4096), "Content-Encoding: gzip")),
    Edge("api-gateway/sign_in.c", "MAX_BODY", "console",
         lambda n: SIGN_IN + PART + padded(n, "{", "}")),
    Edge("oidc.h", "PD_OIDC_MAX_ANSWER", "provider_answers", lambda n: sign_in_answers(size=n)),
    Edge("code_flow.c", "MAX_ENDPOINT", "provider_answers",
         lambda n: sign_in_answers(padded(n, "https://id.test/", "", "a"))),
    Edge("s3/credentials.c", "MAX_FILE_SIZE", "s3",
         lambda n: "credentials\n" + padded(n, "aws_access_key_id=a\naws_secret_access_key=b", "")),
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
    Edge("mounts.h", "PD_MOUNTS_MAX_REQUEST", "volume_requests",
         lambda n: b"".join(fuse(16, struct.pack("<16xI20x", size - 80) + bytes(size - 80))
                            for size in spread(n, 100000))),
    Edge("backlog.c", "MAX_MESSAGE_BYTES", "guest_reports",
         lambda n: with_unknown_field(n, ONE_ENTRY)),
    Edge("opening.c", "TLS_MAX_RECORD", "opening", client_hello),
    Edge("credentials/draft.c", "MAX_BASIC_BYTES", "credentials", basic_request),
    Edge("sigv4.c", "MAX_SCOPE_PART", "credentials", lambda n: signed_request("r" * n)),
    Edge("argument.c", "MAX_BYTES", "policy", lambda n: mode("argument\n*", "a" * n)),
    Edge("argument.c", "MAX_ITEMS", "policy", lambda n: mode("argument\n*", ["a"] * n)),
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
    Edge("policy.h", "PD_MAX_POLICY_SIZE", "policy", lambda n: wire("policy", n, long_policy)),
    Edge("policy/forms.c", "MAX_WRITTEN_HOST", "policy",
         lambda n: rule(hosts=["a" * (1 + n % 2) + SOFT_HYPHEN * (n // 2 - 3) + ".test"])),
    Edge("normalize.c", "MAX_SET_SIZE", "policy",
         lambda n: wire("rule set", n, lambda k: RuleSet(name="s", rules=[long_rule(k, 150)]))),
    Edge("normalize.c", "MAX_SET_RULES", "policy",
         lambda n: mode("rule set", {"name": "s", "rules": [{"hosts": ["a.test"]}] * n})),
    Edge("normalize.c", "MAX_SET_ENTRIES", "policy",
         lambda n: mode("rule set", {"name": "s", "rules": [{"hosts": names(n, "a{}.test")}]})),
    Edge("normalize.c", "MAX_DESCRIPTION", "policy",
         lambda n: mode("rule set", {"name": "s", "description": "d" * n})),
]
REQUESTS = [
    Edge("request.h", "MAX_VCPUS", "scheduler_requests", lambda n: create(vcpus=n)),
    Edge("request.h", "MAX_MEMORY_MIB", "scheduler_requests", lambda n: create(memoryMib=n)),
    Edge("request.h", "MAX_DISK_MIB", "scheduler_requests", lambda n: create(diskMib=n)),
    Edge("request.h", "MAX_TIMEOUT_DAYS", "scheduler_requests",
         lambda n: create(timeout=f"{n * DAY}s")),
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
    Edge("build_forms.c", "MAX_FREE_DISK_MIB", "e2b_control",
         lambda n: mode("draft", {"alias": "a", "minFreeDiskMb": n})),
    Edge("policy/mounts.h", "MAX_MOUNTS", "scheduler_requests",
         lambda n: create(volumeMounts=[{"volume": "v", "path": p} for p in names(n, "/{}")])),
    Edge("policy/mounts.h", "MAX_MOUNT_PATH_BYTES", "scheduler_requests",
         lambda n: create(volumeMounts=[{"volume": "v", "path": path_of(n)}])),
    Edge("policy/mounts.c", "MAX_VOLUME_BYTES", "scheduler_requests",
         lambda n: create(volumeMounts=[{"volume": "v" * n, "path": "/a"}])),
    Edge("requirements.c", "MAX_FEATURES", "scheduler_requests",
         lambda n: create(placement={"cpuFeatures": names(n)})),
    Edge("labels.h", "PD_MAX_HOST_LABELS", "words",
         lambda n: "labels\n" + ",".join(names(n, "a{}=b"))),
    Edge("labels.h", "PD_MAX_LABEL_WORD", "words", lambda n: "labels\na=" + "b" * n),
    Edge("identity.h", "PD_MAX_HOST_ID", "scheduler_requests", lambda n: "host\n" + "h" * n),
    Edge("host.h", "MAX_HOST_TEMPLATES", "scheduler_requests",
         lambda n: heartbeat(templates=[{}] * n)),
    Edge("host.h", "MAX_HOST_DESCRIPTION", "scheduler_requests",
         lambda n: BEAT + with_unknown_field(n, b"\n\3a:1\x12\4qemu")),
    Edge("snapshot.h", "MAX_SNAPSHOT_NAME", "scheduler_requests", lambda n: "snapshot\n" + "s" * n),
    Edge("budget.h", "PD_MAX_AMOUNT", "scheduler_requests",
         lambda n: create(budget={"requests": str(n)})),
    Edge("budget.c", "MAX_COMPUTE_YEARS", "scheduler_requests",
         lambda n: create(budget={"computeTime": f"{n * 365 * DAY}s"})),
    Edge("quota.c", "MAX_LIMIT", "scheduler_requests",
         lambda n: mode("quota", {"quota": {"vcpus": str(n)}})),
    Edge("quota.c", "MAX_CALLS_PER_SECOND", "scheduler_requests",
         lambda n: mode("quota", {"quota": {"callsPerSecond": n}})),
    Edge("account.c", "MAX_DETAILS", "audit_events",
         lambda n: audited("CreateSandbox", volumeMounts=[{"volume": "v"}] * n)),
    Edge("account.c", "MAX_DETAIL", "audit_events",
         lambda n: audited("CreateSandbox", template="t" * n)),
    Edge("account.c", "MAX_ARGUMENTS", "audit_events",
         lambda n: audited("StartProcess", command={"argv": ["YQ=="] * n})),
]
IDENTITY = [
    Edge("access.h", "MAX_TENANT_NAME", "scheduler_requests", lambda n: "tenant\n" + "t" * n),
    Edge("access.h", "MAX_KEY_NAME_BYTES", "scheduler_requests",
         lambda n: mode("key", {"name": "k" * n})),
    Edge("access.h", "MAX_KEY_YEARS", "scheduler_requests",
         lambda n: mode("key", {"lifetime": f"{n * 366 * DAY}s"})),
    Edge("access.h", "MAX_AGENT_DAYS", "scheduler_requests",
         lambda n: mode("mint", {"role": "ROLE_MEMBER"}, {"lifetime": f"{n * DAY}s"})),
    Edge("chain.h", "PD_MAX_CHAIN_AGENTS", "scheduler_requests",
         lambda n:
             mode("mint", {"role": "ROLE_MEMBER", "chain": {"links": [AGENT] * (n - 1)}}, {})),
    Edge("chain.h", "PD_MAX_LINK_ID", "scheduler_requests", lambda n: provider(subject="s" * n)),
    Edge("rights.h", "PD_MAX_OWNER", "scheduler_requests",
         lambda n: provider(each=[("owner", "o" * n)])),
    Edge("provider.h", "MAX_SIGN_IN_DAYS", "scheduler_requests",
         lambda n: provider(each=[("maxLifetime", f"{n * DAY}s")])),
    Edge("provider.h", "MAX_PROVIDER_BYTES", "scheduler_requests",
         lambda n: wire("provider", n, long_provider, PART + '{"sub": "s", "a": "x"}')),
    Edge("provider.c", "MAX_SCOPES", "scheduler_requests",
         lambda n: provider(console={"clientId": "a", "scopes": padded(n, "openid ", "", "s")})),
    Edge("scope.h", "MAX_SCOPE_BYTES", "scheduler_requests",
         lambda n: wire("scope", n, long_scope, PART + "{}")),
    Edge("tokens.h", "MAX_SANDBOX_TOKENS", "scheduler_requests",
         lambda n: create(tokens=dict.fromkeys(names(n), "a"))),
    Edge("tokens.h", "MAX_AUDIENCE", "scheduler_requests", lambda n: create(tokens={"t": "a" * n})),
]
TOOLS = [
    Edge("toolbox/command.c", "MAX_TIMEOUT_SECONDS", "toolbox",
         lambda n: own_tool("run_command", command="a", timeout_seconds=n)),
    Edge("toolbox/command.c", "MAX_STDIN", "toolbox",
         lambda n: own_tool("run_command", command="a", stdin="s" * n)),
    Edge("toolbox/files.c", "MAX_WRITE", "toolbox",
         lambda n: own_tool("write_file", path="a", content="c" * n)),
    Edge("toolbox/files.c", "MAX_READ", "toolbox",
         lambda n: own_tool("read_file", path="a", length=n)),
    Edge("toolbox/history.c", "MAX_CHILDREN", "toolbox",
         lambda n: own_tool("fork_sandbox", count=n)),
    Edge("registry/settings.c", "MAX_DESCRIPTION", "tool_registry",
         lambda n: mode("settings", {"name": "s", "description": "d" * n, "process": PROGRAM})),
    Edge("registry/settings.c", "MAX_SETTINGS", "tool_registry",
         lambda n: wire("settings", n, long_tool_server)),
    Edge("server_json.c", "MAX_FILE", "tool_registry", server_json),
    Edge("server_json.c", "MAX_INPUTS", "tool_registry",
         lambda n: server_json(0, **dict.fromkeys(names(n), "v"))),
    Edge("server_json.c", "MAX_VALUE", "tool_registry", lambda n: server_json(a="v" * n)),
    Edge("listing.h", "MAX_SERVER_TOOLS", "tool_registry",
         lambda n: mode("tools\n", [tool("t"), *[0] * (n - 1)])),
    Edge("listing.h", "MAX_DEFINITION", "tool_registry", lambda n: mode("tools\n", [tool("t", n)])),
    Edge("remote.c", "MAX_SESSION_ID", "tool_answers", lambda n: session_answers("s" * n)),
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
    Edge("declare.h", "MAX_VARIABLES", "dockerfile",
         lambda n: f"file\nARG {' '.join(names(n - PREDEFINED_ARGS, 'a{}=v'))}\nFROM a"),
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
    Edge("policy/names.c", "MAX_NAME", "build_requests", lambda n: "name\n" + "t" * n),
    Edge("policy/names.c", "MAX_TAG", "build_requests", lambda n: "name\nt:" + "t" * n),
    Edge("policy/names.c", "MAX_UPLOAD_KEY", "build_requests", lambda n: "key\n" + "k" * n),
    Edge("policy/names.h", "MAX_TAGS_IN_CALL", "build_requests",
         lambda n: "\n".join(["tags", *names(n)])),
    Edge("policy/request.c", "MAX_RECIPE_BYTES", "build_requests",
         lambda n: wire("recipe", n, lambda k: Recipe(start_command="a" * k))),
    Edge("policy/request.c", "MAX_TIMEOUT_HOURS", "build_requests",
         lambda n: mode("recipe", {"timeout": f"{n * 3600}s"})),
    Edge("policy/request.c", "MAX_READY_TIMEOUT_HOURS", "build_requests",
         lambda n: mode("recipe", {"readyTimeout": f"{n * 3600}s"})),
    Edge("reference.c", "MAX_REFERENCE", "image_manifests", lambda n: "name\n" + "a".ljust(n)),
    Edge("limits.h", "DISK_MAX_PATH", "image_layer", lambda n: archive({}, path_of(n + 1)[1:])),
    Edge("origin.h", "IMAGE_MAX_DOCUMENT", "saved_image", lambda n: saved_image(listing_size=n)),
    Edge("protocol.h", "CONVERTER_MAX_MEMBERS", "saved_image", lambda n: saved_image(others=n - 3)),
    Edge("saved.c", "MAX_LINKS", "saved_image", saved_image),
]
# fmt: on


def cap_cpu() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def judge(edge: Edge, count: int) -> str:
    (source,) = SOURCES.rglob(f"{edge.part}.c")
    target = edge.part if source.parent == SOURCES else source.parent.name
    given = edge.make(count)
    return subprocess.run(
        [PROGRAMS / f"fuzz_{target}", "--judge"],
        input=f"{edge.part}\n".encode() + (given.encode() if isinstance(given, str) else given),
        stdout=subprocess.PIPE,
        env={**os.environ, "ASAN_OPTIONS": f"hard_rss_limit_mb={MAX_MEMORY_MIB}"},
        preexec_fn=cap_cpu,
        check=True,
    ).stdout.decode()


@edges(*WIRE, *GUESTS, *POLICIES, *REQUESTS, *IDENTITY, *TOOLS, *BUILDS)
def test_a_parser_stops_just_where_the_manual_says(limit: Edge) -> None:
    assert judge(limit, limit.value) == "taken\n"
    assert judge(limit, limit.value + 1).startswith("refused")
    assert judge(limit, limit.value * FAR).startswith("refused")
