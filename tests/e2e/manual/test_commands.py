"""The commands and flags that the manual shows are the CLI's."""

import re
from collections.abc import Iterator

from harness import Cli
from manual.pages import PAGES, code

# Up to the end of the command, or to the first word of what it runs in a sandbox.
USE = re.compile(r"(?:^|[($|&] ?|sudo |bin/|=\S+ )paddock ([a-z].*?)(?= -- | [|&>]|[;)]|$)")


def flags_by_command() -> dict[str, set[str]]:
    page = Cli()("manual").stdout.replace("\\-", "-")
    common, *sections = page.split("\n.SS paddock ")
    return {
        re.split(r" [^a-z]|\n", section)[0]: set(re.findall(r"\\fB(--[a-z-]+)", common + section))
        for section in sections
    }


def mistakes(use: str, known: dict[str, set[str]]) -> Iterator[str]:
    command = next((name for name in known if f"{use} ".startswith(f"{name} ")), None)
    if command:
        flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w-])", re.sub(r"'.*?'", "", use))
        yield from (f"{command} has no {flag}" for flag in flags if flag not in known[command])
    elif not any(name.startswith(f"{use} ") for name in known):
        yield f"'{use}' is no command"


def test_each_command_and_flag_exists() -> None:
    known = flags_by_command()
    assert list(mistakes("sandbox list --stat running", known)) == ["sandbox list has no --stat"]
    uses = [(page, use) for page in PAGES for line in code(page) for use in USE.findall(line)]
    assert len(uses) > len(known)
    assert [f"{page.name}: {each}" for page, use in uses for each in mistakes(use, known)] == []
