"""Every check, once against the guards and once without them."""

from collections.abc import Callable, Iterable
from typing import Any

import pytest

from families import CHECKS, FAMILIES
from harness import wait_until
from suite.check import Check
from suite.scene import Scene


def cases(checks: Iterable[Check], is_long: Callable[[Check], bool]) -> list[Any]:
    return [
        pytest.param(each, id=each.id, marks=[pytest.mark.full] if is_long(each) else [])
        for each in checks
    ]


@pytest.mark.parametrize("check", cases(CHECKS, lambda each: each.long))
def test_guard(guarded: Scene, check: Check) -> None:
    with guarded.fresh():
        reached = check.attempt(guarded)
        guarded.settle()
        assert not reached(), "the canary was reached"


@pytest.mark.parametrize(
    "check",
    cases(
        (each for each in CHECKS if not each.no_control),
        lambda each: each not in (family.sample for family in FAMILIES),
    ),
)
def test_control(control: Scene, check: Check) -> None:
    with control.fresh():
        wait_until(check.attempt(control), "the canary to be reached without its guard", 30)
