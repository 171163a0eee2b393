"""How a test says which limits it holds."""

from dataclasses import dataclass

import pytest

from limits.manual import find
from limits.source import Place

FAR = 4
MAX_MEMORY_MIB = 1536  # of any one program, with a sanitizer's share


@dataclass(frozen=True)
class Limit:
    """A constant of the manual's, by its name and the end of its file's path."""

    file: str
    name: str

    @property
    def place(self) -> Place:
        return find(self.file, self.name)[1]

    @property
    def value(self) -> int:
        """As the manual states it, in the constant's unit."""
        row, place = find(self.file, self.name)
        return int(row.value_for(place))


def edges(*limits: Limit) -> pytest.MarkDecorator:
    """Runs the test with each as `limit`. It must try the stated value, and the next beyond it."""
    return pytest.mark.parametrize("limit", limits, ids=lambda each: f"{each.file}-{each.name}")
