"""What the SDK makes of its arguments, as a mock API sees it."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

import pytest

from paddock import Client, InvalidArgumentError, Policy, Rule, Sandbox, ToolRule, Verdict
from paddock.v1 import approvals_pb2, network_pb2, options_pb2, sandboxes_pb2

from .mock_api import MockApi


@pytest.fixture
def client(api: MockApi) -> Iterator[Client]:
    with Client(api.url, "key") as connected:
        yield connected


def sent(api: MockApi, method: str, call: Callable[[], object]) -> Any:
    requests: list[Any] = []

    def keep(arriving: Iterator[Any], _: object) -> Iterator[dict[str, Any]]:
        requests.extend(arriving)
        yield {}

    api.scripts[method] = keep
    call()
    (request,) = requests
    return request


def test_a_word_is_taken_as_the_cli_writes_it_too(api: MockApi, client: Client) -> None:
    key = sent(api, "CreateKey", lambda: client.keys.create("x", role="Read-Only"))
    assert key.role == options_pb2.ROLE_READ_ONLY
    alone = sent(api, "ListSandboxes", lambda: list(client.sandboxes.list(states="paused")))
    assert alone.states == [sandboxes_pb2.SANDBOX_STATE_PAUSED]


def test_unknown_is_a_word_only_where_the_api_has_it(api: MockApi, client: Client) -> None:
    log = sent(api, "ListEgressLog", lambda: list(client.egress_log.list(verdict=Verdict.UNKNOWN)))
    assert log.verdict == network_pb2.VERDICT_UNKNOWN
    held = sent(api, "ListApprovals", lambda: list(client.approvals.list(state="unknown")))
    assert held.state == approvals_pb2.APPROVAL_STATE_UNKNOWN
    with pytest.raises(InvalidArgumentError, match="unknown role 'unknown'"):
        client.keys.create("x", role="unknown")


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda c: list(c.sandboxes.list(states=["up"])), "state 'up'; choose from starting"),
        (lambda c: list(c.snapshots.list(kinds="daily")), "kind 'daily'; choose from manual"),
        (lambda c: list(c.tenants.usage(period="week")), "period 'week'; choose from hour"),
        (lambda c: Sandbox.create(on_timeout="kill", client=c), "'kill'; choose from pause"),
        (lambda c: c.quotas.update(vcpus=-1), "vcpus is a whole number"),
        (lambda c: Sandbox("x", client=c).budget.update(requests=1.5), "requests is a whole"),
    ],
)
def test_a_mistake_is_refused_before_any_call(
    api: MockApi, client: Client, call: Callable[[Client], object], hint: str
) -> None:
    with pytest.raises(InvalidArgumentError, match=hint):
        call(client)
    assert api.called == []


def test_a_limit_is_set_lifted_or_left(api: MockApi, client: Client) -> None:
    budget = Sandbox("x", client=client).budget
    request = sent(
        api, "UpdateBudget", lambda: budget.update(requests=0, sent_bytes=None, compute_time=0)
    )
    assert [field.name for field, _ in request.budget.ListFields()] == ["requests", "compute_time"]
    assert request.lift == ["sent_bytes"]


def test_a_range_may_begin_a_while_ago(api: MockApi, client: Client) -> None:
    hour, before = timedelta(hours=1), datetime.now(timezone.utc)
    request = sent(api, "ListAuditRecords", lambda: list(client.audit.list(since=hour)))
    start = request.start_time.ToDatetime(timezone.utc)
    assert before <= start + hour <= datetime.now(timezone.utc)


def test_both_kinds_of_rule_wait_alike(api: MockApi, client: Client) -> None:
    wait = timedelta(minutes=2)
    policy = Policy([Rule(action="ask", timeout=wait)], tools=[ToolRule("*", "ask", timeout=119.5)])
    message = sent(api, "ResolvePolicy", lambda: client.network.resolve(policy)).policy
    assert message.rules[0].ask_timeout_seconds == message.tools[0].ask_timeout_seconds == 120
