"""The limits as docs/limits.md has them."""

import functools
import re
from fractions import Fraction
from typing import NamedTuple

from limits.source import ROOT, Place

PAGE = ROOT / "docs/limits.md"
LINK = re.compile(r"\[`?([\w.]+)`?\]\(\.\./([^)]+)\)")
SIZES = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40, "PiB": 1 << 50}
TIMES = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "days": 86_400_000}
TIMES["years"] = 365 * TIMES["days"]
# What a constant counts, by a word in its name. Without one, it counts bytes or things.
NAMED_SIZES = {"MIB": "MiB"}
NAMED_TIMES = {
    "MS": "ms",
    "SECONDS": "s",
    "MINUTES": "min",
    "HOURS": "h",
    "DAYS": "days",
    "YEARS": "years",
}


class Row(NamedTuple):
    what: str
    limit: str  # "4 MiB", "30 s", "2,000" or "2^53"
    tested: str  # "edge", "partly" or "none"
    places: list[Place]

    def value_for(self, place: Place) -> Fraction:
        """In the unit of that constant."""
        digits, _, unit = self.limit.replace(",", "").partition(" ")
        number = Fraction(2 ** int(digits[2:])) if digits.startswith("2^") else Fraction(digits)
        words = place.name.upper().split("_")
        scale, named = (TIMES, NAMED_TIMES) if unit in TIMES else (SIZES, NAMED_SIZES)
        own_unit = next((scale[named[word]] for word in words if word in named), 1)
        return number * (scale[unit] if unit else 1) / own_unit


@functools.cache
def rows() -> list[Row]:
    tables = PAGE.read_text().partition("\n## How this page is checked")[0]
    lines = [line for line in tables.splitlines() if line.startswith("| ")]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [
        Row(what, limit, tested, [Place(path, name) for name, path in LINK.findall(links)])
        for what, limit, tested, links in cells
        if what != "What"
    ]


def find(path_end: str, name: str) -> tuple[Row, Place]:
    """The one constant of that name in a file whose path ends so."""
    found = [
        (row, place)
        for row in rows()
        for place in row.places
        if place.name == name and f"/{place.path}".endswith(f"/{path_end}")
    ]
    assert len(found) == 1, f"the manual has {len(found)} limits {name} in {path_end}"
    return found[0]
