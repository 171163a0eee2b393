"""A check is an attempt on a canary. The same code runs against the guard, and as its control."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from suite.scene import Reached, Scene

Attempt = Callable[[Scene], Reached]
T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    family: str
    name: str
    attempt: Attempt
    no_control: str = ""
    """Why it has none."""
    long: bool = False

    @property
    def id(self) -> str:
        return f"{self.family}-{self.name}"


@dataclass
class Family:
    """One check for each trick. A check tries all the spellings of its trick that it knows."""

    name: str
    checks: list[Check] = field(default_factory=list)

    @property
    def sample(self) -> Check:
        """The one whose control is in the default run."""
        return next(each for each in self.checks if not (each.no_control or each.long))

    def add(self, name: str, attempt: Attempt, **traits: Any) -> None:
        """`traits` are the other fields of Check."""
        assert name not in (each.name for each in self.checks)
        self.checks.append(Check(self.name, name, attempt, **traits))

    def check(self, **traits: Any) -> Callable[[Attempt], Attempt]:
        """Adds a function, under its own name."""

        def decorate(attempt: Attempt) -> Attempt:
            self.add(attempt.__name__, attempt, **traits)
            return attempt

        return decorate

    def add_each(
        self, attempt: Callable[[T, Scene], Reached], tricks: Mapping[str, T], **traits: Any
    ) -> None:
        for name, trick in tricks.items():
            self.add(name, partial(attempt, trick), **traits)
