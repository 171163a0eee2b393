"""Every link leads somewhere, and some link leads to every page."""

import re

from harness.cli import ROOT
from manual.pages import PAGES, anchors, links

SOURCES = ("cli", "common", "deploy", "proto", "services")


def test_each_link_leads_to_a_file_and_its_heading() -> None:
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and target in PAGES and anchor not in anchors(target))
    ]
    assert broken == []


def test_each_page_is_two_links_from_the_readme_at_most() -> None:
    near = {ROOT / "README.md"}
    for _ in range(2):
        near |= {target for page in near for target, _ in links(page) if target in PAGES}
    assert ROOT / "docs/concepts.md" in near and set(PAGES) - near == set()


def test_each_page_that_the_source_names_is_there() -> None:
    files = (path for folder in SOURCES for path in (ROOT / folder).rglob("*") if path.is_file())
    named = {name for path in files for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named and [name for name in named if not (ROOT / name.decode()).exists()] == []
