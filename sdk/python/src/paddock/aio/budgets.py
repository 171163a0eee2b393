from __future__ import annotations

from types import EllipsisType

from paddock import _wire
from paddock._wire import Seconds
from paddock.aio._transport import Transport
from paddock.budgets import Budget, BudgetStatus, Spending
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
        limits = {
            "requests": requests,
            "sent_bytes": sent_bytes,
            "received_bytes": received_bytes,
            "secret_uses": secret_uses,
            "compute_time": compute_time,
        }
        request.lift.extend(_wire.set_limits(request.budget, limits))
        reply = await self._transport.call(request, pb.UpdateBudgetResponse)
        return _budget(reply.budget)


def budget_message(budget: Budget | None) -> pb.Budget | None:
    if budget is None:
        return None
    message = pb.Budget()
    _wire.set_limits(message, vars(budget))
    return message


def _budget(message: pb.Budget) -> Budget:
    return Budget(
        **{
            field.name: limit.ToTimedelta() if field.name == "compute_time" else limit.value
            for field, limit in message.ListFields()
        }
    )
