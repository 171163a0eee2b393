"""The limits that only a running service applies: fields, and how many things a tenant may have."""

import json
from typing import Any

import httpx
import pytest

from limits.edges import FAR, Limit, edges
from limits.inputs import (
    DAY,
    key_set,
    link_chain,
    long_binding,
    names,
    padded,
    pairs,
    sized,
    spread,
)
from limits.tenant import INVALID, Count, Field, Visitor, fresh

pytestmark = pytest.mark.full

MISSING = "a" * 20  # an id that nothing has
HOOK = "https://a.test/"  # one of the mocks


def secret(ask: Visitor, **fields: Any) -> None:
    usual = {"value": {"token": "t" * 20}, "binding": {"hosts": ["a.test"]}}
    ask("CreateSecret", name=fresh(), **usual | fields)


def follow_links(ask: Visitor, count: int) -> None:
    folder = f"/{fresh()}"
    ask("MakeVolumeDirectory", path=f"{folder}/end/inside".encode())
    for name, target in link_chain(count, "end").items():
        ask("MakeVolumeLink", path=f"{folder}/{name}".encode(), target=target.encode())
    ask("StatVolumeFile", path=f"{folder}/a0/inside".encode())


def take_steps(ask: Visitor, count: int) -> None:
    """Each link is a step, and so is each dot in its target. They all lead to the root."""
    path = ""
    for steps in spread(count - 1, 2000):
        link = f"/{fresh()}"
        path += link
        ask("MakeVolumeLink", path=link.encode(), target=b"/" + b"./" * (steps - 1))
    ask("MakeVolumeDirectory", path=f"{path}/{fresh()}".encode(), require_parent=True)


def list_deeply(ask: Visitor, depth: int) -> None:
    folder = f"/{fresh()}".encode()
    ask("MakeVolumeDirectory", path=folder + b"/d" * depth)
    ask("ListVolumeFiles", path=folder, depth=depth)


def add_provider(ask: Visitor, number: int) -> None:
    """It brings its keys, so its issuer is never asked."""
    given = {"name": f"p{number}", "issuer": f"https://p{number}.test", "audiences": ["a"]}
    ask.operator("SetProvider", provider={**given, "jwks": key_set(1)})


def count_rule_sets(ask: Visitor) -> int:
    return int(ask.fleet.sql("SELECT count(*) FROM rule_sets"))


def count_issuer_keys(ask: Visitor) -> int:
    ask("RotateIssuerKey")
    query = f"SELECT count(*) FROM issuer_keys WHERE tenant_id = '{ask.tenant.id}'"
    return int(ask.fleet.sql(query, name="broker"))


# fmt: off
FIELDS = [
    Field("caller.h", "PD_MAX_IDEMPOTENCY_KEY_BYTES",
          lambda ask, n: ask("CreateKey", idempotency_key=fresh(n)), INVALID + "idempotency_key"),
    Field("page.h", "PD_MAX_PAGE_SIZE",
          lambda ask, n: ask("ListSandboxes", page_size=n), INVALID + "page_size"),
    Field("fork.c", "MAX_CHILDREN",
          lambda ask, n: ask("ForkSandbox", sandbox_id=MISSING, count=n),
          INVALID + "children", "NOT_FOUND"),
    Field("enrolment.c", "MAX_USES",
          lambda ask, n: ask.operator("CreateJoinToken", uses=n), INVALID + "uses"),
    Field("enrolment.c", "MAX_LIFETIME_DAYS",
          lambda ask, n: ask.operator("CreateJoinToken", lifetime={"seconds": n * DAY}),
          INVALID + "lifetime"),
    Field("value.h", "MAX_VALUE_BYTES",
          lambda ask, n: secret(ask, value={"token": "t" * n}), INVALID + "value.token"),
    Field("secret_service.c", "MAX_LABELS",
          lambda ask, n: secret(ask, labels=dict.fromkeys(names(n), "")), INVALID + "labels"),
    Field("secret_service.c", "MAX_LABEL_BYTES",
          lambda ask, n: secret(ask, labels=pairs(n, 4000)), INVALID + "labels"),
    Field("secret_service.c", "MAX_BINDING_BYTES",
          lambda ask, n: secret(ask, binding=sized(n, long_binding)), INVALID),
    Field("approvers.c", "MAX_COMMENT",
          lambda ask, n: ask("DecideApproval", approval_id=MISSING, decision="DECISION_DENY",
                             comment="c" * n),
          INVALID + "comment", "NOT_FOUND"),
    Field("webhooks/table.c", "MAX_NAME",
          lambda ask, n: ask("SetApprovalWebhook", name=fresh(n), url=HOOK), INVALID + "name"),
    Field("webhooks/table.c", "MAX_URL",
          lambda ask, n: ask("SetApprovalWebhook", name="w", url=padded(n, HOOK, "", "a")),
          INVALID + "URL"),
    Field("audit/queries.c", "MAX_FILTER_BYTES",
          lambda ask, n: ask("ListAuditRecords", action="a" * n), INVALID + "filter"),
    Field("monitoring/queries.c", "MAX_BATCH_IDS",
          lambda ask, n: ask("BatchGetSandboxMetrics", sandbox_ids=names(n)), INVALID + "at most"),
    Field("catalogue.h", "MAX_QUERY",
          lambda ask, n: ask("SearchTools", query="q" * n), INVALID + "query"),
    Field("index.h", "MAX_HITS",
          lambda ask, n: ask("SearchTools", query="q", limit=n), INVALID + "limit"),
    Field("volumes/catalog.c", "MAX_VOLUME_NAME",
          lambda ask, n: ask("CreateVolume", name=fresh(n)), INVALID + "name"),
]
VOLUMES = [
    Field("entries.h", "MAX_NAME_BYTES",
          lambda ask, n: ask("MakeVolumeDirectory", path=b"n" * n), INVALID + "a name"),
    Field("paths.h", "MAX_PATH_BYTES",
          lambda ask, n: ask("StatVolumeFile", path=b"/" * (n - 1)), INVALID + "path must"),
    Field("volumes/tree.h", "MAX_LINK_TARGET",
          lambda ask, n: ask("MakeVolumeLink", path=fresh().encode(), target=b"t" * n),
          INVALID + "target must"),
    Field("volumes/paths.c", "MAX_LINKS", follow_links, "(?i).*links"),
    Field("volumes/paths.c", "MAX_STEPS", take_steps, "(?i).*links"),
    Field("volumes/reader.c", "MAX_LIST_DEPTH", list_deeply, "FAILED_PRECONDITION.*levels deep"),
]
COUNTS = [
    Count("store/keys.h", "MAX_KEYS_PER_TENANT", lambda ask, _: ask("CreateKey"), "keys",
          before=lambda _: 1),
    Count("provider.h", "MAX_PROVIDERS", add_provider, "providers"),
    Count("network.h", "MAX_RULE_SETS",
          lambda ask, i: ask.operator("SetRuleSet", rule_set={"name": f"set-{i}"}), "rule sets",
          before=count_rule_sets),
    Count("issuer/keys.h", "MAX_ROTATIONS", lambda ask, _: ask("RotateIssuerKey"), "signing keys",
          before=count_issuer_keys),
    Count("secrets/store.h", "MAX_TENANT_SECRETS", lambda ask, _: secret(ask), "secrets"),
    Count("webhooks/table.c", "MAX_WEBHOOKS",
          lambda ask, i: ask("SetApprovalWebhook", name=f"w{i}", url=HOOK), "webhooks"),
]
# fmt: on


@edges(*FIELDS, *COUNTS)
def test_a_service_stops_just_where_the_manual_says(visitor: Visitor, limit: Field | Count) -> None:
    limit.check(visitor)


@edges(*VOLUMES)
def test_a_volume_stops_just_where_the_manual_says(visitor: Visitor, limit: Field) -> None:
    visitor.usual["volume"] = visitor("CreateVolume", name="volume").volume.id
    limit.check(visitor)


@edges(Limit("e2b/call.c", "MAX_BODY"))
def test_a_body_for_e2bs_control_plane(visitor: Visitor, limit: Limit) -> None:
    headers = {"X-API-Key": visitor.tenant.api_key, "Content-Type": "application/json"}
    with httpx.Client(base_url=visitor.fleet.url, trust_env=False, timeout=120) as web:
        for size, status in ((limit.value, 201), (limit.value + 1, 400), (limit.value * FAR, 400)):
            body = json.dumps({"name": fresh()}).ljust(size)
            reply = web.post("/volumes", content=body, headers=headers)
            assert reply.status_code == status, reply.text


@edges(Limit("watchers.h", "MAX_WATCHERS_PER_TENANT"))
def test_watches_of_events(visitor: Visitor, limit: Limit) -> None:
    """Each begins with a message that says that it is in place."""
    watches: list[Any] = [visitor.rpc.open("WatchEvents") for _ in range(limit.value)]
    try:
        assert not any(next(watch).HasField("event") for watch in watches)
        assert f"{limit.value} watches" in visitor.rpc.refusal("WatchEvents")
    finally:
        for watch in watches:
            watch.cancel()
