from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from paddock._wire import Seconds


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What a sandbox and all its forks may spend together. None is no limit."""

    requests: int | None = None
    sent_bytes: int | None = None
    received_bytes: int | None = None
    secret_uses: int | None = None
    compute_time: Seconds | None = None
    """The time for which they run, times their vCPUs. It is read back as a timedelta."""


@dataclass(frozen=True)
class Spending:
    """Only what has a limit is counted."""

    requests: int
    sent_bytes: int
    received_bytes: int
    secret_uses: int
    compute_time: timedelta


@dataclass(frozen=True)
class BudgetStatus:
    budget: Budget
    spent: Spending
    root_sandbox_id: str
    """The first of the sandboxes that share it, which may be gone."""
