"""The calls come from the protos, and their requests from the names of their fields.

A call that names another tenant's thing must be NOT_FOUND, which also shows that its request was
good enough to be looked at. So a new call fails here until REST has what else it needs.
"""

from collections.abc import Callable
from typing import Any

from access.belongings import ASKED_URL, KINDS, Belongings, Ids
from access.calls import REST, Caller, references, request_for
from harness import Tenant
from harness.api import METHODS
from paddock.v1.options_pb2 import ROLE_OPERATOR, ROLE_READ_ONLY

# For these, a name is one of the caller's own to be, and an id only a filter.
NO_LOOKUP = {"CreateBuild", "WriteUpload", "CreateUploadToken"}
NO_LOOKUP |= {"ListSandboxes", "ListEgressLog", "BatchGetSandboxMetrics", "ListAuditRecords"}
NO_LOOKUP |= {"ListApprovals"}
# These are open to an approver, whoever owns the sandbox.
FOR_APPROVERS = {"ListSandboxLog", "ListAuditRecords", "UpdateBudget"}
FOR_APPROVERS |= {"ListApprovals", "GetApproval", "ReadApprovalBody"}
# Any role may make these calls, but not with such a key, or on another's.
NOT_FOR_READERS = {"SignIn", "RevokeKey"}
HEADER_RULE = {"host": "a.test", "headers": {"X-Key": "${secrets.key}"}}
# References below the top of a request.
NESTED: list[tuple[str, Callable[[Ids], dict[str, Any]]]] = [
    ("CreateSandbox", lambda ids: {"template": ids.snapshot}),
    ("CreateSandbox", lambda ids: {"image": {"reference": ids.image}}),
    ("CreateSandbox", lambda ids: {"image": {"upload": ids.key}}),
    ("CreateSandbox", lambda ids: {"volume_mounts": [{"volume": ids.volume, "path": "/v"}]}),
    ("CreateSandbox", lambda ids: {"policy": {"secrets": ["key"]}}),
    ("CreateSandbox", lambda ids: {"policy": {"set_headers": [HEADER_RULE]}}),
    ("PullImage", lambda ids: {"image": {"upload": ids.key}}),
]


def test_the_protos_have_every_kind_of_reference() -> None:
    assert {kind for method in METHODS.values() for kind in references(method).values()} == KINDS
    assert REST.keys() | NO_LOOKUP <= METHODS.keys()


def test_no_key_opens_no_call(call: Caller, theirs: Belongings) -> None:
    for method in METHODS.values():
        for key in (None, "e2b_" + "0" * 40):
            outcome = call(key, method, request_for(method, theirs.ids))
            assert outcome.code == "unauthenticated", (method.name, outcome)


def test_a_read_only_key_only_reads_and_learns_no_credential(
    call: Caller, theirs: Belongings, reader: str
) -> None:
    for method in METHODS.values():
        outcome = call(reader, method, request_for(method, theirs.ids))
        allowed = method.role == ROLE_READ_ONLY and method.name not in NOT_FOR_READERS
        assert outcome.code == ("ok" if allowed else "permission_denied"), (method.name, outcome)
        assert not any(each in outcome.text for each in theirs.credentials), method.name


def test_to_another_tenant_everything_is_as_if_it_never_was(
    call: Caller, theirs: Belongings, stranger: Tenant
) -> None:
    absent = theirs.ids.absent()
    for method in METHODS.values():
        outcome = call(stranger.api_key, method, request_for(method, theirs.ids))
        if method.role == ROLE_OPERATOR or method.name == "SignIn":
            assert outcome.code == "permission_denied", (method.name, outcome)
        elif references(method) and method.name not in NO_LOOKUP:
            assert outcome.code == "not_found", (method.name, outcome)
            other = call(stranger.api_key, method, request_for(method, absent))
            assert theirs.ids.blank_out(outcome.text) == absent.blank_out(other.text), method.name
        elif method.name == "CreateUploadToken":  # it repeats the key, and must not find the upload
            assert outcome.code == "ok" and "digest" not in outcome.text, outcome
        elif method.name == "ExportAuditLog":  # it repeats the ids that these calls have tried
            assert outcome.code == "ok" and theirs.tenant.name not in outcome.text, outcome
            assert ASKED_URL in call(theirs.api_key, method, {}).text
            assert ASKED_URL not in outcome.text, outcome
        else:
            assert outcome.code in ("ok", "invalid_argument"), (method.name, outcome)
            assert theirs.ids.blank_out(outcome.text) == outcome.text, (method.name, outcome)
    for name, describe in NESTED:
        outcome = call(stranger.api_key, METHODS[name], describe(theirs.ids))
        assert outcome.code == "not_found", (name, describe(theirs.ids), outcome)


def test_another_owner_may_look_and_not_touch(
    call: Caller, theirs: Belongings, neighbours: list[tuple[str, str]]
) -> None:
    cases = [
        (method, request_for(method, theirs.ids))
        for method in METHODS.values()
        if references(method).keys() & {"sandbox_id", "snapshot", "secret", "approval_id"}
    ]
    cases += [(METHODS["CreateSandbox"], {"template": theirs.ids.snapshot})]
    cases += [(METHODS["CreateSandbox"], {"policy": {"secrets": ["key"]}})]
    for role, key in neighbours:
        for method, request in cases:
            if (role, method.name) == ("approver", "DecideApproval"):
                continue  # that is its job, and it would change what the tests compare
            outcome = call(key, method, request)
            reviews = role == "approver" and method.name in FOR_APPROVERS
            if method.name == "ListApprovals":
                assert (outcome.code, theirs.ids.approval_id in outcome.text) == ("ok", reviews)
                continue
            allowed = method.role == ROLE_READ_ONLY or reviews
            assert outcome.code == ("ok" if allowed else "permission_denied"), (role, method.name)
            assert not any(each in outcome.text for each in theirs.credentials), method.name


def test_an_agent_may_look_and_not_touch_what_its_maker_has(
    call: Caller, theirs: Belongings
) -> None:
    everything = {kind: ["*"] for kind in ("secrets", "volumes", "tool_servers", "audiences")}
    agent = theirs.rpc("MintKey", scope=everything).secret
    for method in METHODS.values():
        if not references(method) or method.name == "CreateSandbox":
            continue
        outcome = call(agent, method, request_for(method, theirs.ids))
        allowed = method.role == ROLE_READ_ONLY and method.name not in NOT_FOR_READERS
        assert outcome.code == ("ok" if allowed else "permission_denied"), (method.name, outcome)
        assert not any(each in outcome.text for each in theirs.credentials), method.name
