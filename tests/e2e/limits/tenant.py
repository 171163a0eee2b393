"""A tenant that tries the API's limits."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc

from harness import Fleet, Tenant
from harness.api import METHODS
from harness.guest import Guest
from harness.rpc import Rpc
from limits.edges import FAR, Limit

INVALID = "INVALID_ARGUMENT.*"


def name_server_of(guest: Guest) -> str:
    """Its own egress proxy."""
    return guest.sandbox.run(
        ["awk", "/^nameserver/ { printf $2; exit }", "/etc/resolv.conf"]
    ).stdout


def fresh(size: int = 16) -> str:
    """A name that nothing has yet."""
    return f"n{secrets.token_hex(6)}".ljust(size, "n")


class Visitor:
    def __init__(self, fleet: Fleet, tenant: Tenant, **usual: str) -> None:
        """`usual` go into every request that has such a field."""
        self.fleet, self.tenant, self.usual = fleet, tenant, usual
        self.rpc = Rpc(fleet.url, tenant.api_key)
        self.operator = Rpc(fleet.url, fleet.api_key)

    def __call__(self, method: str, /, **fields: Any) -> Any:
        """Waits for the call's end, and gives its last reply."""
        known = METHODS[method].descriptor.input_type.fields_by_name
        usual = {name: value for name, value in self.usual.items() if name in known}
        return [None, *self.rpc.open(method, **usual | fields)][-1]


@dataclass(frozen=True)
class Field(Limit):
    """A limit on what one attempt may hold. Both outcomes are patterns for `outcome`."""

    attempt: Callable[[Visitor, int], object]
    refusal: str
    at_limit: str = "OK"

    def check(self, visitor: Visitor) -> None:
        past = (self.value + 1, self.refusal), (self.value * FAR, self.refusal)
        for size, wanted in ((self.value, self.at_limit), *past):
            found = outcome(self.attempt, visitor, size)
            assert re.match(wanted, found), f"with {size}: {found}"


@dataclass(frozen=True)
class Count(Limit):
    """A limit on how many there may be. `before` tells how many there are at the start."""

    add: Callable[[Visitor, int], object]
    refusal: str
    before: Callable[[Visitor], int] = lambda _: 0

    def check(self, visitor: Visitor) -> None:
        for number in range(self.before(visitor), self.value):
            assert outcome(self.add, visitor, number) == "OK", number
        for number in (self.value, self.value + 1):
            found = outcome(self.add, visitor, number)
            assert re.match(f"RESOURCE_EXHAUSTED.*{self.refusal}", found), found


def outcome(attempt: Callable[[Visitor, int], object], visitor: Visitor, number: int) -> str:
    """Either "OK", or as in "NOT_FOUND: message"."""
    try:
        attempt(visitor, number)
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"
    return "OK"
