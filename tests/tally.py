"""Adds up the stages' JUnit reports.

Usage: tally.py REPORTS_DIR [FAILED_STAGE]...
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def main(reports: Path, failed_stages: list[str]) -> None:
    by_stage: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for report in reports.glob("*.xml"):
        stage = report.stem.partition("-")[0]
        by_stage[stage].update(map(outcome, ElementTree.parse(report).iter("testcase")))
    total: Counter[str] = sum(by_stage.values(), Counter())
    # A stage that failed without a report of it counts as one failure.
    total["failed"] += sum(not by_stage[stage]["failed"] for stage in failed_stages)
    print(", ".join(f"{total[kind]} {kind}" for kind in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
