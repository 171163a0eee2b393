"""docs/limits.md says the same as the source, and as the tests."""

import re
from collections import Counter
from pathlib import Path

from limits.held import elsewhere, verdict
from limits.manual import PAGE, rows
from limits.source import ROOT, Place, definitions, named_like_limits, value_of

INTERNAL = Path(__file__).with_name("internal.txt")


def documented() -> list[Place]:
    return [place for row in rows() for place in row.places]


def internal() -> list[Place]:
    lines = (line.partition("#")[0].split() for line in INTERNAL.read_text().splitlines())
    return [Place(words[0], name) for words in lines for name in words[1:]]


def test_each_row_has_the_value_of_its_source() -> None:
    assert [row.what for row in rows() if not row.places] == []
    wrong = [
        f"{place} is {value_of(place)}, and the manual says {row.limit}"
        for row in rows()
        for place in row.places
        if place in definitions() and row.value_for(place) != value_of(place)
    ]
    assert wrong == []


def test_each_limit_of_the_source_has_a_row() -> None:
    missing = named_like_limits() - {*documented(), *internal()}
    assert sorted(map(str, missing)) == [], f"give each a row, or name it in {INTERNAL.name}"


def test_nothing_is_named_twice_or_is_gone() -> None:
    named = Counter(documented() + internal())
    assert [str(place) for place, count in named.items() if count > 1] == []
    assert [str(place) for place in named if place not in definitions()] == []


def test_each_row_says_how_it_is_tested() -> None:
    wrong = [f"{row.places[0]}: {verdict(row)}" for row in rows() if row.tested != verdict(row)]
    assert wrong == [], "write this in the column Tested"


def test_the_manual_has_the_totals() -> None:
    counts = Counter(row.tested for row in rows())
    for how in ("edge", "partly", "none"):
        assert f"- **{how}** ({counts[how]} rows)" in PAGE.read_text()


def test_the_tests_that_are_named_elsewhere_exist() -> None:
    for _, holder in elsewhere():
        assert holder.how in ("edge", "partly")
        source = (ROOT / "tests" / holder.file).read_text()
        assert re.search(rf"\b(void|def) {holder.function}\(", source), holder
