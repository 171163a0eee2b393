"""Which tests hold which limit. As a program, it prints that for each row of the manual."""

import functools
import importlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from limits.edges import Limit
from limits.manual import Row, rows
from limits.source import ROOT, Place

HERE = Path(__file__).resolve().parent
ELSEWHERE = HERE / "elsewhere.txt"


class Holder(NamedTuple):
    how: str  # "edge" or "partly"
    file: str  # below tests/
    function: str


def in_this_folder() -> Iterator[tuple[Place, Holder]]:
    for file in sorted(HERE.glob("test_*.py")):
        for name, test in vars(importlib.import_module(f"limits.{file.stem}")).items():
            holder = Holder("edge", str(file.relative_to(ROOT / "tests")), name)
            for mark in getattr(test, "pytestmark", ()) if name.startswith("test_") else ():
                if mark.name == "parametrize" and mark.args[0] == "limit":
                    yield from ((limit.place, holder) for limit in mark.args[1])


def elsewhere() -> Iterator[tuple[Place, Holder]]:
    lines = (line.partition("#")[0].split() for line in ELSEWHERE.read_text().splitlines())
    for how, file, name, test_file, function in filter(None, lines):
        yield Limit(file, name).place, Holder(how, test_file, function)


@functools.cache
def holders() -> dict[Place, list[Holder]]:
    found = defaultdict(list)
    for place, holder in [*in_this_folder(), *elsewhere()]:
        found[place].append(holder)
    return found


def verdict(row: Row) -> str:
    """What its column "Tested" must say."""
    hows = [{holder.how for holder in holders()[place]} for place in row.places]
    if all("edge" in each for each in hows):
        return "edge"
    return "partly" if any(hows) else "none"


def main() -> None:
    for row in rows():
        print(f"{verdict(row):6} {row.what}: {row.limit}")
        for place in row.places:
            tests = [f"tests/{each.file} {each.function}" for each in holders()[place]]
            print(f"         {place}: {', '.join(tests) or 'no test'}")


if __name__ == "__main__":
    main()
