"""The manual's pages, as a Markdown renderer reads them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.cli import ROOT

PATTERNS = ("*.md", "docs/**/*.md", "examples/**/*.md", "sdk/*/README.md")
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))


@cache
def blocks(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def spans(page: Path) -> Iterator[Token]:
    return (span for block in blocks(page) for span in block.children or ())


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link or picture that stays within the project."""
    targets = (str(span.attrGet("href") or span.attrGet("src") or "") for span in spans(page))
    local = (each.partition("#") for each in targets if each and "://" not in each)
    return [((page.parent / path).resolve() if path else page, name) for path, _, name in local]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of the headings. One that is repeated gets a number."""
    tokens = blocks(page)
    titles = (tokens[i + 1].content for i, each in enumerate(tokens) if each.type == "heading_open")
    names = Counter(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)
    return {f"{name}-{i}" if i else name for name, count in names.items() for i in range(count)}


def code(page: Path) -> Iterator[str]:
    """Each piece of code in the text, and each line of a block for the shell."""
    yield from (span.content for span in spans(page) if span.type == "code_inline")
    for block in blocks(page):
        if block.type == "fence" and block.info == "sh":
            lines = block.content.replace("\\\n", "").splitlines()
            yield from (re.sub(r"(^|\s)#.*", "", line) for line in lines)
