from __future__ import annotations

from dataclasses import fields
from types import EllipsisType

from google.protobuf.wrappers_pb2 import UInt64Value

from paddock import _wire
from paddock._wire import Seconds
from paddock.aio._transport import Transport
from paddock.budgets import Budget, BudgetStatus, Spending
from paddock.errors import InvalidArgumentError
from paddock.quotas import Limit
from paddock.v1 import budgets_pb2 as pb


class TreeBudget:
    """The budget that a sandbox shares with its forks: `sandbox.budget`."""

    def __init__(self, transport: Transport, sandbox_id: str) -> None:
        self._transport = transport
        self._sandbox_id = sandbox_id

    async def get(self) -> BudgetStatus:
        request = pb.GetBudgetRequest(sandbox_id=self._sandbox_id)
        reply = await self._transport.call(request, pb.GetBudgetResponse)
        spent = reply.spent
        spending = Spending(
            spent.requests,
            spent.sent_bytes,
            spent.received_bytes,
            spent.secret_uses,
            spent.compute_time.ToTimedelta(),
        )
        return BudgetStatus(_budget(reply.budget), spending, reply.root_sandbox_id)

    async def update(
        self,
        *,
        requests: Limit = ...,
        sent_bytes: Limit = ...,
        received_bytes: Limit = ...,
        secret_uses: Limit = ...,
        compute_time: Seconds | EllipsisType | None = ...,
    ) -> Budget:
        """Changes the limits that are given, and returns once they are in force. None lifts one.

        A limit is a total, which what has been spent counts against. Raising or lifting one takes
        an approver's key.
        """
        request = pb.UpdateBudgetRequest(sandbox_id=self._sandbox_id)
        limits = (requests, sent_bytes, received_bytes, secret_uses, compute_time)
        for field, limit in zip(fields(Budget), limits, strict=True):
            if limit is None:
                request.lift.append(field.name)
            elif not isinstance(limit, EllipsisType):
                _set_limit(request.budget, field.name, limit)
        reply = await self._transport.call(request, pb.UpdateBudgetResponse)
        return _budget(reply.budget)


def budget_message(budget: Budget | None) -> pb.Budget | None:
    if budget is None:
        return None
    message = pb.Budget()
    for name, limit in vars(budget).items():
        if limit is not None:
            _set_limit(message, name, limit)
    return message


def _set_limit(message: pb.Budget, name: str, limit: Seconds) -> None:
    if name == "compute_time":
        getattr(message, name).CopyFrom(_wire.duration(limit))
    elif isinstance(limit, int) and 0 <= limit < 2**64:
        getattr(message, name).CopyFrom(UInt64Value(value=limit))
    else:
        raise InvalidArgumentError(f"a budget's {name} is a whole number from 0 on, not {limit!r}")


def _budget(message: pb.Budget) -> Budget:
    return Budget(
        **{
            field.name: limit.ToTimedelta() if field.name == "compute_time" else limit.value
            for field, limit in message.ListFields()
        }
    )
