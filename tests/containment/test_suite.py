"""What the suite says of itself."""

import re
import subprocess
from pathlib import Path

from families import CHECKS, FAMILIES
from harness import BIN_DIR
from harness.cli import ROOT
from suite.control import unguarded_programs

WARNING = b"built with its guards off"


def is_unguarded(program: Path) -> bool:
    return WARNING in program.read_bytes()


def test_the_programs_under_test_have_their_guards() -> None:
    programs = list(BIN_DIR.glob("paddock*"))
    assert BIN_DIR / "paddock-egress-proxy" in programs
    assert [each.name for each in programs if is_unguarded(each)] == []


def test_every_unguarded_program_says_so() -> None:
    assert all(map(is_unguarded, unguarded_programs()))


def test_a_release_build_cannot_make_an_unguarded_program(tmp_path: Path) -> None:
    """Not even one that has the tests. The product's source does not know of them either."""
    options = ("-GNinja", "-DPADDOCK_TESTS=ON", "-DPADDOCK_UNIT_TESTS=OFF")
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *options], check=True, capture_output=True)
    plan = (tmp_path / "build.ninja").read_text()
    assert "bin/paddock-egress-proxy" in plan
    assert not re.search(r"unguarded[-/]", plan)

    sources = [path for top in ("cli", "common", "services") for path in ROOT.glob(f"{top}/**/*.c")]
    assert [path for path in sources if re.search("__wrap_|unguarded/", path.read_text())] == []


def test_the_manual_has_the_counts() -> None:
    manual = (ROOT / "docs/containment.md").read_text()
    rows = re.findall(r"^\| `?(\w+)`? \| (\d+) \| (\d+) \|", manual, re.MULTILINE)
    groups = [(family.name, family.checks) for family in FAMILIES] + [("All", CHECKS)]
    assert rows == [
        (name, str(len(checks)), str(sum(not each.no_control for each in checks)))
        for name, checks in groups
    ]
